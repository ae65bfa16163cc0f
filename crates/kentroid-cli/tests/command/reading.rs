//! A table gives the same clusters however it was saved, or a message that says why not.

use serde_json::json;

use crate::support::{Folder, clusters, customers, gzip, map_cells, workbook};

/// Checks that each of these files gives the clusters of the clean one.
fn same(variants: impl IntoIterator<Item = (&'static str, impl AsRef<[u8]>)>) {
    let folder = Folder::with("clean.csv", customers());
    let clean = folder.json("fit clean.csv -k 3");
    assert_eq!((&clean["columns"], &clean["sizes"]), (&json!(["age", "income", "balance"]), &json!([10, 10, 10])));
    for (name, contents) in variants {
        folder.write(name, contents);
        assert_eq!(clusters(&folder.json(&format!("fit {name} -k 3"))), clusters(&clean), "{name}");
    }
}

#[test]
fn any_separator_and_line_ending() {
    let clean = customers();
    same([
        ("semicolons", clean.replace(',', ";")),
        ("tabs", clean.replace(',', "\t")),
        ("bars", clean.replace(',', "|")),
        ("aligned", clean.replace(',', "   ").replace('\n', " \n  ")),
        ("doubled-tabs", clean.replace(',', "\t").replace("Oslo\t", "Oslo S\t\t")),
        ("padded", clean.replace(',', ", ")),
        (
            "quoted",
            map_cells(&clean, ", ", |column, cell| format!("\"{cell}{}\"", if column == 1 { ", a\nb" } else { "" })),
        ),
        ("windows", format!("\u{FEFF}{}", clean.replace('\n', "\r\n"))),
        ("old-mac", clean.trim_end().replace('\n', "\r")),
    ]);
}

#[test]
fn rows_around_the_data() {
    let clean = customers();
    let (header, body) = clean.split_once('\n').unwrap();
    same([
        ("no-header", body.into()),
        ("title", format!("Customers, spring\n,,,,\n{clean}")),
        ("comments", format!("# Exported: 2024\n# {header}\n{body}# the end\n")),
        ("excel-hint", format!("sep=,\n{clean}")),
        ("units", format!("{header}\n,,years,EUR,EUR\n{body}")),
        ("empty-rows", clean.replace("\n0010", "\n\n  \n,,,,\n0010") + ",,,,\n\n"),
        ("trailing-columns", clean.replace('\n', ",,\n")),
        ("footnote", format!("{clean}Source: the shop\n")),
        ("totals", format!("{clean}Total,,1239,49230,-219.5\n")),
        ("unlabeled-totals", format!("{clean},,1239,49230,-227\n")),
        (
            "r-row-names",
            format!(
                "age income balance\n{}",
                map_cells(&clean, " ", |column, cell| if column == 0 { String::new() } else { cell.into() })
                    .split_once('\n')
                    .unwrap()
                    .1
            ),
        ),
    ]);
}

#[test]
fn totals_may_be_negative() {
    let rows: String = (1..=10).map(|i| format!("{},{}\n", -3 * i, -i * i)).collect();
    assert_eq!(Folder::with("a.csv", format!("a,b\n{rows}-165,-385\n")).json("fit a.csv -k 1")["rows"], 10);
}

#[test]
fn numbers_as_people_write_them() {
    let income = |separator, write: fn(&str, &str) -> String| {
        map_cells(&customers(), separator, |column, cell| match column {
            3 => write(&cell[..cell.len() - 5], &cell[cell.len() - 5..]),
            _ if separator == ";" => cell.replace('.', ","),
            _ => cell.into(),
        })
    };
    same([
        ("dollars", income(",", |high, low| format!("\"${high}{}{low}\"", if high.is_empty() { "" } else { "," }))),
        (
            "german",
            income(";", |high, low| {
                format!("{high}{}{} €", if high.is_empty() { "" } else { "." }, low.replace('.', ","))
            }),
        ),
        ("french", income(";", |high, low| format!("{high}\u{202F}{}", low.replace('.', ",")))),
        ("unit", income(",", |high, low| format!("{high}{low} kr"))),
        (
            "brackets",
            map_cells(&customers(), ",", |_, cell| cell.strip_prefix('-').map_or(cell.into(), |x| format!("({x})"))),
        ),
    ]);
}

#[test]
fn other_containers() {
    let utf16 = format!("\u{FEFF}{}", customers().replace(',', "\t"));
    same([
        ("book.xlsx", workbook(&customers())),
        ("stray-cell.xlsx", workbook(&format!("{}{}!", customers().trim_end(), ",".repeat(2000)))),
        ("packed.csv.gz", gzip(customers().as_bytes())),
        ("unicode.txt", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("latin.csv", encoding_rs::WINDOWS_1252.encode(&customers()).0.into()),
    ]);
}

#[test]
fn several_files_are_matched_by_name() {
    let folder = Folder::with("a.csv", "x,y\n0,10\n1,10");
    folder.write("b.csv", "Y;X\n50;7\n");
    assert_eq!(folder.json("fit a.csv b.csv -k 2")["centers"], json!([[0.5, 10.0], [7.0, 50.0]]));
    assert_eq!(folder.ok("fit a.csv b.csv -k 2 -o -"), "x,y,cluster,distance\n0,10,0,0.5\n1,10,0,0.5\n7,50,1,0.0\n");
    assert_eq!(folder.ok("fit a.csv a.csv -k 1 -o -").lines().count(), 5);
    folder.write("c.csv", "x,z\n1,2\n");
    folder.fails("fit a.csv c.csv -k 2", &["c.csv", "\"y\""]);
    folder.write("kg.csv", "x,y\n1 kg,2\n3 kg,5\n");
    folder.write("lb.csv", "x,y\n1 lb,2\n3 lb,5\n");
    folder.fails("fit kg.csv lb.csv -k 1", &["\"kg\" in kg.csv", "\"lb\" in lb.csv"]);
}

#[test]
fn a_sheet_can_be_chosen() {
    let folder = Folder::with("book.xlsx", workbook(&customers()));
    assert!(folder.ok("fit book.xlsx -k 3").contains("Read the sheet \"Data\""));
    assert_eq!(folder.json("fit book.xlsx -k 3 --sheet data")["rows"], 30);
    folder.fails("fit book.xlsx --sheet Sales", &["\"Notes\", \"Data\""]);
}

#[test]
fn stray_cells_in_the_far_corners_of_a_sheet_cost_nothing() {
    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, ["x", "", "y"]).unwrap();
    sheet.write_column(1, 0, 0..30).unwrap().write_column(1, 2, [5; 30]).unwrap();
    sheet.write(3, 16_383, "right").unwrap().write(1_048_575, 0, "down").unwrap();
    let folder = Folder::with("a.xlsx", book.save_to_buffer().unwrap());
    let result = folder.json("fit a.xlsx -k 1 --columns 1,3 -o out.xlsx");
    assert_eq!(result["centers"], json!([[14.5, 5.0]]));
    assert_eq!(result["gaps"][0]["first"], json!(["\"down\" on row 1048576"]));
    assert!(folder.ok("fit out.xlsx -k 1 --columns x -o -").contains("\n2,,5,,,,,,,,,,,right,0,"));
}

#[test]
fn a_doubtful_mark_is_never_guessed() {
    let folder = Folder::with("a.csv", "x;y\n1,234;1\n5,678;3\n");
    folder.fails("fit a.csv -k 1", &["line 2", "1,234", "--decimal"]);
    assert_eq!(folder.json("fit a.csv -k 1 --decimal .")["centers"][0][0], 3456.0);
    assert_eq!(folder.json("fit a.csv -k 2 --decimal ,")["centers"][0][0], 1.234);
    // One cell settles it, however far down.
    folder.write("b.csv", format!("x;y\n1,234;1\n{}0;0,5\n", "0;0\n".repeat(70_000)));
    assert_eq!(folder.json("fit b.csv -k 3")["centers"][2], json!([1.234, 1.0]));
    folder.write("c.csv", "x\n1,5\n2,5\n");
    assert_eq!(folder.json("fit c.csv -k 1")["centers"], json!([[2.0]]));
}

#[test]
fn a_sign_in_an_unknown_encoding_asks_for_it() {
    let folder = Folder::with("a.csv", b"price,x\n\xA31.50,1\n\xA32.50,5\n");
    folder.fails("fit a.csv -k 1", &["line 2", "--encoding"]);
    assert_eq!(folder.json("fit a.csv -k 1 --encoding latin-1")["centers"], json!([[2.0, 3.0]]));
}

#[test]
fn the_header_can_be_stated() {
    let folder = Folder::with("a.csv", "400,450\n1,2\n3,4\n");
    assert_eq!(folder.json("fit a.csv -k 1")["rows"], 3);
    assert_eq!(folder.json("fit a.csv -k 1 --header yes")["columns"], json!(["400", "450"]));
    folder.write("b.csv", "country,2019,2020\nPeru,1,2\nChad,3,5\n");
    assert_eq!(folder.json("fit b.csv -k 1")["rows"], 2);
    assert_eq!(folder.json("fit b.csv -k 1 --header no")["rows"], 3);
}
