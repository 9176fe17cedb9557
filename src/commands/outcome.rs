//! How a command ends, and how findings are printed.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource};
use pactgate_contract::document::Diagnostic;
use pactgate_proxy::config::{Config, ConfigError};
use pactgate_proxy::policy::{Generation, LoadError, Loader, Report};

pub type Outcome = Result<(), Stop>;

/// Why a command did not succeed, as it is printed.
pub enum Stop {
    /// Something is wrong, and has been printed.
    Wrong,
    /// The mistakes in some files, which have yet to be printed.
    Mistakes(Vec<Diagnostic>),
    /// The command could not run, with the line that says why.
    CannotRun(String),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Stop {
    pub fn cannot_run(reason: impl std::fmt::Display) -> Self {
        Self::CannotRun(reason.to_string())
    }
}

impl From<LoadError> for Stop {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Config(ConfigError::Invalid(diagnostics)) => Self::Mistakes(diagnostics),
            LoadError::Config(ConfigError::Unreadable { path, source }) => {
                Self::CannotRun(format!(
                    "cannot read {}: {source}; name the configuration with --config",
                    path.display()
                ))
            }
            other => Self::cannot_run(other),
        }
    }
}

pub async fn load(config: &Path) -> Result<(Loader, Generation, Report), LoadError> {
    Loader::start(Config::load(config)?, pactgate_embedded::open).await
}

/// As [`load`], where a mistake in any file stops the command.
pub async fn load_sound(config: &Path) -> Result<(Loader, Generation, Report), Stop> {
    sound(load(config).await?)
}

pub fn sound(loaded: (Loader, Generation, Report)) -> Result<(Loader, Generation, Report), Stop> {
    match loaded {
        (.., report) if report.has_errors() => Err(Stop::Mistakes(
            report.diagnostics.into_iter().filter(Diagnostic::is_error).collect(),
        )),
        loaded => Ok(loaded),
    }
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    let mut stderr = std::io::stderr();
    let (text, code) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Stop::Wrong) => (String::new(), 1),
        Err(Stop::Mistakes(diagnostics)) => {
            (diagnostics.iter().map(|found| render(found, stderr.is_terminal())).collect(), 1)
        }
        Err(Stop::CannotRun(reason)) => (format!("pactgate: {reason}\n"), 2),
    };
    let _ = stderr.write_all(text.as_bytes());
    ExitCode::from(code)
}

/// Writes to standard output. A reader that has closed the pipe, as `head` does, is no error.
pub fn print(text: &str) -> Outcome {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Stop::cannot_run(error))
        }
        _ => Ok(()),
    }
}

pub fn render(diagnostic: &Diagnostic, terminal: bool) -> String {
    /// The longest line that is quoted. A file of JSON may be one line of any length.
    const LONGEST_QUOTED_LINE: usize = 400;
    let severity =
        if diagnostic.is_error() { miette::Severity::Error } else { miette::Severity::Warning };
    let message = format!(
        "{}: {}",
        if diagnostic.is_error() { "error" } else { "warning" },
        diagnostic.message
    );
    let text = diagnostic.source.text();
    let start = diagnostic.span.start;
    let marked = text
        .get(start..diagnostic.span.end)
        .and_then(|span| span.lines().next())
        .unwrap_or_default();
    let finding =
        MietteDiagnostic::new(message).with_severity(severity).with_help(&diagnostic.hint);
    let report = miette::Report::new(
        finding.with_label(LabeledSpan::underline(start..start + marked.len())),
    )
    .with_source_code(NamedSource::new(diagnostic.source.name(), text.to_owned()));
    let colour = terminal && std::env::var_os("NO_COLOR").is_none();
    let theme = if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let handler =
        GraphicalReportHandler::new_themed(theme).with_context_lines(1).with_wrap_lines(false);
    let mut rendered = String::new();
    if diagnostic.source_line().len() > LONGEST_QUOTED_LINE
        || handler.render_report(&mut rendered, report.as_ref()).is_err()
    {
        rendered = format!("{diagnostic}\n");
    }
    rendered.replace(|c: char| c.is_control() && c != '\n' && !(colour && c == '\u{1b}'), " ")
        + "\n"
}

/// Prints lines that hold names from files, none of which may act on a terminal.
pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Outcome {
    print(
        &lines
            .into_iter()
            .map(|line| line.replace(char::is_control, " ") + "\n")
            .collect::<String>(),
    )
}

pub fn print_json(report: &impl serde::Serialize) -> Outcome {
    print(&(serde_json::to_string_pretty(report).map_err(Stop::cannot_run)? + "\n"))
}

pub fn config(path: &Path) -> Result<Config, Stop> {
    Ok(Config::load(path).map_err(LoadError::from)?)
}

/// The database that was named, or the only one.
pub fn database<'a>(config: &'a Config, named: Option<&str>) -> Result<&'a str, Stop> {
    let names: Vec<&str> = config.databases.keys().map(String::as_str).collect();
    let found = names.iter().find(|name| named.map_or(names.len() == 1, |named| named == **name));
    found.copied().ok_or_else(|| {
        Stop::cannot_run(format_args!("--database must be one of {}", names.join(", ")))
    })
}

/// Writes a new file, never in the place of another.
pub fn create(path: &Path, bytes: &[u8]) -> Outcome {
    let written = std::fs::File::create_new(path)
        .and_then(|mut file| file.write_all(bytes).and(file.sync_all()));
    written
        .map_err(|error| Stop::cannot_run(format_args!("cannot write {}: {error}", path.display())))
}
