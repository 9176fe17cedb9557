//! Times one query at a time, with Pactgate and its rivals taking turns, and compares the answers.

use std::time::{Duration, Instant};

use tokio_postgres::Client;

use crate::measure::median;
use crate::rig::Reply;
use crate::size;

/// A quick query runs again until this much time has passed.
const ENOUGH: Duration = Duration::from_secs(2);

pub struct Run {
    pub milliseconds: f64,
    /// Cells are joined by `|`.
    pub rows: Vec<String>,
}

/// Runs a query until its last row has arrived. Rows that have no order of their own are sorted.
pub async fn run(client: &Client, sql: &str) -> Result<Run, String> {
    let started = Instant::now();
    let messages = client.simple_query(sql).await;
    let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
    match Reply::of(messages) {
        Reply::Error(state, text) => Err(format!("{state} {text}")),
        reply => Ok(Run { milliseconds, rows: reply.settled(sql).rows() }),
    }
}

/// Engines keep different numbers of decimals in a quotient: DataFusion's averages have six.
fn is_same_cell(ours: &str, theirs: &str) -> bool {
    match (ours.parse::<f64>(), theirs.parse::<f64>()) {
        _ if ours == theirs => true,
        (Ok(ours), Ok(theirs)) => (ours - theirs).abs() <= 2e-6 + 1e-13 * ours.abs(),
        _ => false,
    }
}

fn difference(ours: &[String], theirs: &[String]) -> Option<String> {
    if ours.len() != theirs.len() {
        return Some(format!("{} rows against {}", ours.len(), theirs.len()));
    }
    let is_same = |ours: &str, theirs: &str| {
        ours.split('|').count() == theirs.split('|').count()
            && ours.split('|').zip(theirs.split('|')).all(|(own, other)| is_same_cell(own, other))
    };
    let mut pairs = ours.iter().zip(theirs);
    let (ours, theirs) = pairs.find(|(ours, theirs)| ours != theirs && !is_same(ours, theirs))?;
    Some(format!("{ours} against {theirs}"))
}

/// A Markdown table of Pactgate's times beside those of `N` rivals, printed as it is measured.
pub struct Table<const N: usize> {
    rivals: [&'static str; N],
    /// Each query's name, and Pactgate's time divided by each rival's.
    ratios: Vec<(String, [f64; N])>,
    /// Errors and wrong answers. They wait for [`Self::check`], so that the rest is still measured.
    faults: Vec<String>,
}

impl<const N: usize> Table<N> {
    pub fn start(subject: &str, rivals: [&'static str; N]) -> Self {
        let times = rivals.map(|rival| format!("{rival}, ms")).join(" | ");
        let ratios = rivals.map(|rival| format!("Time ÷ {rival}")).join(" | ");
        println!("\n| {subject} | Pactgate, ms | {times} | {ratios} |");
        println!("|{}", "---|".repeat(2 + 2 * N));
        Self { rivals, ratios: Vec::new(), faults: Vec::new() }
    }

    /// Adds a row of medians. `round` runs the query once on Pactgate, and once on each rival.
    pub async fn add(
        &mut self,
        name: &str,
        round: impl AsyncFnMut() -> Result<(Run, [Run; N]), String>,
    ) {
        match self.medians(round).await {
            Ok((ours, theirs)) => {
                let ratios = theirs.map(|theirs| ours / theirs);
                let digits = if ours < 10.0 { 3 } else { 1 };
                let theirs = theirs.map(|time| format!("{time:.digits$}")).join(" | ");
                let cells = ratios.map(rounded).join(" | ");
                println!("| {name} | {ours:.digits$} | {theirs} | {cells} |");
                self.ratios.push((name.to_owned(), ratios));
            }
            Err(fault) => {
                println!("| {name} | Failed |{}", " |".repeat(2 * N));
                self.faults.push(format!("{name}: {fault}"));
            }
        }
    }

    async fn medians(
        &self,
        mut round: impl AsyncFnMut() -> Result<(Run, [Run; N]), String>,
    ) -> Result<(f64, [f64; N]), String> {
        let (mut own_times, mut rival_times) = (Vec::new(), self.rivals.map(|_| Vec::new()));
        let (started, (least, most)) = (Instant::now(), size((3, 501), (1, 1)));
        while own_times.len() < least || (own_times.len() < most && started.elapsed() < ENOUGH) {
            let (ours, theirs) = round().await?;
            own_times.push(ours.milliseconds);
            for (index, theirs) in theirs.into_iter().enumerate() {
                if let Some(found) = difference(&ours.rows, &theirs.rows) {
                    return Err(format!("{found} from {}", self.rivals[index]));
                }
                rival_times[index].push(theirs.milliseconds);
            }
        }
        Ok((median(&own_times), rival_times.map(|times| median(&times))))
    }

    /// Ends the table with the geometric mean and the worst of the ratios, unless some are missing.
    pub fn print_means(&self) {
        if self.ratios.is_empty() || !self.faults.is_empty() {
            return;
        }
        let (mut means, mut worsts) = (Vec::new(), Vec::new());
        for rival in 0..N {
            let column = self.ratios.iter().map(|(name, ratios)| (name, ratios[rival]));
            let logarithms: f64 = column.clone().map(|(_, ratio)| ratio.ln()).sum();
            means.push(rounded((logarithms / self.ratios.len() as f64).exp()));
            let (name, worst) = column.max_by(|one, other| one.1.total_cmp(&other.1)).unwrap();
            worsts.push(format!("{} ({name})", rounded(worst)));
        }
        let blanks = " |".repeat(1 + N);
        println!("| **Geometric mean** |{blanks} {} |", means.join(" | "));
        println!("| **Worst** |{blanks} {} |", worsts.join(" | "));
    }

    pub fn check(self) {
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n"));
    }
}

impl Table<1> {
    /// Adds a row for a query that Pactgate and PostgreSQL are both sent.
    pub async fn race(&mut self, name: &str, sql: &str, governed: &Client, native: &Client) {
        limit_time(governed).await;
        let round = async || Ok((run(governed, sql).await?, [run(native, sql).await?]));
        self.add(name, round).await;
    }
}

/// Keeps one bad plan from holding up a measurement. The tests' run has no limit.
pub async fn limit_time(client: &Client) {
    let limit = size("20s", "0");
    client.batch_execute(&format!("set statement_timeout = '{limit}'")).await.unwrap();
}

fn rounded(ratio: f64) -> String {
    let digits = if ratio < 0.1 { 3 } else { 2 };
    format!("{ratio:.digits$}")
}
