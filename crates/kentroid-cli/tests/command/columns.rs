//! Roles, scaling, missing values and weights.

use serde_json::{Value, json};

use crate::support::{Folder, clusters, customers};

fn roles(result: &Value) -> Vec<&str> {
    result["roles"].as_array().unwrap().iter().map(|column| column["role"].as_str().unwrap()).collect()
}

#[test]
fn only_measurements_become_features() {
    let row = |i: usize| {
        let sparse = if i < 3 { "1" } else { "" };
        format!("{},{:05},90000000000000{i:04},2024-01-{:02},a{i},7,{sparse},{}\n", i + 1, i * 37, i + 1, i * i)
    };
    let folder = Folder::with(
        "a.csv",
        format!("n,area,card,day,note,same,rare,spend\n{}", (0..12).map(row).collect::<String>()),
    );
    let result = folder.json("fit a.csv -k 2");
    assert_eq!(
        roles(&result),
        ["identifier", "identifier", "identifier", "date", "text", "constant", "empty", "measurement"]
    );
    assert_eq!(folder.json("fit a.csv -k 2 --columns SPEND,1")["columns"], json!(["spend", "n"]));
    folder.ok("fit a.csv -k 2 -o again.csv");
    assert_eq!(folder.json("fit again.csv -k 2")["columns"], json!(["spend"]));
    folder.fails("fit a.csv -k 2 --ignore spend", &["no column of measurements", "--columns"]);
    folder.fails("fit a.csv -k 2 --columns spent", &["\"spent\"", "\"spend\""]);
}

#[test]
fn units_are_scaled_and_coordinates_are_not() {
    let body = "0,0\n1,100\n2,200\n6,500\n";
    let inertia = |header: &str, options: &str| {
        Folder::with("a.csv", format!("{header}{body}")).json(&format!("fit a.csv -k 1 {options}"))["inertia"]
            .as_f64()
            .unwrap()
    };
    for (header, options) in [("x,y\n", ""), ("Lat,Lon\n", ""), ("", ""), ("age,income\n", "--scale none")] {
        assert_eq!(inertia(header, options), 140_020.75);
    }
    for (header, options) in [("age,income\n", ""), ("x,y\n", "--scale standard")] {
        assert!((inertia(header, options) - 8.0).abs() < 1e-12);
    }
}

#[test]
fn centers_are_means_in_the_original_units() {
    let spend: Vec<usize> = (1..40).map(|i| i * 3).chain([9000]).collect();
    let rows: String = spend.iter().map(|spend| format!("{spend},{}\n", 5 + 2 * (spend % 2))).collect();
    let folder = Folder::with("a.csv", format!("spend,plan\n{rows}"));
    assert_eq!(folder.json("fit a.csv -k 1")["centers"], json!([[283.5, 6.0]]));
    let summary = folder.ok("fit a.csv -k 2");
    assert!(summary.contains("log(1 + x / 61.5)") && summary.contains("5 and 7 coded as 0 and 1"), "{summary}");
}

#[test]
fn a_named_text_column_is_one_hot_coded() {
    let folder = Folder::with("a.csv", customers().replacen("Oslo", " OSLO", 1));
    let result = folder.json("fit a.csv -k 3 --columns city,age");
    assert_eq!(result["features"], json!(["city=Köln", "city=Malmö", "city=OSLO", "age"]));
    assert!(result["descriptions"][0].as_str().unwrap().contains("city mostly"));
    folder.write("b.csv", format!("note,x\n{}", (0..300).map(|i| format!("n{i},{i}\n")).collect::<String>()));
    folder.fails("fit b.csv -k 2 --columns note", &["limit of 200"]);
}

#[test]
fn every_skipped_row_has_its_cause() {
    let folder = Folder::with("a.csv", "x,y\n1,1\n\n2,NA\nabout 3,3\n4,-1\n5,7\n");
    let summary = folder.ok("fit a.csv -k 1 --na -1");
    assert!(summary.contains("1 row skipped: \"x\" is not a number (\"about 3\" on line 5)"), "{summary}");
    assert!(summary.contains("2 rows skipped: \"y\" is missing (line 4, line 6)"), "{summary}");
    let filled = folder.json("fit a.csv -k 1 --na -1 --missing mean");
    assert_eq!(
        (&filled["rows"], &filled["rows_skipped"], &filled["centers"][0][0]),
        (&json!(5), &json!(0), &json!(3.0))
    );
}

#[test]
fn a_spelling_of_missing_may_have_a_decimal_comma() {
    let folder = Folder::with("a.csv", "x;y\n1,5;2\n-99,9;3\n2,5;4\n-99,90;5\n");
    assert_eq!(folder.json("fit a.csv -k 1 --na -99,9 --model m")["centers"], json!([[2.0, 3.0]]));
    assert_eq!(folder.json("predict m a.csv")["rows_skipped"], 2);
}

#[test]
fn a_code_for_missing_is_found() {
    let rows: String = (0..40).map(|i| format!("{},{}\n", if i < 5 { -200 } else { 2 * i }, i % 7)).collect();
    let result = Folder::with("a.csv", format!("ozone,wind\n{rows}")).json("fit a.csv -k 1");
    assert_eq!((&result["rows_skipped"], &result["gaps"][0]["cause"]), (&json!(5), &json!("missing_code")));
    assert_eq!(result["centers"][0][0], 44.0);
}

#[test]
fn weights_count_like_repeated_rows() {
    let folder = Folder::with("weighted.csv", "a,b,w\n1,10,3\n2,40,1\n9,20,2\n8,30,2\n500,1,0\n3,3,\n");
    folder.write("repeated.csv", "a,b\n1,10\n1,10\n1,10\n2,40\n9,20\n9,20\n8,30\n8,30\n");
    let (weighted, repeated) = (folder.json("fit weighted.csv -k 2 --weight w"), folder.json("fit repeated.csv -k 2"));
    assert_eq!(clusters(&weighted)[2], clusters(&repeated)[2]);
    assert!((weighted["inertia"].as_f64().unwrap() - repeated["inertia"].as_f64().unwrap()).abs() < 1e-9);
    assert_eq!(weighted["rows_skipped"], 1);
}

#[test]
fn k_is_chosen_and_its_standing_is_told() {
    let folder = Folder::new();
    folder.ok("blobs --rows 300 --centers 4 --std 0.3 -o clear.csv");
    let result = folder.json("fit clear.csv");
    assert_eq!((&result["k"], &result["clear_clusters"]), (&json!(4), &json!(true)));
    assert_eq!(folder.json("fit clear.csv -k 2..3")["k"], 3);
    folder.ok("blobs --rows 300 --centers 1 -o cloud.csv");
    assert!(folder.ok("fit cloud.csv").contains("No clear clusters"));
    assert!(folder.ok("fit cloud.csv -k 4").contains("No clear clusters"));
}

#[test]
fn method_options_reach_the_library() {
    let folder = Folder::with("a.csv", "x,y\n1,0\n2,0\n9,0.1\n0,1\n0,8\n3,0\n");
    assert_eq!(folder.json("fit a.csv -k 2 --metric cosine")["sizes"], json!([4, 2]));
    assert_eq!(folder.json("fit a.csv -k 2 --size-max 3")["sizes"], json!([3, 3]));
    assert_eq!(folder.json("fit a.csv -k 3 --size-min 2")["sizes"], json!([2, 2, 2]));
    folder.ok("blobs --rows 400 --std 9 -o b.csv");
    let fit =
        |options: &str| folder.json(&format!("fit b.csv -k 9 --effort textbook --init random --n-init 1 {options}"));
    assert_eq!(fit("--max-iter 1")["converged"], false);
    assert_eq!(fit("--threads 1"), fit("--threads 3"));
    assert_ne!(fit("--seed 1")["inertia"], fit("")["inertia"]);
    folder.write("c.csv", "x,y\n1,1\n1,1\n1,1\n");
    assert!(folder.ok("fit c.csv -k 2").contains("1 cluster stayed empty"));
}
