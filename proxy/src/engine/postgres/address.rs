//! A `postgres://` URL.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::tls::{Security, SslMode};
use crate::config::Secret;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Address {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<Secret>,
    pub database: String,
    pub application_name: String,
    pub connect_timeout: Duration,
    pub security: Security,
}

impl Address {
    /// No error quotes the URL, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url =
            url::Url::parse(text).map_err(|error| format!("`url` is not a valid URL: {error}"))?;
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let mut host = decoded(url.host_str().unwrap_or("localhost").trim_matches(['[', ']']));
        let mut port = url.port().unwrap_or(5432);
        let (mut user, mut password) = (decoded(url.username()), url.password().map(decoded));
        let mut database = decoded(url.path().trim_start_matches('/'));
        let (mut application_name, mut connect_timeout) =
            ("pactgate".to_owned(), DEFAULT_CONNECT_TIMEOUT);
        let (mut mode, mut roots) = (None, None);
        for pair in url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair
                .split_once('=')
                .map_or((pair, String::new()), |(key, value)| (key, decoded(value)));
            let invalid = || format!("`url` has an invalid {key}");
            match key {
                "host" => host = value,
                "port" => port = value.parse().map_err(|_| invalid())?,
                "user" => user = value,
                "password" => password = Some(value),
                "dbname" => database = value,
                "application_name" => application_name = value,
                "connect_timeout" => {
                    connect_timeout = Duration::from_secs(
                        value.parse::<u16>().map_err(|_| invalid())?.max(1).into(),
                    )
                }
                "sslmode" => mode = Some(SslMode::parse(&value)?),
                "sslrootcert" => roots = Some(PathBuf::from(value)),
                _ => {
                    return Err(
                        "`url` has a parameter other than host, port, user, password, dbname, \
                        application_name, connect_timeout, sslmode and sslrootcert"
                            .to_owned(),
                    );
                }
            }
        }
        if user.is_empty() {
            return Err("`url` names no user: write postgres://USER@HOST/DATABASE".to_owned());
        }
        if database.is_empty() {
            database.clone_from(&user);
        }
        let is_local = host.starts_with('/')
            || host.eq_ignore_ascii_case("localhost")
            || host
                .parse::<std::net::IpAddr>()
                .is_ok_and(|address| address.to_canonical().is_loopback());
        // Across a network, whoever answers in the server's place would be given the password.
        let security = Security::new(mode.or((!is_local).then_some(SslMode::VerifyFull)), roots)?;
        Ok(Self {
            host,
            port,
            user,
            password: password.map(Secret::new),
            database,
            application_name,
            connect_timeout,
            security,
        })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PostgreSQL at {}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_verified_unless_it_is_on_this_machine_or_the_url_says_otherwise() {
        for (place, mode) in [
            ("db.example.com/d", SslMode::VerifyFull),
            ("192.0.2.1/d", SslMode::VerifyFull),
            ("localhost/d?host=db.example.com", SslMode::VerifyFull),
            ("localhost.example.com/d", SslMode::VerifyFull),
            ("db.example.com/d?sslmode=require", SslMode::Require),
            ("LOCALHOST/d", SslMode::Prefer),
            ("127.0.0.2/d", SslMode::Prefer),
            ("[::1]/d", SslMode::Prefer),
            ("localhost/d?host=/run/postgresql", SslMode::Prefer),
        ] {
            let address = Address::parse(&format!("postgres://u@{place}")).unwrap();
            assert_eq!(address.security.mode, mode, "{place}");
        }
    }
}
