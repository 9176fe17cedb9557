//! Keeps models, and the columns built from them, for all who see the same. Memory is bounded.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use datafusion_common::arrow::array::ArrayRef;

use super::Model;
use super::roster::Roster;
use crate::view::SightId;

/// The most bytes that a database's models may hold, beside the one that was asked for last.
const BUDGET: usize = 64 << 20;
const MOST_MODELS: usize = 256;

/// A database's models, the last used first. They outlast a reload that leaves them true.
#[derive(Default)]
pub(super) struct Models(Mutex<VecDeque<(SightId, Arc<Slot>)>>);

/// It is built outside the lock, by the first who asks.
type Slot = OnceLock<Arc<Model>>;

impl Models {
    /// `build` is given the roster of a model with the same visible datasets, if one is kept.
    pub fn get(&self, id: SightId, build: impl FnOnce(Option<Arc<Roster>>) -> Model) -> Arc<Model> {
        let (slot, roster, _dropped) = {
            let mut models = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let at = models.iter().position(|(known, _)| *known == id);
            let slot = at.and_then(|at| models.remove(at)).map_or_else(Arc::default, |kept| kept.1);
            // A model keeps its datasets in memory, so those of earlier contracts go at once.
            let (current, earlier): (VecDeque<_>, VecDeque<_>) =
                models.drain(..).partition(|(known, _)| known.datasets == id.datasets);
            *models = current;
            let roster = (models.iter())
                .filter(|(known, _)| known.visible == id.visible)
                .find_map(|(_, slot)| Some(Arc::clone(&slot.get()?.shown.roster)));
            let mut bytes = 0;
            let fitting = models.iter().take(MOST_MODELS).take_while(|(_, slot)| {
                bytes += slot.get().map_or(0, |model| model.weight());
                bytes <= BUDGET
            });
            let fitting = fitting.count();
            let dropped = models.split_off(fitting);
            models.push_front((id, Arc::clone(&slot)));
            (slot, roster, [dropped, earlier])
        };
        Arc::clone(slot.get_or_init(|| Arc::new(pactgate_sql::stop::unstoppable(|| build(roster)))))
    }
}

/// The columns that have been built from one model, by their relation's OID and their name.
#[derive(Debug, Default)]
pub(super) struct Columns {
    arrays: Mutex<HashMap<(u32, &'static str), ArrayRef>>,
    bytes: AtomicUsize,
}

impl Columns {
    pub fn get(&self, relation: u32, column: &'static str) -> Option<ArrayRef> {
        let arrays = self.arrays.lock().unwrap_or_else(PoisonError::into_inner);
        arrays.get(&(relation, column)).cloned()
    }

    /// Past the budget it starts afresh, so that the columns in use now are the ones that stay.
    pub fn keep(&self, relation: u32, column: &'static str, array: &ArrayRef) {
        let mut arrays = self.arrays.lock().unwrap_or_else(PoisonError::into_inner);
        if self.weight() > BUDGET {
            arrays.clear();
            self.bytes.store(0, Ordering::Relaxed);
        }
        if arrays.insert((relation, column), Arc::clone(array)).is_none() {
            self.bytes.fetch_add(array.get_array_memory_size(), Ordering::Relaxed);
        }
    }

    pub fn weight(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }
}
