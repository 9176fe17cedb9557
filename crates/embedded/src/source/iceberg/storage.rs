//! Reads a table's files from the folder that it is in now.
//!
//! Metadata holds absolute paths, which go stale when a table is copied. They are translated only
//! as a file is opened, because position deletes name their files by the recorded path.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use iceberg::io::{
    FileMetadata, FileRead, FileWrite, InputFile, LocalFsStorage, OutputFile, Storage,
    StorageConfig, StorageFactory,
};
use iceberg::{Error, ErrorKind, Result};

pub(crate) const OUTSIDE: &str = "this Iceberg table names a file outside its own location; \
                                  rewrite it with every file in its folder";

#[derive(Clone, Debug, serde::Serialize)]
pub(crate) struct Folder {
    pub root: PathBuf,
    /// Where the metadata says that the table is.
    pub location: String,
}

impl Folder {
    pub(crate) fn resolve(&self, recorded: &str) -> Result<String> {
        let recorded = Path::new(without_scheme(recorded));
        let inside = recorded
            .strip_prefix(without_scheme(&self.location))
            .or_else(|_| recorded.strip_prefix(&self.root))
            .ok()
            .filter(|rest| rest.components().all(|part| matches!(part, Component::Normal(_))));
        inside
            .and_then(|rest| self.root.join(rest).into_os_string().into_string().ok())
            .ok_or_else(|| Error::new(ErrorKind::DataInvalid, OUTSIDE))
    }
}

/// As a [`Path`], what is left of `file:/x` equals what is left of `file:///x`.
fn without_scheme(path: &str) -> &str {
    path.strip_prefix("file:").unwrap_or(path)
}

fn read_only<T>() -> Result<T> {
    Err(Error::new(ErrorKind::FeatureUnsupported, "tables are only read"))
}

// Both traits ask for the `typetag` methods in order to serialize a storage, which is never done.
impl StorageFactory for Folder {
    fn build(&self, _config: &StorageConfig) -> Result<Arc<dyn Storage>> {
        Ok(Arc::new(self.clone()))
    }

    fn typetag_name(&self) -> &'static str {
        "Folder"
    }

    fn typetag_deserialize(&self) {}
}

#[async_trait]
impl Storage for Folder {
    async fn exists(&self, path: &str) -> Result<bool> {
        LocalFsStorage.exists(&self.resolve(path)?).await
    }

    async fn metadata(&self, path: &str) -> Result<FileMetadata> {
        LocalFsStorage.metadata(&self.resolve(path)?).await
    }

    async fn read(&self, path: &str) -> Result<Bytes> {
        LocalFsStorage.read(&self.resolve(path)?).await
    }

    async fn reader(&self, path: &str) -> Result<Box<dyn FileRead>> {
        LocalFsStorage.reader(&self.resolve(path)?).await
    }

    async fn write(&self, _path: &str, _bytes: Bytes) -> Result<()> {
        read_only()
    }

    async fn writer(&self, _path: &str) -> Result<Box<dyn FileWrite>> {
        read_only()
    }

    async fn delete(&self, _path: &str) -> Result<()> {
        read_only()
    }

    async fn delete_prefix(&self, _path: &str) -> Result<()> {
        read_only()
    }

    async fn delete_stream(&self, _paths: BoxStream<'static, String>) -> Result<()> {
        read_only()
    }

    fn new_input(&self, path: &str) -> Result<InputFile> {
        Ok(InputFile::new(Arc::new(self.clone()), path.to_owned()))
    }

    fn new_output(&self, _path: &str) -> Result<OutputFile> {
        read_only()
    }

    fn typetag_name(&self) -> &'static str {
        "Folder"
    }

    fn typetag_deserialize(&self) {}
}
