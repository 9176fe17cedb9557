//! PgBouncer in front of one database.

use std::process::{Child, Command};

use super::{Database, Setup, connect, eventually};

pub struct PgBouncer {
    pub url: String,
    process: Child,
}

impl PgBouncer {
    /// It logs in to the database as `role`, whoever its client says it is. `settings` are lines of
    /// its file.
    pub async fn before(database: &Database, setup: &Setup, role: &str, settings: &str) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let Database { name, port: engine, .. } = database;
        setup.write(
            "pgbouncer.ini",
            format!(
                "[databases]\n{name} = host=127.0.0.1 port={engine} user={role} password=secret\n\
                 [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
                 auth_type = any\n{settings}\nserver_tls_sslmode = disable\n"
            ),
        );
        let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
        let process = Command::new("pgbouncer")
            .env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin")
            .args(is_root.then_some("--user=nobody"))
            .arg("--quiet")
            .arg(setup.path("pgbouncer.ini"))
            .spawn()
            .expect("pgbouncer is needed: run scripts/install-clients");
        let pooler = Self { url: format!("postgres://{role}@127.0.0.1:{port}/{name}"), process };
        eventually("PgBouncer listens", async || connect(&pooler.url).await.is_ok()).await;
        pooler
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
