//! Client certificates.

use std::process::Command;

use serde_json::json;

use super::{openssl, teams};
use crate::rig::{Proxy, Setup, certificate, program};

/// Makes `name.crt` and `name.key`. Without an authority, it is one.
fn issue(setup: &Setup, name: &str, subject: &str, authority: Option<&str>) {
    let signer = authority.map_or(String::new(), |authority| {
        format!(" -CA {authority}.crt -CAkey {authority}.key -addext basicConstraints=CA:FALSE")
    });
    let new = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    openssl(setup, &format!("{new} -subj {subject} -keyout {name}.key -out {name}.crt{signer}"));
}

fn admitted(proxy: &Proxy, user: &str, name: &str, password: &str) -> bool {
    let options = format!(
        "host=127.0.0.1 port={} dbname=postgres user={user} password={password} \
         sslmode=require sslcert={name}.crt sslkey={name}.key",
        proxy.port
    );
    let mut psql = Command::new(program("psql"));
    psql.args(["-wXAtc", "select current_user", &options]).current_dir(proxy.setup.path(""));
    psql.output().unwrap().stdout == format!("{user}\n").as_bytes()
}

#[tokio::test]
async fn a_certificate_logs_in_the_one_user_that_it_names() {
    let (_database, mut setup) = teams().await;
    issue(&setup, "ca", "/CN=first", None);
    issue(&setup, "next", "/CN=second", None);
    issue(&setup, "job", "/O=shop/CN=job", Some("ca"));
    issue(&setup, "twice", "/CN=job/CN=ana", Some("ca"));
    issue(&setup, "nobody", "/CN=nobody", Some("ca"));
    issue(&setup, "foreign", "/CN=job", Some("next"));
    setup.config["users"]["job"] = json!({"roles": ["staff"]});
    setup.config["tls"] = json!({
        "cert": certificate("localhost.crt"), "key": certificate("localhost.key"), "client_ca": "ca.crt",
    });
    let proxy = setup.start().await;
    for (user, name, password, expected) in [
        ("job", "job", "wrong", true),
        ("ana", "job", "wrong", false),
        ("ana", "job", "secret", true),
        ("ana", "absent", "secret", true),
        ("job", "absent", "wrong", false),
        ("job", "twice", "wrong", false),
        ("ana", "twice", "wrong", false),
        ("nobody", "nobody", "wrong", false),
        ("job", "foreign", "wrong", false),
    ] {
        assert_eq!(admitted(&proxy, user, name, password), expected, "{user} with {name}");
    }
    let next = std::fs::read(proxy.setup.path("next.crt")).unwrap();
    proxy.reloaded(|setup| setup.write("ca.crt", next)).await;
    assert!(admitted(&proxy, "job", "foreign", "wrong"));
    assert!(!admitted(&proxy, "job", "job", "wrong"));
}
