//! `EXPLAIN`. A real plan would show the policy, and its estimates would count hidden rows.

use pactgate_engines::engine::Failure;
use pactgate_engines::net::wire::{Column, write_row};
use pactgate_sql::value::Type;
use serde_json::json;

use super::Session;
use super::portal::Prepared;
use super::replies::{Replies, text_column};

pub(super) fn plan_column(json: bool) -> Column {
    let mut column = text_column("QUERY PLAN");
    if json {
        column.type_id = Type::Json.oid();
    }
    column
}

impl Session {
    pub(super) async fn explain(
        &mut self,
        prepared: &Prepared,
        json: bool,
        describing: bool,
    ) -> Result<(), Failure> {
        let columns = self.promise(prepared).await?.columns;
        let names: Vec<String> = columns.into_iter().map(|column| column.name).collect();
        let lines = if json {
            let plan = json!({"Node Type": "Governed Query", "Runs On": "engine", "Output": names});
            vec![format!("{:#}", json!([{"Plan": plan}]))]
        } else {
            let output = format!("  Output: {}", names.join(", "));
            vec!["Governed Query (runs on the engine)".to_owned(), output]
        };
        self.sending(|wire| {
            if describing {
                wire.describe(Some(vec![plan_column(json)]));
            }
            for line in &lines {
                write_row(&mut wire.output, std::iter::once(Some(line.as_bytes())));
            }
        })?;
        self.wire.complete("EXPLAIN");
        Ok(())
    }
}
