//! The visible datasets' OIDs and names. It rests only on which are visible, so models that differ
//! in rows, columns or masks share it.

use std::collections::HashMap;
use std::sync::Arc;

use super::oids::Oids;
use crate::view::Sight;

#[derive(Debug)]
pub(super) struct Roster {
    /// Each one's OID, and its position in the sight.
    pub entries: Vec<(u32, usize)>,
    /// These two hold positions in `entries`.
    pub by_oid: Arc<HashMap<u32, usize>>,
    pub by_name: Vec<usize>,
    /// The schemas that they are in, in order.
    pub schemas: Vec<String>,
}

impl Roster {
    pub fn of(sight: &Sight) -> Self {
        let count = sight.visible().count();
        let (mut entries, mut named) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut by_oid = HashMap::with_capacity(count);
        let mut schemas = Vec::<String>::new();
        let mut oids = Oids::default();
        for (at, seen) in sight.datasets.iter().enumerate().filter(|(_, seen)| seen.is_visible()) {
            let (schema, name) = (seen.dataset.schema.as_str(), seen.dataset.name.as_str());
            let oid = oids.of(&[schema, name]);
            named.push((name, entries.len()));
            by_oid.insert(oid, entries.len());
            entries.push((oid, at));
            if schemas.last().map(String::as_str) != Some(schema) {
                schemas.push(schema.to_owned());
            }
        }
        named.sort();
        let by_name = named.iter().map(|(_, place)| *place).collect();
        Self { entries, by_oid: Arc::new(by_oid), by_name, schemas }
    }

    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        56 * self.entries.len()
    }
}
