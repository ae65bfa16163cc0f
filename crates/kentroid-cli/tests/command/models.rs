//! Saved models: `predict`, `--init`, `--fixed-centers`, and the same labels from Rust.

use kentroid::ModelFile;
use kentroid::prepare::Values;
use serde_json::json;

use crate::support::{Folder, customers, doubles, labels, workbook};

fn fitted() -> Folder {
    let folder = Folder::with("a.csv", customers().replace(",20,", ",,"));
    folder.ok("fit a.csv -k 3 --columns age,income,city --model m -o fit.csv");
    folder
}

#[test]
fn predict_repeats_the_fit_in_the_command_and_in_rust() {
    let folder = fitted();
    assert_eq!(folder.ok("predict m a.csv -o -"), folder.text("fit.csv"));
    folder.ok("predict m a.csv -o labels.npy");
    let text = folder.text("a.csv");
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let columns: Vec<Values> =
        (0..5).map(|column| Values::Text(rows[1..].iter().map(|row| row[column].into()).collect())).collect();
    let in_rust = ModelFile::load(folder.path("m")).unwrap().predict(&rows[0], &columns).unwrap();
    assert!(in_rust.contains(&None));
    let in_rust: Vec<i32> = in_rust.iter().map(|label| label.map_or(-1, |label| label as i32)).collect();
    assert_eq!(in_rust, labels(&folder.read("labels.npy")));
}

#[test]
fn predict_finds_columns_by_name() {
    let folder = fitted();
    folder.write("plain.xlsx", workbook("age,city,income\n61,Köln,2300.5\n21,Oslo,950\n"));
    folder.write("other.csv", "Income;extra;CITY;age\n2.300,5;1;köln;61\n950;2;Bergen;21\n");
    folder.ok("predict m plain.xlsx -o plain.npy");
    let result = folder.json("predict m other.csv -o other.npy");
    assert_eq!(folder.read("other.npy"), folder.read("plain.npy"));
    assert_eq!((&result["gaps"][0]["cause"], &result["gaps"][0]["rows"]), (&json!("unseen"), &json!(1)));
    folder.write("short.csv", "age,salary\n1,2\n");
    folder.fails("predict m short.csv", &["\"income\", \"city\""]);
}

#[test]
fn without_names_the_width_must_match() {
    let folder = Folder::with("a.txt", "0 0\n0 1\n9 9\n");
    folder.write("a.npy", doubles("(3, 2)", &[0.0, 0.0, 0.0, 1.0, 9.0, 9.0]));
    folder.write("named.csv", "id,p,q\n1,0,0\n2,0,1\n3,9,9\n");
    folder.write("wide.txt", "1 2 3\n");
    folder.write("wide.npy", doubles("(2, 3)", &[1.0; 6]));
    for source in ["a.txt", "a.npy", "named.csv"] {
        folder.ok(&format!("fit {source} -k 2 --model m"));
        for data in ["a.txt", "a.npy", "named.csv"] {
            assert_eq!(folder.json(&format!("predict m {data}"))["sizes"], json!([2, 1]));
        }
        for args in ["predict m wide.txt", "predict m wide.npy", "fit wide.npy --init m"] {
            folder.fails(args, &["3", "2"]);
        }
    }
}

#[test]
fn a_cut_or_foreign_model_is_refused() {
    let folder = fitted();
    let model = folder.read("m");
    folder.write("cut", &model[..model.len() - 1]);
    folder.fails("predict cut a.csv", &["cut short"]);
    folder.fails("fit a.csv --init cut", &["cut short"]);
    folder.fails("predict a.csv m", &["not a Kentroid model"]);
    folder.fails("fit m", &["a model, not a table"]);
}

#[test]
fn a_refit_keeps_the_cluster_numbers() {
    let folder = Folder::with("january.csv", "age,spend\n20,1\n21,2\n22,3\n60,9\n");
    folder.write("february.csv", "spend,age\n2,22\n8,61\n9,62\n10,63\n");
    folder.ok("fit january.csv -k 2 --model m --centers centers.csv");
    assert_eq!(folder.text("centers.csv"), "age,spend\n21.0,2.0\n60.0,9.0\n");
    assert_eq!(folder.json("fit february.csv --init m")["centers"], json!([[22.0, 2.0], [62.0, 9.0]]));
    assert_eq!(folder.json("fit february.csv --init centers.csv")["sizes"], json!([1, 3]));
    folder.fails("fit february.csv --init m -k 3", &["2 centers"]);
    folder.fails("fit february.csv --init m --scale none", &["--scale"]);
    folder.write("wide.txt", "1 2 3\n");
    folder.fails("fit february.csv --init wide.txt", &["3 columns", "has 2"]);
}

#[test]
fn fixed_centers_are_in_the_original_units() {
    let folder = Folder::with("a.csv", customers());
    folder.write("fixed.csv", "shop,income,age\nold,1000,20\n");
    let result = folder.json("fit a.csv -k 3 --columns age,income --fixed-centers fixed.csv");
    let center = [0, 1].map(|feature| result["centers"][0][feature].as_f64().unwrap());
    assert!((center[0] - 20.0).abs() < 1e-9 && (center[1] - 1000.0).abs() < 1e-9, "{center:?}");
    assert_eq!(result["sizes"], json!([10, 10, 10]));
}

#[test]
fn a_forgotten_percent_sign_is_refused_in_new_rows_too() {
    let folder = Folder::with("a.csv", "rate,x\n5%,1\n7%,4\n9%,2\n");
    folder.ok("fit a.csv -k 2 --model m");
    folder.write("b.csv", "rate,x\n5%,1\n7,4\n");
    for args in ["predict m b.csv", "fit b.csv --init m"] {
        folder.fails(args, &["percent sign on line 2", "none on line 3"]);
    }
}
