//! TLS towards clients and towards PostgreSQL.

use std::process::Command;

use serde_json::json;

use crate::rig::{Database, Setup, certificate, program};

#[tokio::test]
async fn a_client_can_verify_the_server_and_bind_its_login_to_it() {
    let database = Database::with("").await;
    let mut setup = Setup::on_postgres(&database);
    setup.config["tls"] =
        json!({"cert": certificate("localhost.crt"), "key": certificate("localhost.key")});
    let proxy = setup.start().await;
    let psql = |authority: &str| {
        let options = format!(
            "?sslmode=verify-full&channel_binding=require&hostaddr=127.0.0.1&sslrootcert={}",
            certificate(authority)
        );
        let url = proxy.url("ana", "postgres").replace("127.0.0.1", "localhost") + &options;
        Command::new(program("psql")).args(["-XAtc", "select current_user", &url]).output().unwrap()
    };
    assert_eq!(psql("authority.crt").stdout, b"ana\n");
    assert!(!psql("stranger.crt").status.success());
}

#[tokio::test]
async fn the_engines_sslmode_is_honoured() {
    let database = Database::with(
        "create view link as select ssl from pg_stat_ssl where pid = pg_backend_pid()",
    )
    .await;
    let (authority, stranger) = (certificate("authority.crt"), certificate("stranger.crt"));
    for (host, options, encrypted) in [
        ("127.0.0.1", "sslmode=disable".to_owned(), Some("f")),
        ("127.0.0.1", String::new(), Some("t")),
        ("127.0.0.1", "sslmode=require".to_owned(), Some("t")),
        ("127.0.0.1", format!("sslmode=verify-ca&sslrootcert={authority}"), Some("t")),
        ("localhost", format!("sslmode=verify-full&sslrootcert={authority}"), Some("t")),
        ("127.0.0.1", format!("sslmode=verify-full&sslrootcert={authority}"), None),
        ("localhost", format!("sslmode=require&sslrootcert={stranger}"), None),
        ("localhost", "sslmode=verify-full".to_owned(), None),
    ] {
        let mut setup =
            Setup::on_postgres(&database).contract("link", "ssl", "grants: [{roles: [staff]}]");
        setup.config["databases"]["postgres"]["url"] = json!(format!(
            "postgres://postgres@{host}:{}/{}?{options}",
            database.port, database.name
        ));
        match encrypted {
            Some(expected) => {
                let proxy = setup.start().await;
                assert_eq!(
                    crate::rig::ask(&proxy.client("ana", "postgres").await, "table link")
                        .await
                        .rows(),
                    [expected]
                );
            }
            None => assert!(
                String::from_utf8_lossy(&setup.run(&["check"]).stderr).contains("certificate"),
                "{options}"
            ),
        }
    }
}

#[tokio::test]
async fn require_refuses_an_engine_without_tls() {
    let database = Database::with("").await;
    // A proxy with no certificate serves as a server that declines TLS.
    let plain = Setup::on_postgres(&database).start().await;
    let mut setup = Setup::on_postgres(&database);
    setup.config["databases"]["postgres"]["url"] =
        json!(plain.url("ana", "postgres") + "?sslmode=require");
    let output = setup.run(&["check"]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2)
            && said.contains("does not offer TLS")
            && !said.contains("secret"),
        "{said}"
    );
}

#[tokio::test]
async fn the_engine_may_ask_for_scram_or_md5() {
    let database = Database::with("").await;
    for method in ["scram-sha-256", "md5"] {
        let role = format!("{}_{}", database.name, &method[..3]);
        database
            .run(&format!(
                "set password_encryption = '{method}'; create role {role} login password 'p@ss'"
            ))
            .await;
        for (password, status) in [("p%40ss", 0), ("other", 2)] {
            let mut setup = Setup::on_postgres(&database);
            setup.config["databases"]["postgres"]["url"] =
                json!(database.url().replace("postgres@", &format!("{role}:{password}@")));
            assert_eq!(setup.run(&["check"]).status.code(), Some(status), "{method}, {password}");
        }
    }
}
