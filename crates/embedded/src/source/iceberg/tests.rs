//! Finding a table's files, and reading the demo's table after its schema has changed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use datafusion::prelude::{col, lit};
use pactgate_contract::odcs::Pin;
use serde_json::{Value, json};

use super::metadata::{Version, current};
use super::read::FileReader;
use super::storage::Folder;
use crate::source::tests::{no_options, rows, write_damaged};
use crate::source::{Table, open};

/// Copies the demo's table to `folder/t`, and gives its metadata.
fn copy(folder: &Path) -> Value {
    let demo = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../configs/demo/data/balances");
    for part in ["data", "metadata"] {
        let target = folder.join("t").join(part);
        fs::create_dir_all(&target).unwrap();
        for entry in fs::read_dir(demo.join(part)).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), target.join(entry.file_name())).unwrap();
        }
    }
    serde_json::from_slice(&fs::read(demo.join("metadata/v3.metadata.json")).unwrap()).unwrap()
}

fn commit(folder: &Path, metadata: &Value) {
    fs::write(folder.join("t/metadata/v4.metadata.json"), metadata.to_string()).unwrap();
}

async fn table(folder: &Path, pin: Option<&Pin>) -> Table {
    open(folder, "t", &[], pin, &no_options()).await.unwrap().unwrap()
}

#[tokio::test]
async fn columns_go_by_id_and_a_pin_keeps_its_schema() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let mut metadata = copy(folder.path());
    let before = table(root, None).await;
    let pin = Pin::Tag("q3".to_owned());
    // Two text columns trade names, and `balance` is dropped and added again.
    let mut schema = metadata["schemas"][0].clone();
    schema["schema-id"] = json!(1);
    schema["fields"][1]["id"] = json!(3);
    schema["fields"][2]["id"] = json!(2);
    schema["fields"][3]["id"] = json!(5);
    metadata["schemas"].as_array_mut().unwrap().push(schema);
    metadata["current-schema-id"] = json!(1);
    metadata["last-column-id"] = json!(5);
    commit(root, &metadata);

    assert!(rows(&before).await.unwrap_err().message.contains("columns have changed"));
    let now = rows(&table(root, None).await).await.unwrap();
    assert!(now.starts_with("1|4000-1111|EU|NULL / "), "{now}");
    let then = rows(&table(root, Some(&pin)).await).await.unwrap();
    assert!(then.starts_with("1|EU|4000-1111|120.50 / "), "{then}");
}

#[tokio::test]
async fn a_snapshot_that_expires_fails_its_queries() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let mut metadata = copy(folder.path());
    let pinned = table(root, Some(&Pin::Tag("q3".to_owned()))).await;
    for list in ["snapshots", "snapshot-log"] {
        metadata[list].as_array_mut().unwrap().remove(0);
    }
    metadata["refs"].as_object_mut().unwrap().remove("q3");
    commit(root, &metadata);
    let error = rows(&pinned).await.unwrap_err();
    assert!(error.state.as_str() == "55000" && error.message.contains("snapshot"), "{error}");
}

#[tokio::test]
async fn a_row_group_that_a_condition_excludes_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    copy(folder.path());
    let numbered = [(PARQUET_FIELD_ID_META_KEY.to_owned(), "1".to_owned())];
    let id = Field::new("id", DataType::Int64, true).with_metadata(numbered.into());
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    let batch = RecordBatch::try_new(Arc::new(Schema::new(vec![id])), vec![ids]).unwrap();
    let path = folder.path().join("t/data/damaged.parquet");
    write_damaged(&path, &batch);
    let file = (path.to_str().unwrap(), fs::metadata(&path).unwrap().len());
    let version = Arc::new(Version::load(&folder.path().join("t")).await.unwrap());
    let fields = [version.field(1).unwrap()];
    let reader = FileReader::new(version);
    for (least, expected) in [(2_i64, Some(1)), (1, None)] {
        let conditions = [col("id").gt_eq(lit(least))];
        let mut batches = reader.open(file, None, &fields, &conditions).await.unwrap();
        assert_eq!(batches.next().await.ok().flatten().map(|(_, count)| count), expected);
    }
}

#[test]
fn the_hint_wins_over_the_highest_number() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let found = || current(folder.path()).ok().map(|path| path.file_name().unwrap().to_owned());
    write("v9.metadata.json", "");
    write("00010-a.gz.metadata.json", "");
    assert_eq!(found().unwrap(), "00010-a.gz.metadata.json");
    write("00010-b.metadata.json", "");
    assert_eq!(found(), None);
    write("version-hint.text", "9\n");
    assert_eq!(found().unwrap(), "v9.metadata.json");
    write("version-hint.text", "00010-b");
    assert_eq!(found().unwrap(), "00010-b.metadata.json");
    write("version-hint.text", "11");
    assert_eq!(found(), None);
}

#[test]
fn only_paths_in_the_table_resolve() {
    let folder = Folder { root: PathBuf::from("/new/t"), location: "file:/old/t/".to_owned() };
    for path in ["file:///old/t/data/a", "file:/old/t/data/a", "/old/t/data/a", "/new/t/data/a"] {
        assert_eq!(folder.resolve(path).unwrap(), "/new/t/data/a");
    }
    for path in ["/old/t2/a", "/old/t/../u/a", "s3://old/t/a", "data/a"] {
        assert!(folder.resolve(path).is_err(), "{path}");
    }
}
