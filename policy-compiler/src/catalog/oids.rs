//! Gives out OIDs and names. Both rest only on what is visible, so a gap hints at nothing hidden.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::view::{CatalogColumn, View};

/// None that is given out is lower.
pub(super) const FIRST_OID: u32 = 1 << 30;
pub(super) const LONGEST_NAME: usize = 63;

fn hashed(parts: &[&str]) -> u32 {
    let digest = Sha256::digest(parts.join("\0"));
    FIRST_OID + digest.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes)) % (FIRST_OID / 2)
}

/// The table's OID and the column's number, as `RowDescription` gives them. It spares building the
/// model, and so overlooks the rare table whose OID was moved to avoid another's.
pub(crate) fn catalog_column(view: &View, index: usize) -> CatalogColumn {
    (hashed(&[&view.dataset.schema, &view.dataset.name]), i16::try_from(index + 1).unwrap_or(0))
}

/// What has been given out so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Oids {
    /// The datasets' OIDs are its keys.
    datasets: Arc<HashMap<u32, usize>>,
    oids: HashSet<u32>,
    names: HashSet<(String, String)>,
}

impl Oids {
    /// For what is given its OID after these datasets.
    pub fn after(datasets: &Arc<HashMap<u32, usize>>) -> Self {
        Self { datasets: Arc::clone(datasets), ..Self::default() }
    }

    /// Keeps an OID of the engine's from being given out.
    pub fn reserve(&mut self, oid: u32) {
        self.oids.insert(oid);
    }

    /// A new OID. It is a hash of a name, so it stays the same from one policy to the next.
    pub fn of(&mut self, parts: &[&str]) -> u32 {
        (hashed(parts)..)
            .find(|oid| !self.datasets.contains_key(oid) && self.oids.insert(*oid))
            .unwrap_or(FIRST_OID)
    }

    /// Takes a name in a schema, and says whether it was free.
    pub fn claim(&mut self, schema: &str, name: &str) -> bool {
        self.names.insert((schema.to_owned(), name.to_owned()))
    }

    /// A free name such as `orders_customer_id_fkey`, cut and numbered as Postgres would.
    pub fn name(&mut self, schema: &str, table: &str, columns: &str, label: &str) -> String {
        let mut name = fitted(table, columns, label);
        let mut attempt = 0;
        while !self.claim(schema, &name) {
            attempt += 1;
            name = fitted(table, columns, &format!("{label}{attempt}"));
        }
        name
    }
}

/// The three parts joined, with the longer of the first two cut until they fit.
fn fitted(table: &str, columns: &str, label: &str) -> String {
    let room = LONGEST_NAME.saturating_sub(label.len() + 1 + usize::from(!columns.is_empty()));
    let for_columns = columns.len().min((room / 2).max(room.saturating_sub(table.len())));
    let parts = [(table, room - for_columns), (columns, for_columns), (label, label.len())];
    let parts = parts.map(|(part, length)| part.get(..part.floor_char_boundary(length)));
    Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oid_that_a_dataset_has_is_not_given_again() {
        let taken = hashed(&["s", "orders"]);
        let mut oids = Oids::after(&Arc::new(HashMap::from([(taken, 0)])));
        assert_eq!(oids.of(&["s", "orders"]), taken + 1);
    }

    #[test]
    fn a_long_name_keeps_its_label_and_differs_from_the_others() {
        let mut oids = Oids::default();
        let long = "t".repeat(63);
        assert_eq!(oids.name("s", "orders", "", "pkey"), "orders_pkey");
        assert_eq!(oids.name("s", &long, "", "pkey"), "t".repeat(58) + "_pkey");
        assert_eq!(oids.name("s", &long, "", "pkey"), "t".repeat(57) + "_pkey1");
        assert_eq!(oids.name("s", &long, "id", "fkey"), "t".repeat(55) + "_id_fkey");
    }
}
