//! A client's SQL, governed for PostgreSQL, Trino and Spark.

#![no_main]

use std::sync::{Arc, LazyLock};

use pactgate_contract::odcs::Contract;
use pactgate_contract::principal::Principal;
use pactgate_contract::table::{Table, TableColumn, TableRequest};
use pactgate_engines::threads::on_server_stack;
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::{Script, Statement};
use pactgate_sql::value::{Type, Value};
use policy_compiler::{
    Access, Context, Dialect, Execution, KeyChannel, KeyTable, Lake, Policy, Settings, Vocabulary,
};

const CONTRACT: &[u8] = include_bytes!("rewriter.odcs.yaml");
const USER: &str = "ana";
const MASK_KEY: &str = "qzmaskkeyqzmaskkeyqzmaskkeyqzmas";

/// Each granted dataset, its table, and a number that only its filter holds.
const GRANTED: [(&str, &str, &str); 4] = [
    ("a", "qzstoreda", "7340981"),
    ("b", "qzstoredb", "7340982"),
    ("v", "qzstoredv", "7340983"),
    ("items", "qzstoreditems", "7340984"),
];

/// The hidden names, and the key: plain, in hexadecimal, and as HMAC's two pads.
static SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let padded =
        |pad: u8| MASK_KEY.bytes().map(|byte| format!("{:02x}", byte ^ pad)).collect::<String>();
    let plain = ["qztenant", "qzungranted", MASK_KEY].map(str::to_owned);
    plain.into_iter().chain([0, 0x36, 0x5c].map(padded)).collect()
});

static ENGINES: LazyLock<[Engine; 3]> =
    LazyLock::new(|| [None, Some(Lake::Trino), Some(Lake::Spark)].map(Engine::new));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(sql) = std::str::from_utf8(bytes) {
        on_server_stack(|| check(sql));
    }
});

fn check(sql: &str) {
    // Without what lies between the parts of a name that the query puts together.
    let input = sql.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let script = match Script::new(sql) {
        Ok(script) => script,
        Err(error) => return check_error(&error, &input),
    };
    for statement in script.statements() {
        if let Err(error) = statement.command() {
            check_error(&error, &input);
        }
        for engine in ENGINES.iter() {
            match engine.govern(statement) {
                Ok(governed) => check_filters(&governed, &input),
                Err(error) => check_error(&error, &input),
            }
        }
    }
}

fn check_error(error: &SqlError, input: &str) {
    let text = format!("{error:?}").to_lowercase();
    for secret in SECRETS.iter().map(String::as_str) {
        assert!(!text.contains(secret) || input.contains(secret), "{secret} is in {error:?}");
    }
}

fn check_filters(governed: &str, input: &str) {
    for (_, table, filter) in GRANTED {
        // A client can put a table's name in a literal or an alias.
        let reads = governed.contains(table) && !input.contains(table);
        assert!(!reads || governed.contains(filter), "{table} has no filter in {governed}");
    }
}

struct Engine {
    /// `None` for PostgreSQL.
    lake: Option<Lake>,
    access: Arc<Access>,
}

impl Engine {
    fn new(lake: Option<Lake>) -> Self {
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
                script.statements().map(|it| self.govern(it)).collect::<Result<String, _>>()
            });
            let reads = governed.as_ref().is_ok_and(|it| it.contains(table) && it.contains(filter));
            assert!(reads, "{sql} gave {governed:?}");
        }
    }

    /// The SQL that the engine would get, which is empty if the proxy answers by itself.
    fn govern(&self, statement: Statement<'_>) -> Result<String, SqlError> {
        let (path, types) = (["public".to_owned()], vec![0; statement.parameter_count()]);
        let rewrite = self.access.rewrite(statement, Context::new(&path, &types))?;
        let governed = rewrite.apply(statement, USER);
        assert!(governed.is_some(), "a rewrite does not fit its own statement");
        let Some(governed) = governed.filter(|it| !it.needs_no_engine()) else {
            return Ok(String::new());
        };
        let Some((lake, planned)) = self.lake.zip(governed.planned()) else {
            return Ok(governed.sql().unwrap_or_default().to_owned());
        };
        let parameters = vec![Value::Null; planned.parameters().len()];
        let mut execution = Execution::new(USER, Default::default(), [0; 16]);
        execution.parameters = &parameters;
        Ok(planned.translated(lake, &execution)?.0)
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
