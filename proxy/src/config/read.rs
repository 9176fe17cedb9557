//! The top-level keys.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use policy_compiler::document::{Field, Fields, Findings, Node};

use super::{Config, Secret, TlsFiles, databases, users};

const KEYS: [&str; 14] = [
    "version",
    "listen",
    "tls",
    "allow_plaintext",
    "state",
    "mask_key",
    "databases",
    "roles",
    "attributes",
    "users",
    "review",
    "http",
    "users_from",
    "oidc",
];
const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const DEFAULT_PORT: u16 = 6543;

/// Reads the whole tree. The result is incomplete if `found` has gained an error.
pub(super) fn config(
    file: &Path,
    root: &Node,
    folder: &Path,
    found: &mut Findings,
) -> Option<Config> {
    if !root.is_map() {
        let message = format!("the file holds {}, not a configuration", root.shape());
        found.error(
            root.span,
            message,
            "a configuration is a mapping with `databases` and `users`",
        );
        return None;
    }
    let name = file.file_name().and_then(|name| name.to_str()).unwrap_or("pactgate.yaml");
    let fields =
        Field { key: name, span: root.span, node: root }.fields_in_any_case(&KEYS, found)?;
    check_version(&fields, found)?;
    unsupported(&fields, &["http", "users_from", "oidc"], found);
    check_review(&fields, found);

    let roles = fields.get("roles").map(|roles| names(roles, found));
    let declared = users::attributes(fields.get("attributes"), found);
    let users = users::read(fields.get("users"), roles.as_deref(), &declared, found);
    if fields.get("users").is_none() {
        found.warning(root.span, "there are no `users`", "add one, or nobody can log in");
    }
    let databases = fields.require("databases", "{shop: {engine: postgres, ...}}", found);
    let state = fields.get("state").and_then(|state| path(state, folder, found));
    let allow_plaintext =
        fields.get("allow_plaintext").and_then(|field| field.flag(found)) == Some(true);
    Some(Config {
        allow_plaintext,
        path: file.to_owned(),
        listen: listen(&fields, allow_plaintext, found)
            .unwrap_or(SocketAddr::new(LOOPBACK, DEFAULT_PORT)),
        tls: fields.get("tls").and_then(|field| tls(field, folder, found)),
        state: state.unwrap_or_else(|| folder.join("state")),
        mask_key: fields.get("mask_key").and_then(|key| secret(key, found)),
        databases: databases.map(|all| databases::read(all, folder, found)).unwrap_or_default(),
        roles,
        attributes: declared.into_iter().filter_map(|(name, ty)| Some((name, ty?))).collect(),
        users,
        warnings: Vec::new(),
    })
}

/// Refuses keys that would promise a protection or a service that is not there.
pub(super) fn unsupported(fields: &Fields<'_>, keys: &[&str], found: &mut Findings) {
    for field in keys.iter().filter_map(|key| fields.get(key)) {
        let message = format!("`{}` is not supported by this version", field.key);
        found.error(field.span, message, "remove it");
    }
}

pub(super) fn path(field: Field<'_>, folder: &Path, found: &mut Findings) -> Option<PathBuf> {
    field.text(found).map(|text| folder.join(text.value))
}

pub(super) fn names(field: Field<'_>, found: &mut Findings) -> Vec<String> {
    field.names(found).into_iter().map(|name| name.value).collect()
}

pub(super) fn secret(field: Field<'_>, found: &mut Findings) -> Option<Secret> {
    field.text(found).map(|text| Secret::new(text.value))
}

/// `None` for another format, whose keys may mean something else.
fn check_version(fields: &Fields<'_>, found: &mut Findings) -> Option<()> {
    let Some(field) = fields.get("version") else { return Some(()) };
    let version = field.text(found)?;
    if matches!(version.value.trim(), "1" | "1.0") {
        return Some(());
    }
    let message = format!("configuration format `{}` is not supported", version.value);
    found.error(version.span, message, "this version of Pactgate reads `version: 1`");
    None
}

fn check_review(fields: &Fields<'_>, found: &mut Findings) {
    let review = fields.get("review").and_then(|f| f.fields_in_any_case(&["required"], found));
    if let Some(required) = review.and_then(|review| review.get("required"))
        && required.flag(found) == Some(true)
    {
        let message = "`review` with `required: true` is not supported by this version";
        found.error(required.span, message, "remove it, and review contracts before they deploy");
    }
}

fn listen(fields: &Fields<'_>, allow_plaintext: bool, found: &mut Findings) -> Option<SocketAddr> {
    let field = fields.get("listen")?;
    let hint = "write an IP address and a port, as in `127.0.0.1:6543` or `\"[::1]:6543\"`";
    let address = field.parsed(found, hint, |text| match text.split_once(':') {
        Some((host, port)) if host.eq_ignore_ascii_case("localhost") => {
            Some(SocketAddr::new(LOOPBACK, port.parse().ok()?))
        }
        _ => text.parse::<SocketAddr>().ok(),
    })?;
    let is_local = address.ip().to_canonical().is_loopback();
    if !is_local && fields.get("tls").is_none() && !allow_plaintext {
        let message = format!("listening on `{address}` without `tls` sends data in the clear");
        let hint = "add `tls: {cert: ..., key: ...}`, or accept that with `allow_plaintext: true`";
        found.error(field.node.span, message, hint);
    }
    Some(address)
}

fn tls(field: Field<'_>, folder: &Path, found: &mut Findings) -> Option<TlsFiles> {
    let fields = field.fields_in_any_case(&["cert", "key", "client_ca"], found)?;
    unsupported(&fields, &["client_ca"], found);
    let cert = fields.require("cert", "tls.crt", found).and_then(|f| path(f, folder, found));
    let key = fields.require("key", "tls.key", found).and_then(|f| path(f, folder, found));
    Some(TlsFiles { cert: cert?, key: key? })
}
