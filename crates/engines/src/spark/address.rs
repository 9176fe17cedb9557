//! What a `hive2://` URL says.

use std::net::IpAddr;

use url::Url;

use crate::EngineError;

pub(super) struct Address {
    /// A name or an IP address. An IPv6 address is in brackets.
    pub host: String,
    pub port: u16,
    pub tls: bool,
    /// The path of the HTTP transport, or `None` for the binary transport.
    pub http_path: Option<String>,
}

impl Address {
    /// Reads a URL. Errors quote no value, since a JDBC URL often holds a password.
    pub fn parse(text: &str) -> Result<Self, EngineError> {
        let (base, options) = text.split_once([';', '?']).unwrap_or((text, ""));
        let url = Url::parse(base)
            .map_err(|error| EngineError::options(format!("`url` is not a URL: {error}")))?;
        let is_bare = url.scheme() == "hive2"
            && url.username().is_empty()
            && url.password().is_none()
            && url.fragment().is_none()
            && matches!(url.path(), "" | "/" | "/default");
        let Some(host) = url.host_str().filter(|host| is_bare && !host.is_empty()) else {
            return Err(EngineError::options(
                "`url` must be hive2://host:port, with no user and no database",
            ));
        };
        let mut http = false;
        let mut tls = false;
        let mut path = None;
        for option in options.split([';', '?', '&']).filter(|option| !option.is_empty()) {
            let (name, value) = option
                .split_once('=')
                .ok_or_else(|| EngineError::options("`url` has an option with no value"))?;
            match (name, value) {
                ("transportMode", "http" | "binary") => http = value == "http",
                ("transportMode", _) => {
                    return Err(EngineError::options("`transportMode` is binary or http"));
                }
                ("ssl", "true" | "false") => tls = value == "true",
                ("ssl", _) => return Err(EngineError::options("`ssl` is true or false")),
                ("httpPath", _) => path = Some(value.trim_start_matches('/')),
                _ => {
                    return Err(EngineError::options(format!(
                        "`url` has the option `{name}`; it takes transportMode, httpPath and ssl"
                    )));
                }
            }
        }
        if path.is_some() && !http {
            return Err(EngineError::options("`httpPath` needs transportMode=http"));
        }
        Ok(Self {
            host: host.to_owned(),
            port: url.port().unwrap_or(if http { 10001 } else { 10000 }),
            tls,
            http_path: http.then(|| path.unwrap_or("cliservice").to_owned()),
        })
    }

    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.bare_host().parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }
}
