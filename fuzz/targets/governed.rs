//! One user under one contract, on any engine, for the targets that govern queries.

use std::sync::Arc;

use pactgate_contract::odcs::Contract;
use pactgate_contract::principal::Principal;
use pactgate_contract::table::{Table, TableColumn, TableRequest};
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::{Script, Statement};
use pactgate_sql::value::{Type, Value};
use policy_compiler::{
    Access, Context, Dialect, Execution, KeyChannel, KeyTable, Lake, Policy, Settings, Vocabulary,
};

const CONTRACT: &[u8] = include_bytes!("rewriter.odcs.yaml");
const USER: &str = "ana";
pub const MASK_KEY: &str = "qzmaskkeyqzmaskkeyqzmaskkeyqzmas";

/// Each granted dataset, its table, and a number that only its filter holds.
pub const GRANTED: [(&str, &str, &str); 4] = [
    ("a", "qzstoreda", "7340981"),
    ("b", "qzstoredb", "7340982"),
    ("v", "qzstoredv", "7340983"),
    ("items", "qzstoreditems", "7340984"),
];

pub struct Engine {
    /// `None` for PostgreSQL.
    lake: Option<Lake>,
    access: Arc<Access>,
}

impl Engine {
    pub fn new(lake: Option<Lake>) -> Self {
        let (contract, diagnostics) = Contract::read("rewriter.odcs.yaml", CONTRACT);
        let contracts: Vec<_> = contract.into_iter().map(Arc::new).collect();
        let mut settings = Settings::new("fuzz");
        settings.mask_key = Some(MASK_KEY.into());
        let [schema, name, secret] = ["public", "keys", "qzblinder"].map(str::to_owned);
        settings.key_channel =
            Some(KeyChannel::Table(KeyTable { catalog: None, schema, name, secret }));
        settings.dialect =
            Some(lake.map_or_else(|| Dialect::Postgres(Vocabulary::default()), Dialect::Lake));
        let compiled = Policy::compile(&contracts, settings, &|request| Ok(table(request)));
        for found in diagnostics.iter().chain(&compiled.diagnostics) {
            assert!(!found.is_error(), "{}", found.message);
        }
        let access = compiled.policy.access(Principal::new(USER, &["analyst"]));
        let engine = Self { lake, access };
        engine.check_reads();
        engine
    }

    /// If no query could read a table, every input would pass.
    fn check_reads(&self) {
        for (dataset, table, filter) in GRANTED {
            let sql = format!("select * from {dataset}");
            let governed = Script::new(&sql).and_then(|script| {
                script
                    .statements()
                    .map(|statement| self.govern(statement))
                    .collect::<Result<String, _>>()
            });
            let reads =
                governed.as_ref().is_ok_and(|sql| sql.contains(table) && sql.contains(filter));
            assert!(reads, "{sql} gave {governed:?}");
        }
    }

    /// The SQL that the engine would get, which is empty if the proxy answers by itself.
    pub fn govern(&self, statement: Statement<'_>) -> Result<String, SqlError> {
        let (path, types) = (["public".to_owned()], vec![0; statement.parameter_count()]);
        let rewrite = self.access.rewrite(statement, Context::new(&path, &types))?;
        let governed = rewrite.apply(statement, USER);
        assert!(governed.is_some(), "a rewrite does not fit its own statement");
        let Some(governed) = governed.filter(|governed| !governed.needs_no_engine()) else {
            return Ok(String::new());
        };
        let Some((lake, planned)) = self.lake.zip(governed.planned()) else {
            return Ok(governed.sql().unwrap_or_default().to_owned());
        };
        let parameters = vec![Value::Null; planned.parameters().len()];
        let mut execution = Execution::new(USER, Default::default(), [0; 16]);
        execution.parameters = &parameters;
        Ok(planned.translated(lake, &execution)?.0.to_string())
    }
}

fn table(request: &TableRequest) -> Arc<Table> {
    let column = |(name, ty): &(String, Option<Type>)| {
        TableColumn::new(name, ty.clone().unwrap_or(Type::Text))
    };
    Arc::new(Table::new(
        &request.schema,
        &request.name,
        request.columns.iter().map(column).collect(),
    ))
}
