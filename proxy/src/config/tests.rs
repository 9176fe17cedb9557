//! One configuration, changed in one place at a time.

use std::path::Path;

use policy_compiler::document::{Diagnostic, Source};
use policy_compiler::value::Value;

use super::{Config, ConfigError, CsvOptions, DateOrder, EngineConfig, Secret};

const LIBRARY: &str = r#"version: 1
listen: localhost:7000
mask_key: hush-key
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
    Config::read(&Source::new("pactgate.yaml", text), Path::new("home"), &env)
}

fn errors(old: &str, new: &str) -> Vec<Diagnostic> {
    assert!(LIBRARY.contains(old), "{old}");
    match read(&LIBRARY.replacen(old, new, 1)) {
        Err(ConfigError::Invalid(found)) => found,
        other => panic!("{new}: {other:?}"),
    }
}

#[test]
fn a_sound_configuration_is_read_whole() {
    let config = read(LIBRARY).unwrap();
    assert!(config.warnings.is_empty() && !format!("{config:?}").contains("hush"));
    assert_eq!(config.listen.to_string(), "127.0.0.1:7000");
    assert_eq!(config.state, Path::new("home/state"));
    let desk = &config.databases["desk"];
    assert_eq!((desk.schema.as_str(), desk.server.as_str()), ("public", "desk"));
    assert_eq!(desk.contracts, [Path::new("home/loans"), Path::new("home/more.yaml")]);
    let url = Secret::new("postgres://reader:husha%2Fb@127.0.0.1/desk");
    assert_eq!(desk.engine, EngineConfig::Postgres { url, pool_size: 20 });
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
fn plaintext_beyond_loopback_can_be_accepted() {
    read(&LIBRARY.replace("localhost:7000", "0.0.0.0:7000\nallow_plaintext: true")).unwrap();
}

#[test]
fn each_mistake_is_one_located_error() {
    let (version, not_yet) = ("version: 1", "not supported by this version");
    #[rustfmt::skip]
    let cases = [
        (version, "version: 2", 1, "`2`", "version: 1"),
        (version, "http: 127.0.0.1:7001", 1, not_yet, "remove"),
        (version, "review: {required: true}", 1, not_yet, "remove"),
        (version, "tls: {cert: a, key: b, client_ca: c}", 1, not_yet, "remove"),
        (version, "tls: {cert: a}", 1, "`key`", "add"),
        (version, "tls: {cert: ${CERT}, key: b}", 1, "YAML", "needs quotes"),
        (version, "LISTEN: localhost:1", 2, "duplicate", "keep one"),
        ("listen", "lisen", 2, "`lisen`", "`listen`"),
        ("localhost", "0.0.0.0", 2, "`tls`", "allow_plaintext"),
        ("7000", "${PORT}", 2, "`PORT`", "set it"),
        ("hush-key", "''", 3, "no value", "give"),
        ("Postgres", "postgresql", 6, "`postgresql`", "`postgres`"),
        ("1.5 GiB", "512", 12, "`512`", "unit"),
        ("path: data", "path: !env DATA", 11, "`!env`", "quotes"),
        ("integer", "intger", 17, "`intger`", "`integer`"),
        ("text[]", "text[]\n  name: text", 19, "reserved", "rename"),
        ("hush-kim", "SCRAM-SHA-256$4096:aGk=", 21, "verifier", "hash-password"),
        ("roles: clerk", "roles: clerc", 22, "`clerc`", "`clerk`"),
        ("roles: clerk", "may_act_as: '*'", 22, not_yet, "remove"),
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
