//! The ways by which `mask_key` can reach an engine.

/// SQL for HMAC's inner and outer block.
pub(crate) type Pads = [String; 2];

/// The way by which `mask_key` reaches an engine.
#[derive(Clone, PartialEq, Eq)]
pub enum KeyChannel {
    /// There is none, so datasets that need the key are not served.
    Closed {
        /// Why not.
        reason: String,
        /// What would open one.
        hint: String,
    },
    /// PostgreSQL's connections have [`KeyChannel::setting_value`] in the setting of this name.
    Setting(String),
    /// The SQL holds the key blinded by this table's secret.
    Table(KeyTable),
}

/// A table with one row, whose text column `secret` is random.
#[derive(Clone, PartialEq, Eq)]
pub struct KeyTable {
    /// Its catalog, on an engine that has several.
    pub catalog: Option<String>,
    /// Its schema.
    pub schema: String,
    /// Its exact name.
    pub name: String,
    /// What it held when it was read.
    pub secret: String,
}
