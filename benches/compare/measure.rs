//! Times queries with pgbench, in rounds that alternate between the contenders.

use std::process::Command;

use crate::rig::program;
use crate::size;

const ROUND_SECONDS: f64 = 0.4;

#[derive(Clone, Copy)]
pub enum Protocol {
    Simple,
    Prepared,
    /// Ten prepared queries are sent before any answer is read, and are timed as one.
    Pipeline,
}

pub struct Workload<'a> {
    pub name: &'a str,
    /// `:id` is a random number up to `ids`.
    pub sql: &'a str,
    pub ids: u32,
    pub protocol: Protocol,
    pub clients: u32,
}

#[derive(Default)]
pub struct Measured {
    /// Queries a second, in each round.
    pub rates: Vec<f64>,
    /// Each query's time, in milliseconds.
    pub times: Vec<f64>,
}

pub fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}

pub fn median(values: &[f64]) -> f64 {
    percentile(values, 50)
}

impl Measured {
    /// The median, over the rounds, of its rate divided by the other's.
    pub fn against(&self, other: &Self) -> f64 {
        let pairs = self.rates.iter().zip(&other.rates);
        median(&pairs.map(|(ours, theirs)| ours / theirs).collect::<Vec<_>>())
    }

    /// p50 and p99.
    pub fn spread(&self) -> String {
        let [p50, p99] = [50, 99].map(|percent| percentile(&self.times, percent));
        let digits = if p50 < 1.0 { 3 } else { 1 };
        format!("{p50:.digits$} / {p99:.digits$}")
    }
}

/// Each contender is a workload, and the URL that it is sent to.
pub fn race<const N: usize>(contenders: [(&Workload<'_>, &str); N]) -> [Measured; N] {
    let mut all = contenders.map(|_| Measured::default());
    // The first rounds only warm up, and find how many transactions fill a round.
    let (unmeasured, measured) = size((2, 7), (0, 1));
    for round in 0..unmeasured + measured {
        for ((workload, url), side) in contenders.iter().zip(&mut all) {
            let rate = side.rates.last().copied().unwrap_or(0.0);
            if round == unmeasured {
                *side = Measured::default();
            }
            let transactions = rate * ROUND_SECONDS / f64::from(workload.clients);
            workload.round(url, (transactions as u32).max(3), side);
        }
    }
    all
}

impl Workload<'_> {
    pub fn race<const N: usize>(&self, urls: [&str; N]) -> [Measured; N] {
        race(urls.map(|url| (self, url)))
    }

    /// pgbench's name for the protocol, and its script.
    fn script(&self) -> (&'static str, String) {
        let query = format!("\\set id random(1, {})\n{};\n", self.ids, self.sql);
        match self.protocol {
            Protocol::Simple => ("simple", query),
            Protocol::Prepared => ("prepared", query),
            Protocol::Pipeline => {
                ("prepared", format!("\\startpipeline\n{}\\endpipeline\n", query.repeat(10)))
            }
        }
    }

    fn round(&self, url: &str, transactions: u32, measured: &mut Measured) {
        let folder = tempfile::tempdir().unwrap();
        let (protocol, script) = self.script();
        std::fs::write(folder.path().join("script"), script).unwrap();
        let output = Command::new(program("pgbench"))
            .args([
                "--no-vacuum",
                "--log",
                "--file=script",
                &format!("--transactions={transactions}"),
            ])
            .args(["--protocol", protocol, "--client", &self.clients.to_string(), url])
            .env("PGSSLMODE", "disable")
            .current_dir(folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}: {output:?}", self.name);
        let report = String::from_utf8(output.stdout).unwrap();
        let rate = report.split("tps = ").nth(1).and_then(|rest| rest.split(' ').next());
        measured.rates.push(rate.unwrap().parse().unwrap());
        for entry in std::fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
            if entry.file_name() != "script" {
                let micros = |line: &str| line.split(' ').nth(2).unwrap().parse::<f64>().unwrap();
                let log = std::fs::read_to_string(entry.path()).unwrap();
                measured.times.extend(log.lines().map(|line| micros(line) / 1000.0));
            }
        }
    }
}
