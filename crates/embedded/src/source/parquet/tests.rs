use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{
    Array, ArrayRef, Decimal128Array, DictionaryArray, DurationSecondArray, FixedSizeBinaryArray,
    Int32Array, Int64Array, LargeStringArray, ListArray, StringArray, StructArray,
    TimestampMillisecondArray, TimestampNanosecondArray, UInt8Array, UInt64Array,
};
use datafusion::arrow::datatypes::{Field, Int8Type};
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionContext, col, lit};
use pactgate_sql::value::Type;

use super::files;
use crate::source::Table;
use crate::source::tests::{no_options, rows, try_open, write_damaged};

fn write(path: &Path, columns: Vec<(&str, ArrayRef)>) {
    write_with(path, columns, None);
}

fn write_with(path: &Path, columns: Vec<(&str, ArrayRef)>, properties: Option<WriterProperties>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), properties).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

fn shared(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn ints(values: &[i32]) -> ArrayRef {
    shared(Int32Array::from(values.to_vec()))
}

/// 1.50 and -2.25, in a type that is stored as nine bytes.
fn prices() -> ArrayRef {
    shared(Decimal128Array::from(vec![150_i128, -225]).with_precision_and_scale(20, 2).unwrap())
}

async fn table(folder: &Path, wanted: &[(&str, Type)]) -> Table {
    try_open(folder, "t", wanted, &no_options()).await.unwrap().unwrap()
}

#[tokio::test]
async fn stored_types_become_postgres_types() {
    let list = shared(ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(1), None])]));
    let member = |name: &str, array: ArrayRef| {
        (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
    };
    let nested = StructArray::from(vec![member("zz", list.clone()), member("a", ints(&[7]))]);
    let instant = TimestampNanosecondArray::from(vec![1_000_000_000]).with_timezone("+02:00");
    let bytes = FixedSizeBinaryArray::try_from_iter([[0xab_u8; 16]].into_iter()).unwrap();
    for (array, ty, expected) in [
        (shared(UInt8Array::from(vec![255])), Type::Int2, "255"),
        (shared(UInt64Array::from(vec![u64::MAX])), Type::numeric(20, 0), "18446744073709551615"),
        (shared(LargeStringArray::from(vec!["a"])), Type::Text, "a"),
        (shared(["a"].into_iter().collect::<DictionaryArray<Int8Type>>()), Type::Text, "a"),
        (shared(instant), Type::TimestampTz, "1970-01-01 00:00:01+00"),
        (shared(DurationSecondArray::from(vec![90])), Type::Interval, "00:01:30"),
        (shared(bytes), Type::Uuid, "abababab-abab-abab-abab-abababababab"),
        (list, Type::array_of(Type::Int2), "{1,NULL}"),
        (shared(nested), Type::Jsonb, r#"{"a": 7, "zz": [1, null]}"#),
    ] {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("t.parquet"), vec![("A.b", array)]);
        let table = table(folder.path(), &[("A.b", ty.clone())]).await;
        assert_eq!(table.provider.schema().field(0), &Field::new("A.b", ty.arrow(), true));
        assert_eq!(table.columns, [("A.b".to_owned(), ty)]);
        assert_eq!(rows(&table).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_folder_is_listed_for_each_scan() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("a *%41#");
    let root = data.join("t");
    let wide = shared(Int64Array::from(vec![2]));
    write(&root.join("y=2025/city=a%2Fb/0 %41#.parquet"), vec![("id", ints(&[1]))]);
    write(&root.join("y=2026/city=__HIVE_DEFAULT_PARTITION__/0"), vec![("id", wide)]);
    fs::write(root.join("_SUCCESS"), "").unwrap();
    fs::write(root.join(".0.crc"), "x").unwrap();
    let table = table(&data, &[("y", Type::Int4)]).await;
    let types: Vec<Type> = table.columns.iter().map(|(_, ty)| ty.clone()).collect();
    assert_eq!(types, [Type::Int8, Type::Int4, Type::Text]);
    assert_eq!(rows(&table).await.unwrap(), "1|2025|a/b / 2|2026|NULL");

    fs::remove_dir_all(root.join("y=2026")).unwrap();
    write(&root.join("y=2027/city=c/0.parquet"), vec![("id", ints(&[3]))]);
    assert_eq!(rows(&table).await.unwrap(), "1|2025|a/b / 3|2027|c");
    write(&root.join("loose.parquet"), vec![("id", ints(&[4]))]);
    assert!(rows(&table).await.unwrap_err().message.contains("under one `y=...` folder"));
}

#[tokio::test]
async fn a_replaced_file_is_read_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    write(&path, vec![("id", ints(&[1]))]);
    let table = table(folder.path(), &[]).await;
    assert_eq!(rows(&table).await.unwrap(), "1");
    for (name, array, expected) in [
        ("id", ints(&[2, 3, 4]), "2 / 3 / 4"),
        ("id", shared(StringArray::from(vec!["1"])), "stores it as Utf8"),
        ("ID", ints(&[1]), "another letter case"),
        ("other", ints(&[1]), "no file has this column"),
    ] {
        write(&path, vec![(name, array)]);
        let outcome = rows(&table).await.unwrap_or_else(|error| error.message);
        assert!(outcome.contains(expected), "{outcome}");
    }
    fs::remove_file(&path).unwrap();
    assert_eq!(rows(&table).await.unwrap_err().state.as_str(), "58030");
}

#[tokio::test]
async fn what_a_condition_excludes_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let names = shared(StringArray::from(vec!["a", "b", "c"]));
    let batch = RecordBatch::try_from_iter([("id", ints(&[1, 2, 3])), ("name", names)]).unwrap();
    fs::create_dir_all(folder.path().join("t/city=x")).unwrap();
    write_damaged(&folder.path().join("t/city=x/0.parquet"), &batch);
    let provider = table(folder.path(), &[]).await.provider;
    // The scan by itself, with no optimiser to help it.
    let state = SessionContext::new().state();
    for (condition, expected) in [
        (col("id").gt(lit(1)), Some(2)),
        (col("name").in_list(vec![lit("c"), lit("d")], false), Some(1)),
        (col("city").eq(lit("y")), Some(0)),
        (col("id").lt(lit(3)), None),
    ] {
        let conditions = [condition];
        let scan = provider.scan(&state, Some(&vec![1]), &conditions, None).await.unwrap();
        assert_eq!(scan.schema().field(0).data_type(), &Type::Text.arrow());
        let batches = collect(scan, state.task_ctx()).await.ok();
        let count = batches.map(|batches| batches.iter().map(RecordBatch::num_rows).sum::<usize>());
        assert_eq!(count, expected, "{conditions:?}");
    }
}

#[tokio::test]
async fn a_bloom_filter_loses_no_decimal() {
    let folder = tempfile::tempdir().unwrap();
    let properties = WriterProperties::builder().set_bloom_filter_enabled(true).build();
    write_with(&folder.path().join("t.parquet"), vec![("price", prices())], Some(properties));
    let provider = table(folder.path(), &[]).await.provider;
    let state = SessionContext::new().state();
    let conditions = [col("price").eq(lit(ScalarValue::Decimal128(Some(150), 20, 2)))];
    let scan = provider.scan(&state, None, &conditions, None).await.unwrap();
    let batches = collect(scan, state.task_ctx()).await.unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 1);
}

#[test]
fn an_old_writer_has_no_bounds_for_decimals() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    for (writer, expected) in
        [("parquet-cpp version 1.5.1-SNAPSHOT", false), ("parquet-cpp-arrow version 4.0.0", true)]
    {
        let properties = WriterProperties::builder().set_created_by(writer.to_owned()).build();
        write_with(&path, vec![("price", prices())], Some(properties));
        assert_eq!(files::list(&path, &[]).unwrap()[0].columns[0].is_ordered, expected);
    }
}

#[tokio::test]
async fn a_file_that_keeps_its_size_and_time_is_not_pruned_by_its_old_bounds() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    write(&path, vec![("id", ints(&[1, 2]))]);
    let before = fs::metadata(&path).unwrap();
    let provider = table(folder.path(), &[]).await.provider;
    let state = SessionContext::new().state();
    let conditions = [col("id").gt(lit(5))];
    for expected in [0, 2] {
        let scan = provider.scan(&state, None, &conditions, None).await.unwrap();
        let batches = collect(scan, state.task_ctx()).await.unwrap();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), expected);
        // A file system's clock moves in ticks.
        std::thread::sleep(Duration::from_millis(20));
        write(&path, vec![("id", ints(&[7, 8]))]);
        let file = File::options().write(true).open(&path).unwrap();
        file.set_modified(before.modified().unwrap()).unwrap();
        assert_eq!(file.metadata().unwrap().len(), before.len());
    }
}

#[tokio::test]
async fn filters_on_other_units_are_exact() {
    let at = |micros: i64| lit(ScalarValue::TimestampMicrosecond(Some(micros), None));
    let millis = shared(TimestampMillisecondArray::from(vec![5]));
    let nanos = shared(TimestampNanosecondArray::from(vec![5_000_700]));
    for array in [millis, nanos] {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("t.parquet"), vec![("t", array)]);
        let provider = table(folder.path(), &[]).await.provider;
        for (filter, expected) in [
            (col("t").eq(at(5000)), 1),
            (col("t").eq(at(5001)), 0),
            (col("t").lt(at(5001)), 1),
            (col("t").gt(at(5000)), 0),
        ] {
            let frame = SessionContext::new().read_table(provider.clone()).unwrap();
            assert_eq!(frame.filter(filter).unwrap().count().await.unwrap(), expected);
        }
    }
}
