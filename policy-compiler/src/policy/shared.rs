//! A place for what a later layer works out once for all principals.

use std::any::Any;
use std::sync::{Arc, OnceLock};

/// It holds one value, whose type this layer cannot name. Copies of a policy have the same one, and
/// so does a policy that is compiled from it under like settings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shared(Arc<OnceLock<Box<dyn Any + Send + Sync>>>);

impl Shared {
    /// The value, which is made on first use. `None` if it is of another type.
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Option<&T> {
        self.0.get_or_init(|| Box::new(T::default())).downcast_ref()
    }
}
