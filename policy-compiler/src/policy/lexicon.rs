//! The enums and the functions of the engine's own that rules may use, by name.

use std::collections::HashMap;
use std::sync::Arc;

use pactgate_sql::functions::EngineFunction;
use pactgate_sql::value::{EngineType, Type};

use super::{Dialect, UserType};

/// It is empty for any engine but PostgreSQL.
#[derive(Debug, Default)]
pub(crate) struct Lexicon {
    enums: HashMap<String, Vec<Enum>>,
    functions: HashMap<String, Vec<Arc<EngineFunction>>>,
}

/// An enum, or a domain over one.
#[derive(Debug)]
pub(crate) struct Enum {
    pub schema: String,
    /// For a domain, the enum beneath.
    pub ty: Type,
    labels: Vec<String>,
}

impl Lexicon {
    pub fn of(dialect: Option<&Dialect>) -> Self {
        let mut lexicon = Self::default();
        let Some(Dialect::Postgres(vocabulary)) = dialect else { return lexicon };
        let by_oid: HashMap<u32, &UserType> =
            vocabulary.types.iter().map(|ty| (ty.oid, ty)).collect();
        for named in &vocabulary.types {
            let layers = std::iter::successors(Some(named), |ty| by_oid.get(&ty.base).copied());
            let base = layers.take(vocabulary.types.len()).find(|ty| ty.kind != 'd');
            let Some(base) = base.filter(|base| base.kind == 'e') else { continue };
            let ty =
                EngineType { schema: base.schema.clone(), name: base.name.clone(), textual: false };
            lexicon.enums.entry(named.name.clone()).or_default().push(Enum {
                schema: named.schema.clone(),
                ty: Type::Other(Arc::new(ty)),
                labels: base.labels.clone(),
            });
        }
        // One that has been taken off the list stays in `functions` until the next survey.
        for function in &vocabulary.functions {
            let key = (function.schema.clone(), function.name.clone());
            if vocabulary.allowed_functions.contains(&key) {
                lexicon.functions.entry(key.1).or_default().push(Arc::clone(function));
            }
        }
        lexicon
    }

    /// Those of this name, in any schema.
    pub fn enums(&self, name: &str) -> &[Enum] {
        self.enums.get(name).map(Vec::as_slice).unwrap_or_default()
    }

    /// The overloads of this name, in any schema.
    pub fn functions(&self, name: &str) -> &[Arc<EngineFunction>] {
        self.functions.get(name).map(Vec::as_slice).unwrap_or_default()
    }

    /// The labels of this type, if it is an enum.
    pub fn labels(&self, ty: &EngineType) -> Option<&[String]> {
        let found = self.enums(&ty.name).iter().find(|known| known.schema == ty.schema)?;
        Some(found.labels.as_slice())
    }
}
