//! Arrays and vector columns, in memory and streamed.

use serde_json::json;

use crate::support::{Folder, LISTS, clusters, doubles, embeddings, labels, npy};

#[test]
fn every_layout_gives_the_same_rows() {
    let rows = [1_u8, 2, 3, 2, 90, 70];
    let all = |convert: fn(u8) -> Vec<u8>| rows.into_iter().flat_map(convert).collect::<Vec<u8>>();
    for array in [
        npy("|u1", false, "(3, 2)", &rows),
        npy("|u1", false, "(3, 1, 2)", &rows),
        npy("|u1", true, "(3, 2)", &[1, 3, 90, 2, 2, 70]),
        npy("<i8", false, "(3, 2)", &all(|x| i64::from(x).to_le_bytes().into())),
        npy(">i2", false, "(3, 2)", &all(|x| i16::from(x).to_be_bytes().into())),
        npy("<f2", false, "(3, 2)", &all(|x| half::f16::from(x).to_le_bytes().into())),
        npy(">f4", false, "(3, 2)", &all(|x| f32::from(x).to_be_bytes().into())),
    ] {
        assert_eq!(Folder::with("a.npy", array).json("fit a.npy -k 2")["centers"], json!([[2.0, 2.0], [90.0, 70.0]]));
    }
    assert_eq!(
        Folder::with("a.npy", npy("|i1", false, "(2,)", &[255, 253])).json("fit a.npy -k 1")["centers"],
        json!([[-2.0]])
    );
}

#[test]
fn an_array_takes_column_options_too() {
    let folder = Folder::with("a.npy", doubles("(3, 2)", &[1.0, 5.0, f64::NAN, 6.0, 3.0, 7.0]));
    folder.ok("fit a.npy -k 2 --na=NaN -o out.npy");
    assert_eq!(labels(&folder.read("out.npy")), [0, -1, 1]);
    assert_eq!(folder.json("fit a.npy -k 1 --columns 2")["centers"], json!([[6.0]]));
    assert_eq!(folder.json("fit a.npy -k 1 --scale standard")["inertia"], 4.0);
}

#[test]
fn a_list_column_is_a_vector() {
    let folder = Folder::with("a.parquet", embeddings(&LISTS));
    let result = folder.json("fit a.parquet -k 2 --model m");
    assert_eq!((&result["columns"], &result["centers"]), (&json!(["embedding"]), &json!([[0.0, 2.0], [8.0, 8.0]])));
    assert_eq!((&result["rows_skipped"], &result["roles"][0]["role"]), (&json!(1), &json!("date")));
    assert_eq!(folder.json("predict m a.parquet")["sizes"], json!([3, 1]));
    let scaled =
        folder.json("fit a.parquet -k 1 --columns embedding,words --scale standard")["inertia"].as_f64().unwrap();
    assert!((scaled - 12.0).abs() < 1e-9, "{scaled}");
    folder.write("b.parquet", embeddings(&[LISTS[0], LISTS[1], Some(&[1.0])]));
    folder.fails("fit b.parquet -k 1", &["row 2", "list of 2"]);
}

#[test]
fn blobs_repeat_and_have_the_asked_spread() {
    let folder = Folder::new();
    assert_eq!(folder.ok("blobs --rows 9"), folder.ok("blobs --rows 9"));
    assert_ne!(folder.ok("blobs --rows 9"), folder.ok("blobs --rows 9 --seed 1"));
    folder.ok("blobs --rows 3000 --features 5 --centers 3 --std 0.5 -o a.npy");
    let result = folder.json("fit a.npy -k 3");
    assert_eq!(result["sizes"], json!([1000, 1000, 1000]));
    assert!((result["inertia"].as_f64().unwrap() / 15_000.0 - 0.25).abs() < 0.01);
}

#[test]
fn streamed_arrays_have_the_bits_of_a_fit_in_memory() {
    let folder = Folder::new();
    for seed in 0..3 {
        folder.ok(&format!(
            "blobs --rows {} --features 16 --centers 2 --std 4 --seed {seed} -o {seed}.npy",
            20_000 - 5000 * seed
        ));
    }
    folder.ok("fit 0.npy -k 6 --effort fast --centers start.csv");
    let fit = "fit 0.npy 1.npy 2.npy --init start.csv --max-iter 5";
    let held = folder.json(&format!("{fit} -o held.npy"));
    let streamed = folder.json(&format!("{fit} -o streamed.npy --memory 1M --model m --report r.html"));
    assert_eq!(clusters(&streamed), clusters(&held));
    assert!(folder.text("r.html").contains("Streamed the rows"));
    folder.ok("predict m 0.npy 1.npy 2.npy -o predicted.npy --memory 1M");
    assert!(
        folder.read("streamed.npy") == folder.read("held.npy")
            && folder.read("predicted.npy") == folder.read("held.npy")
    );
    assert_eq!(
        folder.json("fit 0.npy 1.npy 2.npy -k 2..7 --memory 4M")["k"],
        folder.json("fit 0.npy 1.npy 2.npy -k 2..7")["k"]
    );
    folder.fails(&format!("{fit} --memory 1M --size-min 5"), &["size limits"]);
}

#[test]
fn a_streamed_table_has_the_bits_of_a_fit_in_memory() {
    let row = |i: usize| {
        let spend = if i % 1000 == 7 { String::new() } else { (i % 3 * 50 + i % 17).to_string() };
        format!("{spend},{},{},{}\n", i % 3 * 9 + i % 5, i % 11, ["a", "b", "c"][i % 3])
    };
    let folder = Folder::with("a.csv", format!("spend,age,w,plan\n{}", (0..44_000).map(row).collect::<String>()));
    folder.write("start.csv", "spend,age,plan=a,plan=b,plan=c\n0,0,1,0,0\n50,9,0,1,0\n99,20,0,0,1\n");
    let fit = "fit a.csv --columns spend,age,plan --weight w --init start.csv";
    let held = folder.json(&format!("{fit} -o held.csv"));
    assert_eq!(clusters(&folder.json(&format!("{fit} -o streamed.csv --memory 1M"))), clusters(&held));
    assert!(held["rows_skipped"] == 44 && folder.read("streamed.csv") == folder.read("held.csv"));
}
