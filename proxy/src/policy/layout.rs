//! Where a configuration says that the policy files and each database's contracts are.
//!
//! It is read with no regard to the rest of the file, which may need secrets that a pull request's
//! job lacks, or have a database that is withheld for an error.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pactgate_analysis::databases::Contracts;
use pactgate_contract::document::{DocumentLimits, MAX_FILE_BYTES, Node, decode, parse};
use pactgate_contract::odcs::variables;

use super::contracts::read_contract;
use super::files::{self, contract_files};

#[derive(Clone, Default)]
pub struct Layout {
    /// The configuration's file.
    pub path: PathBuf,
    /// Whether that file is there, and cannot be parsed. It then names nothing.
    pub is_broken: bool,
    /// The `state` folder. `None` if no configuration was read.
    pub state: Option<PathBuf>,
    pub policies: Vec<PathBuf>,
    pub databases: BTreeMap<String, DatabaseLayout>,
}

#[derive(Clone)]
pub struct DatabaseLayout {
    pub schema: String,
    pub server: String,
    pub contracts: Vec<PathBuf>,
}

fn text(node: &Node) -> Option<String> {
    node.text().filter(|_| !node.is_blank()).map(variables::resolved)
}

impl Layout {
    /// Reads a configuration. One that is missing names nothing.
    pub fn read(path: &Path) -> Self {
        let bytes = files::read(path, MAX_FILE_BYTES).ok();
        let root = bytes.and_then(|bytes| parse(&decode("", &bytes).ok()?).ok());
        let Some(root) = root else {
            return Self { path: path.to_owned(), is_broken: path.exists(), ..Self::default() };
        };
        let folder = path.parent().unwrap_or(Path::new(""));
        let paths = |section: &Node, key: &str| {
            let listed = section.get(key).map(Node::one_or_many).unwrap_or_default();
            Vec::from_iter(listed.iter().filter_map(text).map(|path| folder.join(path)))
        };
        let mut databases = BTreeMap::new();
        for entry in root.get("databases").map(Node::entries).unwrap_or_default() {
            let word = |key: &str| entry.value.get(key).and_then(text);
            let database = DatabaseLayout {
                schema: word("schema").unwrap_or_else(|| "public".to_owned()),
                server: word("server").unwrap_or_else(|| entry.key.clone()),
                contracts: paths(&entry.value, "contracts"),
            };
            databases.insert(entry.key.clone(), database);
        }
        let state = root.get("state").and_then(text).unwrap_or_else(|| "state".to_owned());
        Self {
            path: path.to_owned(),
            state: root.is_map().then(|| folder.join(state)),
            is_broken: false,
            policies: paths(&root, "policies"),
            databases,
        }
    }

    /// As much of a database's contracts as can be read, less the files and folders in `skipped`.
    pub fn contracts(&self, database: &str, skipped: &[PathBuf]) -> Option<Contracts> {
        let DatabaseLayout { schema, server, contracts } = self.databases.get(database)?;
        let skipped = [skipped, &self.policies, std::slice::from_ref(&self.path)].concat();
        let paths = contract_files(contracts, &skipped).0;
        let read = |path: &PathBuf| read_contract(path, DocumentLimits::default()).ok()?.0;
        Some(Contracts {
            schema: schema.clone(),
            server: server.clone(),
            contracts: paths.iter().filter_map(read).collect(),
            ..Contracts::default()
        })
    }
}
