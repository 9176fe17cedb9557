use std::fs;

use datafusion::prelude::SessionContext;
use pactgate_engines::options::{CsvOptions, DateOrder};
use pactgate_sql::value::{Digits, Type};

use crate::source::tests::{no_options, rows, try_open};

const PEOPLE: [(&str, Type); 2] = [("id", Type::Int4), ("name", Type::Text)];

/// The rows, or the error.
async fn read(bytes: &[u8], columns: &[(&str, Type)], options: &CsvOptions) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("t.csv"), bytes).unwrap();
    match try_open(folder.path(), "t", columns, options).await {
        Ok(table) => rows(&table.unwrap()).await.unwrap(),
        Err(error) => error.to_string(),
    }
}

#[tokio::test]
async fn every_layout_gives_the_same_table() {
    let clean = "id,name\n1,Zoë\n2,\"a,b\"\n";
    let mut files: Vec<Vec<u8>> = [
        clean,
        "\u{feff}id,name\r\n1,Zoë\r\n2,\"a,b\"",
        "id;name\r1;Zoë\r2;a,b\r",
        "sep=:\nid:name\n1:Zoë\n2:a,b\n",
        "\"Q1\" report\n\t\nid\tname\n1\tZoë\n\n  \n2\ta,b\n\t\n",
        " NAME |x|Id |\nZoë|\"p\nq\"| 1 |\na,b||2.0|\n",
        "\"id\", \"name\"\n1, Zoë\n2, \"a,b\"\n",
    ]
    .map(|text| text.as_bytes().to_vec())
    .into();
    files.push(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    files.push(clean.encode_utf16().flat_map(u16::to_be_bytes).collect());
    for file in files {
        assert_eq!(read(&file, &PEOPLE, &no_options()).await, "1|Zoë / 2|a,b");
    }
    let western = CsvOptions { encoding: Some("windows-1252".to_owned()), ..no_options() };
    assert_eq!(read(b"id,name\n1,Zo\xeb\n", &PEOPLE, &western).await, "1|Zoë");
    assert_eq!(read("id,name\n1,Zoë\n".as_bytes(), &PEOPLE, &western).await, "1|Zoë");
    assert_eq!(read("\u{feff}id,name\n1,Zoë\n".as_bytes(), &PEOPLE, &western).await, "1|Zoë");
}

#[tokio::test]
async fn text_is_kept_exactly() {
    let file = b"id,name\n1, a \n2,\"\"\n3,\"x\r\n\"\"y\"\"\"\n4,5\" nail\n";
    let expected = "1| a  / 2|NULL / 3|x\r\n\"y\" / 4|5\" nail";
    assert_eq!(read(file, &PEOPLE, &no_options()).await, expected);
}

#[tokio::test]
async fn errors_give_the_place_and_not_the_value() {
    let cases: [(&[u8], &str); 12] = [
        (b"", "t.csv: the file is empty"),
        (b"id,name\r1,a\r2\r", "line 3: the row has 1 field(s) where line 1 has 2"),
        (b"id,name\r\n1,\"a\r\nb\"\r\n2,b,secret\r\n", "line 4: the row has 3 field(s)"),
        (b"id,name,note\n1,a,\n2,b,secret,\n", "line 3: the row has 4 field(s) where line 2"),
        (b"id,name\n1,\"secret\n2,b\n", "line 2: a quote is never closed"),
        (b"id,name\n1,\"secret\n2,\"b\"\n", "line 2: text follows a closing quote"),
        (b"id,name,NAME\n", "line 1, column \"name\": the header has this name twice"),
        (b"id,name\n1,a\nid,name\n", "line 3: the header row is repeated"),
        (b"name,id\na,1\nTotal,1\n", "line 3: the last row looks like a total"),
        (b"name,id\na,1\n,\nsecret,\n", "line 4: the last row looks like a total or a footer"),
        (b"id,name\n1,a\n2,secret\xe9\n", "line 3: the bytes are not UTF-8"),
        (b"id,name\nsecret,a\n", "line 2, column \"id\": the value is not a number"),
    ];
    for (file, expected) in cases {
        let message = read(file, &PEOPLE, &no_options()).await;
        assert!(message.contains(expected) && !message.contains("secret"), "{message}");
    }
}

#[tokio::test]
async fn a_column_is_read_one_way_or_not_at_all() {
    let free = Type::Numeric(None);
    let cents = Type::Numeric(Some(Digits { precision: 5, scale: 2 }));
    let none = no_options();
    let german =
        CsvOptions { date_order: Some(DateOrder::Dmy), decimal: Some(','), ..no_options() };
    for (cells, ty, options, expected) in [
        ("1.234;2,5", &free, &none, "1234.0 / 2.5"),
        ("1,234;2.50", &free, &none, "1234.00 / 2.50"),
        ("1.234;7", &free, &none, "csv: {decimal:"),
        ("1.234;7", &free, &german, "1234 / 7"),
        ("1.5;2,5", &free, &none, "another decimal mark than line 2"),
        ("1.5", &free, &german, "decimal mark"),
        ("1.500;2.5", &cents, &none, "1.50 / 2.50"),
        ("1.2345", &cents, &none, "more decimals than the 2"),
        ("1000", &cents, &none, "out of range"),
        ("1.5", &Type::Int4, &none, "more decimals than the 0"),
        ("40000", &Type::Int2, &none, "out of range"),
        ("1,5;NaN", &Type::Float8, &none, "1.5 / NaN"),
        ("N; Yes", &Type::Bool, &none, "f / t"),
        ("01/02/2026;13/02/2026", &Type::Date, &none, "2026-02-01 / 2026-02-13"),
        ("01/02/2026;02/13/2026", &Type::Date, &none, "2026-01-02 / 2026-02-13"),
        ("01/02/2026", &Type::Date, &none, "csv: {date_order: dmy}"),
        ("01/02/2026", &Type::Date, &german, "2026-02-01"),
        ("13/01/2026;01/13/2026", &Type::Date, &none, "another order of day and month"),
        ("2026-01-31T10:00+01:00", &Type::TimestampTz, &none, "2026-01-31 09:00:00+00"),
    ] {
        let lines: Vec<String> = cells.split(';').map(|cell| format!("k;{cell}")).collect();
        let file = format!("key;v\n{}", lines.join("\n"));
        let outcome = read(file.as_bytes(), &[("v", ty.clone())], options).await;
        let is_error = outcome.contains("column \"v\"") && outcome.contains(expected);
        assert!(outcome == expected || is_error, "{cells}: {outcome}");
    }
    assert_eq!(read(b"key,v\nk,1.234\n", &[("v", free)], &none).await, "1.234");
}

#[tokio::test]
async fn a_missing_column_is_left_for_the_caller() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("t.csv"), "Report\nid;city\n1;Oslo\n").unwrap();
    let table = try_open(folder.path(), "t", &PEOPLE, &no_options()).await.unwrap().unwrap();
    assert_eq!(table.columns, [("id".to_owned(), Type::Int4)]);
}

#[tokio::test]
async fn each_scan_reads_the_file_as_it_is_now() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    fs::write(&path, format!("id,name\n{}", "1,ëëëëëë\n".repeat(20_000))).unwrap();
    let table = try_open(folder.path(), "t", &PEOPLE, &no_options()).await.unwrap().unwrap();
    let frame = SessionContext::new().read_table(table.provider.clone()).unwrap();
    assert_eq!(frame.count().await.unwrap(), 20_000);

    fs::write(&path, "name;id\nb;2\n").unwrap();
    assert_eq!(rows(&table).await.unwrap(), "2|b");
    fs::write(&path, "id\n2\n").unwrap();
    assert!(rows(&table).await.unwrap_err().message.contains("no longer has this column"));
    fs::remove_file(&path).unwrap();
    assert_eq!(rows(&table).await.unwrap_err().state.as_str(), "58030");
}
