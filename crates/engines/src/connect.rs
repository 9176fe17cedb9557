//! Makes the engine that a database's options name.

use std::path::Path;
use std::sync::Arc;

use crate::EngineError;
use crate::engine::{Engine, Inspect};
use crate::lake::LakeEngine;
use crate::options::{CsvOptions, EngineConfig};
use crate::postgres::Postgres;
use crate::spark::Spark;
use crate::trino::Trino;

/// An engine, as the gateway uses it and as an operator's tools do.
#[derive(Clone)]
pub struct Connected {
    pub engine: Arc<dyn Engine>,
    pub inspector: Arc<dyn Inspect>,
}

impl Connected {
    pub fn to<E: Engine + Inspect + 'static>(engine: Arc<E>) -> Self {
        let inspector: Arc<E> = Arc::clone(&engine);
        Self { engine, inspector }
    }
}

/// Opens the embedded engine over a folder, with a limit on its memory. The command supplies this,
/// so that no library but that engine's own is built with DataFusion's executor.
pub type OpenEmbedded = fn(&Path, usize, &CsvOptions) -> Result<Connected, EngineError>;

pub fn connect(
    config: &EngineConfig,
    open_embedded: OpenEmbedded,
) -> Result<Connected, EngineError> {
    Ok(match config {
        EngineConfig::Postgres { url, password, pool_size } => {
            Connected::to(Arc::new(Postgres::new(url, password.clone(), *pool_size)?))
        }
        EngineConfig::Trino(config) => {
            Connected::to(LakeEngine::new(Arc::new(Trino::new(config)?), config.pool_size))
        }
        EngineConfig::Spark(config) => {
            Connected::to(LakeEngine::new(Arc::new(Spark::new(config)?), config.pool_size))
        }
        EngineConfig::Embedded { path, memory_limit, csv } => {
            open_embedded(path, *memory_limit, csv)?
        }
    })
}
