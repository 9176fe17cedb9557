//! One configuration, changed in one place at a time.

use std::path::Path;
use std::time::Duration;

use pactgate_contract::document::{Diagnostic, Source};
use pactgate_engines::options::{CsvOptions, DateOrder, EngineConfig, Secret};
use pactgate_sql::value::Value;

use super::{Config, ConfigError, Jwks, Limits, Waiting};

const LIBRARY: &str = r#"version: 1
listen: localhost:7000
mask_key: hush-key-of-20-bytes
databases:
  desk:
    Engine: Postgres
    url: postgres://reader:hush${PASSWORD}@127.0.0.1/desk
    contracts: [loans, more.yaml]
  files:
    engine: embedded
    path: data
    memory_limit: 1.5 GiB
    csv: {date_order: DMY, decimal: ",", delimiter: "\t"}
    contracts: loans
roles: [clerk]
attributes:
  floor: integer
  branches: text[]
users:
  kim:
    password: hush-kim
    roles: clerk
    attributes: {floor: 2, branches: no}
"#;

fn read(text: &str) -> Result<Config, ConfigError> {
    let env = |name: &str| (name == "PASSWORD").then(|| "a/b".to_owned());
    Config::read(&Source::new("pactgate.yaml", text), Path::new("home"), &env, None)
}

fn reread(text: &str, last: &Config) -> Config {
    let env = |name: &str| (name == "PASSWORD").then(|| "a/b".to_owned());
    Config::read(&Source::new("pactgate.yaml", text), Path::new("home"), &env, Some(last)).unwrap()
}

fn errors(old: &str, new: &str) -> Vec<Diagnostic> {
    assert!(LIBRARY.contains(old), "{old}");
    match read(&LIBRARY.replacen(old, new, 1)) {
        Err(ConfigError::Invalid(found)) => found,
        Ok(config) if config.errors().next().is_some() => config.diagnostics,
        other => panic!("{new}: {other:?}"),
    }
}

#[test]
fn a_sound_configuration_is_read_whole() {
    let config = read(LIBRARY).unwrap();
    assert!(config.diagnostics.is_empty() && !format!("{config:?}").contains("hush"));
    assert_eq!(config.listen.to_string(), "127.0.0.1:7000");
    assert_eq!(config.state, Path::new("home/state"));
    let desk = &config.databases["desk"];
    assert_eq!((desk.schema.as_str(), desk.server.as_str()), ("public", "desk"));
    assert_eq!(desk.contracts, [Path::new("home/loans"), Path::new("home/more.yaml")]);
    let url = Secret::new("postgres://reader:husha%2Fb@127.0.0.1/desk");
    assert_eq!(desk.engine, EngineConfig::Postgres { url, password: None, pool_size: 20 });
    let csv = CsvOptions {
        date_order: Some(DateOrder::Dmy),
        decimal: Some(','),
        delimiter: Some(b'\t'),
        encoding: None,
    };
    let files = EngineConfig::Embedded { path: "home/data".into(), memory_limit: 3 << 29, csv };
    assert_eq!(config.databases["files"].engine, files);
    let attributes = &config.users["kim"].attributes;
    assert_eq!(attributes["floor"], Value::Int(2));
    assert_eq!(attributes["branches"], Value::Array(vec![Value::Text("no".into())]));
}

#[test]
fn what_is_left_out_has_its_default() {
    let config = read(LIBRARY).unwrap();
    assert_eq!(config.limits, Limits::default());
    assert_eq!(config.audit.rotate_size, 256 << 20);
    assert!(!config.audit.replica.is_empty() && config.http.is_none() && config.oidc.is_none());
}

#[test]
fn the_optional_sections_are_read() {
    let more = "    may_act_as: '*'
http: 0.0.0.0:7001
tls: {cert: a, key: b, client_ca: c}
oidc: {issuer: i, audience: a, jwks: 'http://[::1]:1/k', attribute_claims: {floor: level}}
audit: {replica: eu-1, key: k, rotate_size: 1kB, checkpoint_interval: 500ms}
limits: {tokens: 2_000_000, statement_timeout: off, idle_transaction_timeout: 1.5 min}
";
    let config = read(&format!("{LIBRARY}{more}")).unwrap();
    assert_eq!(config.users["kim"].may_act_as, ["*"]);
    assert_eq!(config.http.unwrap().port(), 7001);
    assert_eq!(config.tls.unwrap().client_ca.unwrap(), Path::new("home/c"));
    let oidc = config.oidc.unwrap();
    assert_eq!(oidc.jwks, Jwks::Url("http://[::1]:1/k".into()));
    assert_eq!((&*oidc.name_claim, &*oidc.attribute_claims["floor"]), ("sub", "level"));
    assert_eq!((&*config.audit.replica, config.audit.rotate_size), ("eu-1", 1000));
    assert_eq!(config.audit.checkpoint_interval, Duration::from_millis(500));
    assert_eq!((config.limits.sql.tokens, config.limits.statement_timeout), (2_000_000, None));
    assert_eq!(config.limits.idle_transaction_timeout, Some(Duration::from_secs(90)));
}

#[test]
fn a_dangling_name_only_warns() {
    let config = read(&LIBRARY.replace("roles: clerk", "may_act_as: kin")).unwrap();
    let [warning] = config.diagnostics.as_slice() else { panic!("{config:?}") };
    assert!(
        !warning.is_error() && warning.hint.contains("`kim`") && config.users.contains_key("kim")
    );
}

#[test]
fn an_error_in_a_user_or_a_database_withholds_only_that_one() {
    let two = format!("{LIBRARY}  lee: {{password: x}}\n");
    for (old, new, users, databases) in [
        ("roles: clerk", "roles: Clerk", "lee", "desk files"),
        ("hush-kim", "${UNSET}", "lee", "desk files"),
        ("  lee:", "  kim: {}\n  lee:", "lee", "desk files"),
        ("Postgres", "postgress", "kim lee", "files"),
        ("${PASSWORD}", "${UNSET}", "kim lee", "files"),
        ("  files:", "  desk: {}\n  files:", "kim lee", "files"),
    ] {
        let config = read(&two.replacen(old, new, 1)).unwrap();
        assert_eq!(config.errors().count(), 1, "{new}");
        assert_eq!(Vec::from_iter(config.users.into_keys()).join(" "), users, "{new}");
        assert_eq!(Vec::from_iter(config.databases.into_keys()).join(" "), databases, "{new}");
    }
}

#[test]
fn a_key_with_an_error_keeps_its_last_value_while_a_user_is_removed() {
    let text = format!("{LIBRARY}  lee: {{}}\nlimits: {{portals: 7}}\nallow_plaintext: true\n");
    let last = read(&text).unwrap();
    for (old, new) in [
        ("portals: 7", "portals: seven"),
        ("limits:", "limtis:"),
        ("allow_plaintext: true", "allow_plaintext: maybe"),
        ("hush-key-of-20-bytes", "short"),
        ("[clerk]", "{clerk: 1}"),
        ("floor: integer", "floor: intger"),
    ] {
        let source =
            Source::new("pactgate.yaml", text.replacen(old, new, 1).replace("  lee: {}\n", ""));
        let config =
            Config::read(&source, Path::new("home"), &|_| Some("a/b".to_owned()), Some(&last))
                .unwrap();
        assert_eq!(config.errors().count(), 1, "{new}");
        let mut expected = Config { diagnostics: config.diagnostics.clone(), ..last.clone() };
        expected.users.remove("lee");
        assert_eq!(config, expected, "{new}");
    }
}

#[test]
fn a_slip_in_policies_or_revoked_withholds_every_database() {
    let last = read(LIBRARY).unwrap();
    for slip in [
        "policy: company.yaml",
        "policies:",
        "policies: {file: company.yaml}",
        "policies: a\npolicies: b",
        "revoke: [kim]",
        "revoked_users: [kim]",
        "revoked: kim, lee",
        "revoked: kim;lee",
        "revoked: [lee kim]",
        "revoked:\n  - lee, kim",
        "revoked:\n  - lee\n    kim",
        "revoked: [{kim: true}]",
        "revoked: ${UNSET}",
        "  revoked: [kim]",
        "limits:\n  portals: 7\n  policies: company.yaml",
    ] {
        let text = format!("{LIBRARY}{slip}\n");
        assert!(read(&text).is_err(), "{slip}");
        let config = reread(&text, &last);
        assert!(config.databases.is_empty() && config.withheld.databases.len() == 2, "{slip}");
    }
    for harmless in ["revoked:", "revoked: []", "    revoked: true", "  policies: {}", "limtis: {}"]
    {
        let config = reread(&format!("{LIBRARY}{harmless}\n"), &last);
        assert_eq!(config.databases.len(), 2, "{harmless}");
    }
}

#[test]
fn a_revoked_name_with_a_space_is_quoted_or_a_users_and_a_near_one_is_warned_of() {
    let config = read(&format!("{LIBRARY}  al b: {{}}\nrevoked: [al b, 'c d', kin]\n")).unwrap();
    assert!(config.is_revoked("al b") && config.is_revoked("c d"));
    let is_warned = |found: &Diagnostic| !found.is_error() && found.hint == "did you mean `kim`?";
    assert!(config.diagnostics.iter().any(is_warned), "{:?}", config.diagnostics);
}

#[test]
fn what_opens_data_waits_for_a_whole_file_and_what_closes_it_does_not() {
    let version = |purposes: &str, revoked: &str, policies: &str| {
        let users = format!("    purposes: {purposes}\n  lee: {{}}\n  max: {{}}\n");
        let keys = format!("purposes: {purposes}\nrevoked: {revoked}\npolicies: {policies}\n");
        format!("{LIBRARY}{users}{keys}")
    };
    let in_force = read(&version("[a, b]", "Lee", "old")).unwrap();
    let written = reread(&(version("[b, c]", "[max]", "[new]") + "limtis: {}\n"), &in_force);
    assert!(written.users.contains_key("lee") && !written.users.contains_key("max"));
    let held = written.held_back(&in_force, Waiting { configuration: true, directory: true });
    assert!(held.is_revoked(" LEE ") && held.is_revoked("max"));
    assert_eq!(Vec::from_iter(held.users.keys()), ["kim"]);
    assert_eq!(held.purposes, ["b"]);
    assert_eq!(held.users["kim"].purposes, ["b"]);
    assert_eq!(held.policies, [Path::new("home/old"), Path::new("home/new")]);
}

#[test]
fn a_users_file_gives_purposes_unless_that_is_an_attribute() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("users.csv");
    std::fs::write(&file, "name,Purposes\nlee,a; b\nmax,c\n").unwrap();
    let plain = format!("{LIBRARY}users_from: {}\n", file.display());
    assert!(read(&plain).unwrap().users["max"].purposes.is_empty());

    let declared = format!("{plain}purposes: [a, b]\n");
    let config = read(&declared).unwrap();
    assert_eq!(config.users["lee"].purposes, ["a", "b"]);
    assert!(config.withheld.users.contains("max"));

    let shadowed = declared.replace("floor: integer", "floor: integer\n  purposes: text");
    let config = read(&shadowed).unwrap();
    let lee = &config.users["lee"];
    assert!(lee.purposes.is_empty());
    assert_eq!(lee.attributes["purposes"], Value::Text("a; b".into()));
}

#[test]
fn tokens_can_stand_in_for_all_users() {
    let (start, _) = LIBRARY.split_once("users:").unwrap();
    let config = read(&format!("{start}oidc: {{issuer: i, audience: a, jwks: k}}")).unwrap();
    assert!(config.diagnostics.is_empty());
}

#[test]
fn plaintext_beyond_loopback_can_be_accepted() {
    read(&LIBRARY.replace("localhost:7000", "0.0.0.0:7000\nallow_plaintext: true")).unwrap();
}

#[test]
fn each_mistake_is_one_located_error() {
    let version = "version: 1";
    let plain_http = "oidc: {issuer: i, audience: a, jwks: 'http://id.example/k'}";
    let misspelled_claim = "oidc: {issuer: i, audience: a, jwks: k, attribute_claims: {flor: f}}";
    #[rustfmt::skip]
    let cases = [
        (version, "version: 2", 1, "`2`", "version: 1"),
        (version, "http: 0.0.0.0:7001", 1, "`tls`", "allow_plaintext"),
        (version, "http: 127.0.0.1:7000", 1, "`listen`", "port"),
        (version, "oidc: {issuer: i, jwks: k}", 1, "`audience`", "add"),
        (version, plain_http, 1, "`jwks`", "https"),
        (version, misspelled_claim, 1, "`flor`", "`floor`"),
        (version, "audit: {replica: ../a}", 1, "`../a`", "letters"),
        (version, "audit: {rotate_size: 999}", 1, "`999`", "1kB"),
        (version, "limits: {nesting: 501}", 1, "`501`", "500"),
        (version, "limits: {portal: 5}", 1, "`portal`", "`portals`"),
        (version, "limits: {login_timeout: off}", 1, "`off`", "unit"),
        (version, "limits: {statement_timeout: 30}", 1, "`30`", "`off`"),
        (version, "limits: {message_size: 0}", 1, "`0`", "size"),
        (version, "users_from: absent.csv", 1, "absent.csv", "relative"),
        (version, "users_from: users.xlsx", 1, "format", "`.csv`"),
        (version, "review: {required: true}", 1, "`owners`", "add"),
        (version, "tls: {cert: a}", 1, "`key`", "add"),
        (version, "tls: {cert: ${CERT}, key: b}", 1, "YAML", "needs quotes"),
        (version, "LISTEN: localhost:1", 2, "duplicate", "keep one"),
        ("listen", "lisen", 2, "`lisen`", "`listen`"),
        ("localhost", "0.0.0.0", 2, "`tls`", "allow_plaintext"),
        ("7000", "${PORT}", 2, "`PORT`", "set it"),
        ("hush-key-of-20-bytes", "''", 3, "no value", "give"),
        ("Postgres", "postgresql", 6, "`postgresql`", "`postgres`"),
        ("1.5 GiB", "512", 12, "`512`", "unit"),
        ("path: data", "path: !env DATA", 11, "`!env`", "quotes"),
        ("integer", "intger", 17, "`intger`", "`integer`"),
        ("text[]", "text[]\n  name: text", 19, "reserved", "rename"),
        ("hush-kim", "SCRAM-SHA-256$4096:aGk=", 21, "verifier", "hash-password"),
        ("roles: clerk", "roles: clerc", 22, "`clerc`", "`clerk`"),
        ("roles: clerk", "purposes: fraud", 22, "`fraud`", "top level"),
        (version, "policy: company.yaml", 1, "`policy`", "did you mean `policies`"),
        (version, "revoked: kim lee", 1, "one name", "list"),
        ("hush-key-of-20-bytes", "hush-15-bytes..", 3, "16 bytes", "openssl"),
        (version, "review: {keys: {}}", 1, "`owners`", "add"),
        (version, "oidc: {issuer: 'http://id.example', audience: a}", 1, "discovered", "`jwks`"),
        ("floor: 2", "flor: 2", 23, "`flor`", "`floor`"),
        ("floor: 2", "floor: two", 23, "`two`", "integer"),
    ];
    for (old, new, line, message, hint) in cases {
        let found = errors(old, new);
        let [error] = found.as_slice() else { panic!("{new}: {found:?}") };
        assert_eq!(error.line(), line, "{error}");
        assert!(error.message.contains(message) && error.hint.contains(hint), "{error}");
    }
}

#[test]
fn diagnostics_hold_no_secret() {
    for (old, new) in [
        ("password:", "pasword:"),
        ("password: ", "password:"),
        ("hush-kim", "!hush-kim"),
        ("hush-kim", "\"hush-kim"),
        ("hush-kim", "hush: hush"),
        ("hush-kim", "a${hush}"),
        ("users:", "users:\n  lee: {password: hush,hush}"),
        ("users:", "users:\n  lee: hush"),
        ("postgres://", ""),
    ] {
        let found = format!("{:?}", errors(old, new));
        assert!(!found.contains("hush"), "{found}");
    }
}
