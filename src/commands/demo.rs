//! `pactgate demo`

use std::net::SocketAddr;
use std::path::Path;

use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{LoadError, Loader};
use pactgate_proxy::server::Server;

use super::client;
use super::outcome::{self, Outcome, Stop};
use super::serve::Signals;

macro_rules! files {
    ($($path:literal),*) => {
        &[$(($path, include_bytes!(concat!("../../configs/demo/", $path)).as_slice())),*]
    };
}

const FILES: &[(&str, &[u8])] = files!(
    "pactgate.yaml",
    "policies/company.yaml",
    "contracts/balances.odcs.yaml",
    "contracts/customers.odcs.yaml",
    "contracts/orders.odcs.yaml",
    "contracts/partner_regions.odcs.yaml",
    "data/balances/data/00000-0-8f4f416a-928f-44b7-a0a2-78f6bd94000b.parquet",
    "data/balances/data/00000-0-9d1519e2-406c-46d9-93d3-12708486930a.parquet",
    "data/balances/metadata/8f4f416a-928f-44b7-a0a2-78f6bd94000b-m0.avro",
    "data/balances/metadata/9d1519e2-406c-46d9-93d3-12708486930a-m0.avro",
    "data/balances/metadata/snap-1103106640402412897-0-9d1519e2-406c-46d9-93d3-12708486930a.avro",
    "data/balances/metadata/snap-4664274591495316849-0-8f4f416a-928f-44b7-a0a2-78f6bd94000b.avro",
    "data/balances/metadata/v3.metadata.json",
    "data/customers.csv",
    "data/orders.csv",
    "data/partner_regions.csv"
);
const QUERY: &str = "SELECT * FROM customers ORDER BY id";
const PINNED_QUERY: &str = "SELECT * FROM balances ORDER BY id";
const PASSWORD: &str = "demo";
const USERS: [(&str, &str); 3] = [
    ("ana", "an analyst for the EU"),
    ("ben", "a partner, whose regions come from a mapping table"),
    ("cleo", "an auditor from the legal team"),
];

/// Serve a sample shop, and show one query as three users
///
/// It needs no configuration and no database: the shop is a few files on the embedded engine.
#[derive(clap::Args)]
pub struct Demo {
    /// Exit after showing the results
    #[arg(long)]
    once: bool,
}

impl Demo {
    pub async fn run(self) -> Outcome {
        let folder = unpack().map_err(|error| {
            Stop::cannot_run(format_args!("cannot write the sample files: {error}"))
        })?;
        let signals = Signals::listen().map_err(Stop::cannot_run)?;
        let server = bind(&folder.path().join("pactgate.yaml")).await?;
        let address = server.address().map_err(Stop::cannot_run)?;
        let serving = tokio::spawn(signals.serve(server));
        let mut text = format!("One query, three users:\n\n    {QUERY}\n");
        for (user, role) in USERS {
            text += &format!("\n{user} is {role}:\n\n{}", table(&ask(address, user, QUERY).await?));
        }
        let pinned = ask(address, "ana", PINNED_QUERY).await?;
        text += &format!(
            "\nA contract can also pin an Iceberg table. ana sees balances as of the tag q3, \
             without the later commit:\n\n{}",
            table(&pinned)
        );
        let connect = format!("psql postgres://ana:{PASSWORD}@{address}/shop");
        if self.once {
            return outcome::print(&format!(
                "{text}\nWithout --once it keeps serving, and you can connect:\n\n    {connect}\n"
            ));
        }
        outcome::print(&format!(
            "{text}\nConnect as any of them:\n\n    {connect}\n\n\
             Edit the policy or a contract in {} and ask again. Ctrl-C stops.\n",
            folder.path().display()
        ))?;
        serving.await.map_err(Stop::cannot_run)?
    }
}

fn unpack() -> std::io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("pactgate-demo-").tempdir()?;
    for (name, bytes) in FILES {
        let path = folder.path().join(name);
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(path, bytes)?;
    }
    Ok(folder)
}

/// Opens a server on the usual port, or on any if that is taken.
async fn bind(path: &Path) -> Result<Server, Stop> {
    let mut config = Config::load(path).map_err(LoadError::from)?;
    if std::net::TcpListener::bind(config.listen).is_err() {
        config.listen.set_port(0);
    }
    let (loader, generation, _) = Loader::start(config, pactgate_embedded::open).await?;
    Server::bind(loader, generation).await.map_err(Stop::cannot_run)
}

/// The header and the rows, as an ordinary client gets them.
async fn ask(address: SocketAddr, user: &str, query: &str) -> Result<Vec<Vec<String>>, Stop> {
    let mut reader = client::connect(address, user, PASSWORD, "shop").await?;
    let mut lines: Vec<Vec<String>> = Vec::new();
    let mut take = |row: &[Option<String>]| {
        lines.push(row.iter().map(|cell| cell.as_deref().unwrap_or("NULL").to_owned()).collect());
    };
    let columns = reader.query(query, &mut take).await.map_err(client::refused)?;
    lines.insert(0, columns.into_iter().map(|(name, _)| name).collect());
    Ok(lines)
}

fn table(lines: &[Vec<String>]) -> String {
    const WIDEST: usize = 22;
    let width = |column: usize| {
        lines
            .iter()
            .filter_map(|line| line.get(column))
            .map(|cell| cell.chars().count().min(WIDEST))
            .max()
    };
    let cell = |(column, cell): (usize, &String)| {
        let shown = if cell.chars().count() > WIDEST {
            cell.chars().take(WIDEST - 1).chain(['…']).collect()
        } else {
            cell.clone()
        };
        format!("{shown:0$}", width(column).unwrap_or(0))
    };
    let line = |line: &Vec<String>| {
        format!(
            "    {}\n",
            line.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end()
        )
    };
    lines.iter().map(line).collect()
}
