//! `-o` keeps every row and every cell.

use calamine::{Data, Reader, Xlsx};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::{Folder, LISTS, customers, embeddings, labels, workbook};

const AWKWARD: &str =
    "zip,card,note,Cluster,x\n007,123456789012345678,=1+1,a,1\n120,5,\"b, \"\"c\"\"\",a,NA\n012,6,+49 30,b,4.5\n";

fn written(input: &[u8], options: &str) -> Vec<u8> {
    let folder = Folder::with("in", input);
    folder.ok(&format!("fit in -k 1 -o out {options}"));
    folder.read("out")
}

fn sheet(folder: &Folder, name: &str) -> Xlsx<std::io::BufReader<std::fs::File>> {
    calamine::open_workbook(folder.path(name)).unwrap()
}

fn parquet_rows(folder: &Folder, name: &str) -> Vec<String> {
    let reader = SerializedFileReader::new(std::fs::File::open(folder.path(name)).unwrap()).unwrap();
    reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect()
}

#[test]
fn text_keeps_its_bytes() {
    let input = b"\xEF\xBB\xBFTitle\r\n\r\nname;x;\r\n \"\xB1\xB1;\" ;1,5;\r\n;;\r\nb;?;\r\nc;2,5\r\nd;2,0;;;";
    let output = b"\xEF\xBB\xBFTitle\r\n\r\nname;x;;cluster;distance\r\n \"\xB1\xB1;\" ;1,5;;0;0,5\r\n;;\r\nb;?;;;\r\nc;2,5;;0;0,5\r\nd;2,0;;0;0,0";
    assert_eq!(written(input, "").escape_ascii().to_string(), output.escape_ascii().to_string());
    assert_eq!(written(b" 1  5\n 3  5\n NA 5\n", ""), b" 1  5 0 1.0\n 3  5 0 1.0\n NA 5 \"\" \"\"\n");
    assert_eq!(written(b"n,x\n\xB1\xB1,1\n", "--encoding gbk"), b"n,x,cluster,distance\n\xB1\xB1,1,0,0.0\n");
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<u8>>();
    assert_eq!(written(&utf16("\u{FEFF}n\tx\né\t1\n"), ""), utf16("\u{FEFF}n\tx\tcluster\tdistance\né\t1\t0\t0.0\n"));
}

#[test]
fn many_parts_stay_in_order() {
    let row =
        |i: usize| format!("\"{}\n\",{}\n", "x".repeat(400), if i % 7 == 3 { "" } else { ["0", "0", "9"][i % 3] });
    let folder = Folder::with("a.csv", format!("note,x\n{}", (0..3000).map(row).collect::<String>()));
    folder.ok("fit a.csv -k 2 -o fit.npy --model m --threads 3");
    let expected: Vec<i32> = (0..3000).map(|i| if i % 7 == 3 { -1 } else { i32::from(i % 3 == 2) }).collect();
    assert_eq!(labels(&folder.read("fit.npy")), expected);
    let added = |(i, label): (usize, &i32)| {
        row(i).trim_end().to_owned() + &if *label < 0 { ",,\n".into() } else { format!(",{label},0.0\n") }
    };
    let rows: String = expected.iter().enumerate().map(added).collect();
    assert!(folder.ok("predict m a.csv -o -") == format!("note,x,cluster,distance\n{rows}"));
}

#[test]
fn a_workbook_keeps_codes_and_formulas_as_text() {
    let folder = Folder::with("a.csv", AWKWARD);
    folder.ok("fit a.csv -k 1 -o out.xlsx");
    let mut book = sheet(&folder, "out.xlsx");
    let cells = book.worksheet_range("Sheet1").unwrap();
    let text = |text: &str| Data::String(text.into());
    assert_eq!(cells[0][3..], ["Cluster", "x", "cluster_2", "distance_2"].map(text));
    assert_eq!(cells[1][..4], ["007", "123456789012345678", "=1+1", "a"].map(text));
    assert_eq!(cells[1][4..], [1.0, 0.0, 1.75].map(Data::Float));
    assert_eq!(cells[2], [text("120"), text("5"), text("b, \"c\""), text("a"), text("NA"), Data::Empty, Data::Empty]);
    assert!(book.worksheet_formula("Sheet1").unwrap().is_empty());
    // Back in CSV, the cell would run as a formula.
    let back = folder.ok("fit out.xlsx -k 1 -o -");
    assert!(back.contains(",'=1+1,") && back.contains(",+49 30,"), "{back}");
}

#[test]
fn a_workbook_keeps_its_title_and_number_formats() {
    let folder = Folder::with("in.xlsx", workbook(&customers()));
    folder.ok("fit in.xlsx -k 3 -o out.xlsx");
    let mut book = sheet(&folder, "out.xlsx");
    let cells = book.worksheet_range("Data").unwrap();
    assert_eq!(
        (&cells[0][0], &cells[2][0], cells.height()),
        (&Data::String("Customers".into()), &Data::Float(3.0), 32)
    );
    let styles = book.worksheet_style("Data").unwrap();
    assert_eq!(styles.get((2, 0)).unwrap().number_format.as_ref().unwrap().format_code, "0000");
}

#[test]
fn parquet_gets_types_and_keeps_them() {
    let folder = Folder::with("a.csv", AWKWARD);
    folder.ok("fit a.csv -k 1 -o a.parquet");
    let rows = parquet_rows(&folder, "a.parquet");
    assert!(
        rows[0].starts_with(
            r#"{zip: "007", card: "123456789012345678", note: "=1+1", Cluster: "a", x: 1.0, cluster_2: 0"#
        )
    );
    assert!(rows[1].ends_with("x: null, cluster_2: null, distance_2: null}"));

    folder.write("in.parquet", embeddings(&LISTS));
    folder.ok("fit in.parquet -k 2 -o out.parquet");
    let added =
        ["0, distance: 1.0", "1, distance: 0E0", "null, distance: null", "0, distance: 0E0", "0, distance: 1.0"];
    let expected = parquet_rows(&folder, "in.parquet")
        .into_iter()
        .zip(added)
        .map(|(row, added)| row.replace('}', &format!(", cluster: {added}}}")));
    assert_eq!(parquet_rows(&folder, "out.parquet"), expected.collect::<Vec<_>>());
    assert!(folder.ok("fit in.parquet -k 2 -o -").contains("2023-11-14 22:13:20.000000,500,\"[0.0, 1.0]\",0,1.0"));
}

#[test]
fn a_doubtful_number_that_was_left_out_stays_text() {
    let folder = Folder::with("a.csv", "price;x\n1,234;1\n5,678;3\n");
    folder.ok("fit a.csv -k 1 --ignore price -o out.parquet");
    assert!(parquet_rows(&folder, "out.parquet")[0].starts_with(r#"{price: "1,234", x: 1,"#));
}

#[test]
fn text_of_unknown_encoding_goes_only_to_csv() {
    let folder = Folder::with("a.csv", b"city,x\n\xB1\xB1\xBE\xA9,1\nb,2\n");
    folder.fails("fit a.csv -k 1 -o out.xlsx", &["line 2", "--encoding"]);
    folder.fails("fit a.csv -k 1 -o out.parquet", &["--encoding"]);
    folder.ok("fit a.csv -k 1 --encoding gbk -o out.parquet --report r.html");
    assert!(parquet_rows(&folder, "out.parquet")[0].contains("北京") && folder.text("r.html").contains("北京"));
}

#[test]
fn escape_codes_never_reach_a_terminal() {
    let folder = Folder::with("a.csv", "\u{1b}[31mred\u{9b},y\n1,2\n\u{1b}]0;x\u{7},3\n4,9\n");
    for args in ["fit a.csv -k 1", "fit a.csv -k 1 --json", "fit a.csv --columns nothing"] {
        let output = folder.command(args).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains("red") && !printed.contains(|c: char| c.is_control() && c != '\n'), "{printed}");
    }
    assert_eq!(folder.json("fit a.csv -k 1")["columns"][0], "\u{1b}[31mred\u{9b}");
}
