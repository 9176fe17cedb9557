//! The `pactgate` command, and the tools that only a command runs. It is not a stable API.
//!
//! `pactgate verify` takes this path, and the other subcommands one like it:
//!
//! 1. `main` parses the arguments, calls `start_logging`, and has `run` pick the subcommand.
//! 2. `Verify::run` calls `outcome::load_sound`, where `Loader::start` turns the configuration into
//!    a `Generation`. This is where the proxy is handed the embedded engine,
//!    `pactgate_embedded::open`.
//! 3. `verify::verify` serves that generation with `LoopbackProxy::start`. For each dataset and
//!    user, `checks::dataset` has `rows::compare` hold what the proxy shows against what the
//!    independent model makes of the stored rows.
//! 4. `Verify::run` prints the `Report`, and `outcome::exit_code` turns its `Outcome` into the exit
//!    status.
//!
//! `pactgate serve` gives its generation to `Server::bind` instead. The path of a query from there
//! is told in `pactgate_proxy`.
//!
//! Each module imports only from those before it: `contracts`, `tables`, `history`, `verify`,
//! `release`, `commands`.

mod commands;
mod contracts;
mod history;
mod release;
mod tables;
mod verify;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use commands::outcome::{Format, Outcome, Stop};

/// A read-path SQL proxy that enforces data contracts.
///
/// Clients speak the Postgres protocol. Each query sees only the rows, columns and values that the
/// contracts and the company's policy allow its user.
#[derive(Parser)]
#[command(
    name = "pactgate",
    version,
    after_help = "Exit status: 0 for success, 1 when something is wrong, \
                  2 when the command could not run."
)]
struct Cli {
    /// The configuration file
    #[arg(long, global = true, value_name = "FILE", default_value = "pactgate.yaml")]
    config: PathBuf,
    /// The form of the log on standard error [default: PACTGATE_LOG_FORMAT, or text]
    #[arg(long, global = true, value_enum)]
    log_format: Option<Format>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(commands::demo::Demo),
    Serve(commands::serve::Serve),
    Check(commands::check::Check),
    Explain(commands::explain::Explain),
    Snapshots(commands::snapshots::Snapshots),
    HashPassword(commands::hash_password::HashPassword),
    Audit(commands::audit::Audit),
    Verify(commands::verify::Verify),
    Access(commands::access::Access),
    Import(commands::import::Import),
    Merge(commands::merge::Merge),
    Diff(commands::diff::Diff),
    Drift(commands::drift::Drift),
    Release(commands::release::ReleaseCommand),
    Graph(commands::graph::Graph),
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging(
        if matches!(cli.command, Command::Serve(_)) { "info" } else { "warn" },
        cli.log_format,
    );
    let outcome = pactgate_engines::threads::runtime("pactgate")
        .map_err(Stop::cannot_run)
        .and_then(|runtime| {
            // On a worker, whose stack is large enough for any query.
            let outcome = runtime.block_on(runtime.spawn(run(cli)));
            runtime.shutdown_background();
            outcome.map_err(Stop::cannot_run)?
        });
    commands::outcome::exit_code(outcome)
}

async fn run(Cli { config, command, .. }: Cli) -> Outcome {
    match command {
        Command::Demo(demo) => demo.run().await,
        Command::Serve(serve) => serve.run(&config).await,
        Command::Check(check) => check.run(&config).await,
        Command::Explain(explain) => explain.run(&config).await,
        Command::Snapshots(snapshots) => snapshots.run(&config).await,
        Command::Audit(audit) => audit.run(&config).await,
        Command::Verify(verify) => verify.run(&config).await,
        Command::Access(access) => access.run(&config).await,
        Command::Import(import) => import.run(&config).await,
        Command::Merge(merge) => merge.run(&config),
        Command::Diff(diff) => diff.run(&config).await,
        Command::Drift(drift) => drift.run(&config).await,
        Command::Release(release) => release.run(&config).await,
        Command::Graph(graph) => graph.run(&config).await,
        Command::HashPassword(hash) => hash.run(),
    }
}

/// Starts the log, of Pactgate's own events only: those of its libraries print plans and values.
fn start_logging(default: &str, format: Option<Format>) {
    let level =
        std::env::var("PACTGATE_LOG").ok().filter(|level| level.parse::<tracing::Level>().is_ok());
    let level = level.as_deref().unwrap_or(default);
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("off,pactgate={level},pactgate_proxy={level}")))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .log_internal_errors(false)
        .with_target(false);
    let from_environment =
        || std::env::var("PACTGATE_LOG_FORMAT").is_ok_and(|name| name.eq_ignore_ascii_case("json"));
    if format.map_or_else(from_environment, |format| format == Format::Json) {
        log.json().flatten_event(true).init();
    } else {
        log.init();
    }
    // A library's panic message can quote the value that it was working on.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(
            location = panic.location().map(ToString::to_string),
            "internal error: a task panicked"
        );
    }));
}
