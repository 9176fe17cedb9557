//! `pactgate drift`

use std::path::Path;

use pactgate_proxy::policy::drift;
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};

/// Compare the served contracts with the engines
///
/// A missing or retyped column, a missing table and a lost snapshot are errors. A column beyond the
/// contract, and another login that can read a governed table, are warnings.
#[derive(clap::Args)]
pub struct Drift {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Drift {
    pub async fn run(self, config: &Path) -> Outcome {
        // A retyped column can break a rule, and its contract is then left out of the generation.
        let (_, generation, mut report) = outcome::load(config).await?;
        report.diagnostics.retain(|diagnostic| diagnostic.is_error());
        let found = drift::find(&generation).await.map_err(Stop::cannot_run)?;
        let broken: Vec<String> = report.diagnostics.iter().map(ToString::to_string).collect();
        let errors = found.iter().filter(|finding| finding.is_error()).count() + broken.len();
        if self.format == Format::Json {
            outcome::print_json(
                &json!({"ok": errors == 0, "findings": found, "broken_contracts": broken}),
            )?;
        } else {
            let summary =
                format!("errors: {errors}, warnings: {}", found.len() + broken.len() - errors);
            let broken = broken.iter().map(|mistake| format!("error: {mistake}"));
            outcome::print_lines(
                found.iter().map(ToString::to_string).chain(broken).chain([summary]),
            )?;
        }
        if errors == 0 { Ok(()) } else { Err(Stop::Wrong) }
    }
}
