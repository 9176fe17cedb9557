//! A `postgres://` URL, as libpq reads it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::tls::{Files, Security, SslMode};
use crate::EngineError;
use crate::options::{Credential, Secret};

const DEFAULT_PORT: u16 = 5432;

/// Parameters that are accepted and ignored, each with the values that ask for nothing new.
const SETTLED: [(&str, &[&str]); 7] = [
    ("client_encoding", &["UTF8", "UTF-8", "auto"]),
    ("gssencmode", &["disable", "prefer"]),
    ("pgbouncer", &["true", "false"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", &["allow"]),
    ("sslcompression", &["0", "1"]),
    ("sslsni", &["1"]),
];

pub(super) struct Address {
    /// The servers, which are tried in turn.
    pub servers: Vec<Server>,
    pub shuffles: bool,
    /// Each kind of server that will do, the best first.
    pub targets: &'static [Target],
    pub user: String,
    pub password: Option<Credential>,
    pub database: String,
    pub application_name: String,
    pub options: Option<String>,
    pub connect_timeout: Duration,
    pub keepalive: Option<Keepalive>,
    /// How long sent bytes may go unacknowledged.
    pub user_timeout: Duration,
    pub binding: Binding,
    pub security: Security,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Server {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    /// The address to dial in the place of `host`, which the certificate must still name.
    pub hostaddr: Option<String>,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    Any,
    ReadOnly(bool),
    Standby(bool),
}

/// Whether SCRAM is bound to the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Binding {
    Disable,
    Prefer,
    Require,
}

pub(super) struct Keepalive {
    pub idle: Duration,
    pub interval: Duration,
    pub count: u32,
}

/// A URL's parts and parameters, which are taken out as they are read.
struct Parameters(BTreeMap<String, String>);

fn decoded(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

impl Parameters {
    fn of(url: &str) -> Result<Self, EngineError> {
        let (_, rest) = url
            .split_once("://")
            .ok_or_else(|| EngineError::options("`url` does not start with postgres://"))?;
        let authority = rest.split('/').next().unwrap_or_default();
        let (login, rest) = authority.rfind('@').map_or(("", rest), |at| rest.split_at(at));
        let rest = rest.strip_prefix('@').unwrap_or(rest);
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = location.split_once('/').unwrap_or((location, ""));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, ports): (Vec<&str>, Vec<&str>) = servers
            .split(',')
            .map(|server| {
                server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""))
            })
            .map(|(host, port)| (host.trim_matches(['[', ']']), port))
            .unzip();
        let hosts = hosts.join(",");
        let ports = ports.join(",");
        let parts = [
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", database),
        ];
        let pairs = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        Ok(Self(
            parts
                .into_iter()
                .chain(pairs)
                .map(|(key, value)| (decoded(key), decoded(value)))
                .collect(),
        ))
    }

    fn text(&mut self, key: &str) -> Option<String> {
        self.0.remove(key).filter(|value| !value.is_empty())
    }

    fn list(&mut self, key: &str) -> Vec<String> {
        self.text(key).iter().flat_map(|all| all.split(',')).map(str::to_owned).collect()
    }

    /// Takes a number. Zero means the default, as it does to libpq.
    fn number(&mut self, key: &str, default: u32) -> Result<u32, EngineError> {
        let given = self.text(key).map(|text| text.parse::<u32>()).transpose();
        Ok(given
            .map_err(|_| EngineError::options(format!("`url` has an invalid {key}")))?
            .filter(|number| *number > 0)
            .unwrap_or(default))
    }

    fn seconds(&mut self, key: &str, default: u32) -> Result<Duration, EngineError> {
        Ok(Duration::from_secs(self.number(key, default)?.into()))
    }

    /// Takes one of several words. The first choice is the default.
    fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<T, EngineError> {
        let given = self.text(key);
        let found = choices
            .iter()
            .find(|(word, _)| given.as_ref().is_none_or(|given| given.eq_ignore_ascii_case(word)));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
            EngineError::options(format!("in `url`, {key} must be one of: {}", words.join(", ")))
        })
    }

    fn servers(&mut self) -> Result<Vec<Server>, EngineError> {
        let hosts = self.list("host");
        let addresses = self.list("hostaddr");
        let ports = self.list("port");
        let count = hosts.len().max(addresses.len()).max(1);
        if ports.len() > 1 && ports.len() != count {
            return Err(EngineError::options("`url` must have one port, or one for each host"));
        }
        let given =
            |list: &[String], at: usize| list.get(at).filter(|item| !item.is_empty()).cloned();
        let server = |at: usize| {
            let port = given(&ports, if ports.len() == 1 { 0 } else { at })
                .map_or(Ok(DEFAULT_PORT), |port| port.parse());
            let hostaddr = given(&addresses, at);
            let host = given(&hosts, at)
                .or_else(|| hostaddr.clone())
                .unwrap_or_else(|| "localhost".to_owned());
            let invalid = |_| {
                EngineError::options(
                    "`url` has an invalid port; percent-encode a / in its password",
                )
            };
            Ok(Server { host, hostaddr, port: port.map_err(invalid)? })
        };
        (0..count).map(server).collect()
    }

    fn finish(mut self) -> Result<(), EngineError> {
        for (key, words) in SETTLED {
            self.choice(key, &Vec::from_iter(words.iter().map(|word| (*word, ()))))?;
        }
        // Anything else may be a piece of a password.
        let is_name =
            |key: &str| key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        match self.0.pop_first() {
            None => Ok(()),
            Some((key, value)) if is_name(&key) && !value.is_empty() => Err(EngineError::options(
                format!("`url` has the parameter `{key}`, which is not supported"),
            )),
            Some(_) => Err(EngineError::options("`url` has a parameter that is not NAME=VALUE")),
        }
    }
}

impl Server {
    fn is_local(&self) -> bool {
        let host = self.hostaddr.as_ref().unwrap_or(&self.host);
        host.starts_with('/')
            || host.eq_ignore_ascii_case("localhost")
            || host
                .parse::<std::net::IpAddr>()
                .is_ok_and(|address| address.to_canonical().is_loopback())
    }
}

impl Address {
    /// Reads a URL. No error quotes it, since it may hold a password.
    pub fn parse(url: &str) -> Result<Self, EngineError> {
        use Target::{Any, ReadOnly, Standby};
        let mut given = Parameters::of(url)?;
        let servers = given.servers()?;
        let user = given.text("user").ok_or_else(|| {
            EngineError::options("`url` names no user: write postgres://USER@HOST/DATABASE")
        })?;
        let mode = given.text("sslmode").map(|mode| SslMode::parse(&mode)).transpose()?;
        let asked = given.choice("ssl", &[("false", None), ("true", Some(SslMode::Require))])?;
        // Across a network, whoever answers in the server's place would be given the password.
        let default = (!servers.iter().all(Server::is_local)).then_some(SslMode::VerifyFull);
        let [roots, certificate, key] =
            ["sslrootcert", "sslcert", "sslkey"].map(|key| given.text(key).map(PathBuf::from));
        let is_direct = given.choice("sslnegotiation", &[("postgres", false), ("direct", true)])?;
        let keepalive = Keepalive {
            idle: given.seconds("keepalives_idle", 30)?,
            interval: given.seconds("keepalives_interval", 10)?,
            count: given.number("keepalives_count", 3)?,
        };
        let fallback_name = given.text("fallback_application_name");
        let address = Self {
            servers,
            shuffles: given
                .choice("load_balance_hosts", &[("disable", false), ("random", true)])?,
            targets: given.choice::<&[Target]>(
                "target_session_attrs",
                &[
                    ("any", &[Any]),
                    ("read-write", &[ReadOnly(false)]),
                    ("read-only", &[ReadOnly(true)]),
                    ("primary", &[Standby(false)]),
                    ("standby", &[Standby(true)]),
                    ("prefer-standby", &[Standby(true), Any]),
                ],
            )?,
            password: given
                .text("password")
                .map(|password| Credential::Given(Secret::new(password))),
            database: given.text("dbname").unwrap_or_else(|| user.clone()),
            user,
            application_name: given
                .text("application_name")
                .or(fallback_name)
                .unwrap_or_else(|| "pactgate".to_owned()),
            options: given.text("options"),
            connect_timeout: given.seconds("connect_timeout", 10)?,
            keepalive: given
                .choice("keepalives", &[("1", true), ("0", false)])?
                .then_some(keepalive),
            user_timeout: Duration::from_millis(given.number("tcp_user_timeout", 60_000)?.into()),
            binding: given.choice(
                "channel_binding",
                &[
                    ("prefer", Binding::Prefer),
                    ("disable", Binding::Disable),
                    ("require", Binding::Require),
                ],
            )?,
            security: Security::new(
                mode.or(default).or(asked),
                Files { roots, certificate, key },
                is_direct,
            )?,
        };
        given.finish().map(|()| address)
    }

    /// Its hosts and ports.
    pub fn hosts(&self) -> String {
        let each = |server: &Server| {
            format!("{}:{}", server.hostaddr.as_ref().unwrap_or(&server.host), server.port)
        };
        Vec::from_iter(self.servers.iter().map(each)).join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_verified_unless_it_is_on_this_machine_or_the_url_says_otherwise() {
        for (rest, mode) in [
            ("db.example.com/d", SslMode::VerifyFull),
            ("192.0.2.1/d", SslMode::VerifyFull),
            ("localhost/d?host=db.example.com", SslMode::VerifyFull),
            ("localhost/d?hostaddr=192.0.2.1", SslMode::VerifyFull),
            ("localhost,db.example.com/d", SslMode::VerifyFull),
            ("localhost.example.com/d", SslMode::VerifyFull),
            ("db.example.com/d?sslmode=require", SslMode::Require),
            ("LOCALHOST/d", SslMode::Prefer),
            ("127.0.0.2/d", SslMode::Prefer),
            ("[::1]/d", SslMode::Prefer),
            ("localhost/d?host=/run/postgresql", SslMode::Prefer),
        ] {
            let address = Address::parse(&format!("postgres://u@{rest}")).unwrap();
            assert_eq!(address.security.mode, mode, "{rest}");
        }
    }

    #[test]
    fn hosts_and_ports_pair_up() {
        for (rest, hosts) in [
            ("a:1,[::1],[::2]:3/d", "a:1,::1:5432,::2:3"),
            ("/d?host=a,b&port=7", "a:7,b:7"),
            ("%2Frun%2Fpg/d", "/run/pg:5432"),
            ("", "localhost:5432"),
        ] {
            assert_eq!(
                Address::parse(&format!("postgres://u:p%2F@w@{rest}")).unwrap().hosts(),
                hosts
            );
        }
    }

    #[test]
    fn an_error_names_the_parameter_and_never_the_password() {
        for (url, said) in [
            ("postgres://u:hush@h/d?krbsrvname=x", "`krbsrvname`"),
            ("postgres://u:hush@h/d?gssencmode=require", "gssencmode must be"),
            ("postgres://u@h/d?password=a&hush", "NAME=VALUE"),
            ("postgres://u:hush/x@h/d", "invalid port"),
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(error.contains(said) && !error.contains("hush"), "{error}");
        }
    }
}
