use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_postgres::Client;

use super::{Database, connect, eventually};

pub const KEY: &str = "a-key-that-no-client-may-ever-see";

/// The key as it is, and in hexadecimal: plain, and as each of HMAC's two blocks.
pub fn key_forms() -> Vec<String> {
    let mixed = |filler: u8| hex::encode(Vec::from_iter(KEY.bytes().map(|byte| byte ^ filler)));
    [0, 0x36, 0x5c].map(mixed).into_iter().chain([KEY.to_owned()]).collect()
}

/// The names of the two databases that [`Setup::on_both`] serves.
pub const BOTH: [&str; 2] = ["postgres", "embedded"];

/// A contract for one table. `columns` and `block` are YAML in flow style.
pub fn dataset(name: &str, columns: &str, block: &str) -> String {
    let property = |column: &str| {
        if column.contains(':') { format!("{{{column}}}") } else { format!("{{name: {column}}}") }
    };
    let properties: Vec<String> =
        columns.split(';').map(|column| property(column.trim())).collect();
    let mut text = format!(
        "apiVersion: v3.1.0\nkind: DataContract\nid: {name}\nversion: 1.0.0\nstatus: active\n\
         schema:\n- name: {name}\n  properties: [{}]\n",
        properties.join(", ")
    );
    if !block.is_empty() {
        text += &format!(
            "  customProperties:\n  - property: pactgate\n    value: {{{}}}\n",
            block.replace('\n', "\n      ")
        );
    }
    text
}

/// A folder with a configuration and contracts.
pub struct Setup {
    pub folder: TempDir,
    pub config: Value,
}

impl Setup {
    pub fn on_postgres(database: &Database) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("contracts")).unwrap();
        let config = json!({
            "listen": "127.0.0.1:0",
            "mask_key": KEY,
            "databases": {"postgres": {"engine": "postgres", "url": database.url(), "contracts": "contracts"}},
            "attributes": {"team": "text", "teams": "text[]", "level": "integer"},
            "users": {"ana": {"password": "secret", "roles": ["staff"], "attributes": {"team": "red"}}},
        });
        Self { folder, config }
    }

    /// The same tables and contracts on PostgreSQL and on the embedded engine.
    pub async fn on_both(database: &Database) -> Self {
        let mut setup = Self::on_postgres(database);
        std::fs::create_dir(setup.path("data")).unwrap();
        database.export(&setup.path("data")).await;
        setup.config["databases"]["embedded"] =
            json!({"engine": "embedded", "path": "data", "contracts": "contracts"});
        setup
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces a file in one step.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(".new"), content).unwrap();
        std::fs::rename(self.path(".new"), self.path(name)).unwrap();
    }

    pub fn contract(self, name: &str, columns: &str, block: &str) -> Self {
        self.write(&format!("contracts/{name}.yaml"), dataset(name, columns, block));
        self
    }

    pub fn user(mut self, name: &str, roles: &[&str], attributes: Value) -> Self {
        self.config["users"][name] =
            json!({"password": "secret", "roles": roles, "attributes": attributes});
        self
    }

    /// Turns the result cache off, so that every query reaches its engine.
    pub fn uncached(mut self) -> Self {
        self.config["limits"]["result_cache"] = json!(0);
        self
    }

    pub fn save(&self) {
        self.write("pactgate.yaml", format!("{:#}", self.config));
    }

    fn within(&self, mut command: Command) -> Command {
        self.save();
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.within(Command::new(env!("CARGO_BIN_EXE_pactgate"))).args(arguments).output().unwrap()
    }

    /// The exit status, and the report.
    pub fn report(&self, arguments: &[&str]) -> (i32, Value) {
        let output = self.run(&[arguments, &["--format", "json"]].concat());
        let report =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        (output.status.code().unwrap(), report)
    }

    pub async fn start(self) -> Proxy {
        self.start_by(Command::new(env!("CARGO_BIN_EXE_pactgate"))).await
    }

    /// `command` must end in the binary, and become it.
    pub async fn start_by(self, command: Command) -> Proxy {
        let log = std::fs::File::create(self.path("log")).unwrap();
        let process = self
            .within(command)
            .arg("serve")
            .env("PACTGATE_LOG", "debug")
            .stderr(log)
            .spawn()
            .unwrap();
        let mut proxy = Proxy { setup: self, process, port: 0 };
        eventually("listening", async || {
            proxy.log().contains("listening on") || proxy.process.try_wait().unwrap().is_some()
        })
        .await;
        let log = proxy.log();
        let port = log
            .split("listening on 127.0.0.1:")
            .nth(1)
            .and_then(|rest| rest.lines().next()?.parse().ok());
        proxy.port = port.unwrap_or_else(|| panic!("{log}"));
        proxy
    }
}

pub struct Proxy {
    pub setup: Setup,
    pub process: Child,
    pub port: u16,
}

impl Proxy {
    pub fn url(&self, user: &str, database: &str) -> String {
        format!("postgres://{user}:secret@127.0.0.1:{}/{database}", self.port)
    }

    pub async fn client(&self, user: &str, database: &str) -> Client {
        connect(&self.url(user, database)).await.unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.setup.path("log")).unwrap()
    }

    /// Makes a change, and waits until it has been loaded.
    pub async fn reloaded(&self, change: impl FnOnce(&Setup)) {
        let reloads = || self.log().matches("policy reloaded").count();
        let before = reloads();
        change(&self.setup);
        eventually("a reload", async || reloads() > before).await;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if !std::thread::panicking() {
            let log = self.log();
            assert!(
                !log.contains("panicked") && !log.contains(KEY) && !log.contains("secret"),
                "{log}"
            );
        }
    }
}
