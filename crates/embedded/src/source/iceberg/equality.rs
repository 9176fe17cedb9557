//! Equality deletes, as sets of keys.
//!
//! The library makes a predicate of each deleted key, which costs rows times keys, and takes a
//! column that a file lacks for NULL whatever its default.

use std::collections::HashSet;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use iceberg::arrow::type_to_arrow_type;
use iceberg::scan::FileScanTaskDeleteFile;
use iceberg::spec::NestedFieldRef;

use super::evolve::evolve;
use super::read::FileReader;
use crate::source::TableError;

/// Roughly what a set spends on a key, beside its bytes.
const KEY_OVERHEAD: usize = 48;

/// The keys in one file of deletes.
pub(crate) struct Deleted {
    pub fields: Vec<NestedFieldRef>,
    converter: RowConverter,
    keys: HashSet<Box<[u8]>>,
}

impl Deleted {
    pub(crate) async fn load(
        reader: &FileReader,
        file: &FileScanTaskDeleteFile,
        memory: &MemoryReservation,
    ) -> Result<Self> {
        let version = &reader.version;
        let unsupported = || {
            let problem = "an equality delete has a key that is not a plain column; \
                           rewrite the table's data files";
            TableError::file(&version.folder.root, problem)
        };
        let ids = file.equality_ids.as_deref().filter(|ids| !ids.is_empty());
        let mut fields = Vec::new();
        let mut types = Vec::new();
        for id in ids.ok_or_else(unsupported)? {
            let mut schemas = version.table.metadata().schemas_iter();
            let is_column = schemas.any(|schema| schema.as_struct().field_by_id(*id).is_some());
            let field = version.field(*id).filter(|_| is_column).ok_or_else(unsupported)?;
            let ty = type_to_arrow_type(&field.field_type).map_err(|_| unsupported())?;
            types.push(SortField::new(ty));
            fields.push(field);
        }
        let converter = RowConverter::new(types)?;
        let mut keys = HashSet::new();
        let location = (file.file_path.as_str(), file.file_size_in_bytes);
        let mut batches = reader.open(location, None, &fields, &[]).await?;
        while let Some((columns, count)) = batches.next().await? {
            let rows = converter.convert_columns(&columns)?;
            memory.try_grow(rows.size() + count * KEY_OVERHEAD)?;
            keys.extend(rows.iter().map(|row| Box::<[u8]>::from(row.data())));
        }
        Ok(Self { fields, converter, keys })
    }

    /// Clears `kept` for each deleted row. `arrays` holds `fields`, which include the key's.
    pub(crate) fn strike(
        &self,
        fields: &[NestedFieldRef],
        arrays: &[ArrayRef],
        kept: &mut [bool],
    ) -> Result<()> {
        let mut columns = Vec::new();
        for key in &self.fields {
            for (field, array) in fields.iter().zip(arrays).filter(|(field, _)| field.id == key.id)
            {
                // A pinned snapshot may have the column from before it was widened.
                let widened = evolve(array, &field.field_type, &key.field_type);
                columns.extend(widened);
            }
        }
        let rows = self.converter.convert_columns(&columns)?;
        for (row, kept) in rows.iter().zip(kept) {
            *kept &= !self.keys.contains(row.data());
        }
        Ok(())
    }
}
