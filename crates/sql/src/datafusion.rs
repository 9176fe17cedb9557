//! Errors on their way through DataFusion, and back out of it.

use datafusion_common::DataFusionError;

use crate::error::{SqlError, SqlState};

impl From<SqlError> for DataFusionError {
    fn from(error: SqlError) -> Self {
        Self::External(Box::new(error))
    }
}

/// DataFusion's own messages list columns and print plans, so none of them reaches a client.
impl From<DataFusionError> for SqlError {
    fn from(error: DataFusionError) -> Self {
        let mut cause: Option<&(dyn std::error::Error + 'static)> = Some(&error);
        while let Some(current) = cause {
            if let Some(ours) = current.downcast_ref::<Self>() {
                return ours.clone();
            }
            cause = current.source();
        }
        match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => Self::new(
                SqlState::OUT_OF_MEMORY,
                "the query needs more memory than the embedded engine's memory_limit",
            ),
            DataFusionError::IoError(_)
            | DataFusionError::ArrowError(..)
            | DataFusionError::External(_) => {
                Self::new(SqlState::DATA_EXCEPTION, "the engine could not read or compute a value")
            }
            _ => Self::unsupported("this form of query on this engine"),
        }
    }
}
