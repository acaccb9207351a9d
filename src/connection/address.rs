//! Where Redis is: a URL for one server, a Sentinel group or a cluster.

use std::{fmt, path::PathBuf, str::FromStr};

use percent_encoding::percent_decode_str;

/// A parsed Redis address. `Display` and `Debug` leave out users and passwords.
///
/// ```text
/// redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE]
/// redis+sentinel://[USER:PASSWORD@]HOST[:PORT],HOST[:PORT]/MASTER_NAME[/DATABASE]
/// redis+cluster://[USER:PASSWORD@]HOST[:PORT],HOST[:PORT]
/// ```
///
/// `rediss` in place of `redis` turns on TLS, and allows `?ca=FILE&cert=FILE&key=FILE`. Sentinels
/// get the same user and password as Redis, unless `?sentinel_password=…&sentinel_user=…` gives
/// them their own.
///
/// ```
/// let address: seckill::connection::Address = "redis://:secret@localhost".parse()?;
/// assert_eq!(address.to_string(), "redis://localhost:6379");
/// # Ok::<(), seckill::connection::AddressError>(())
/// ```
#[derive(Clone)]
pub struct Address {
    url: String,
    pub(super) topology: Topology,
    pub(super) nodes: Vec<Node>,
    pub(super) database: u16,
    pub(super) login: Login,
    pub(super) tls: Option<TlsFiles>,
}

#[derive(Clone)]
pub(super) enum Topology {
    Single,
    Sentinel { master_name: String, login: Login },
    Cluster,
}

#[derive(Clone)]
pub(super) struct Node {
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Default)]
pub(super) struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct TlsFiles {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// What is wrong with an address. It never quotes the text, any part of which may be a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("bad Redis address: {0}")]
pub struct AddressError(&'static str);

const BAD_SCHEME: AddressError = AddressError(
    "it must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS)",
);

impl Address {
    /// The address as it was written, password included, to hand to another process.
    pub fn url_with_password(&self) -> &str {
        &self.url
    }

    /// Whether this is the address of a Redis Cluster.
    pub fn is_cluster(&self) -> bool {
        matches!(self.topology, Topology::Cluster)
    }

    fn read_path(&mut self, path: &str) -> Result<(), AddressError> {
        let mut database = path.trim_end_matches('/');
        if let Topology::Sentinel { master_name, .. } = &mut self.topology {
            let (name, rest) = split(database, '/');
            *master_name = decode(name)?.ok_or(AddressError(
                "the master's name is missing, as in redis+sentinel://HOST:PORT/MASTER_NAME",
            ))?;
            database = rest;
        }
        if !database.is_empty() {
            self.database = (database.parse())
                .map_err(|_| AddressError("the database after the / must be a number"))?;
        }
        if self.is_cluster() && self.database != 0 {
            return Err(AddressError("a cluster has only database 0"));
        }
        Ok(())
    }

    fn read_options(&mut self, query: &str) -> Result<(), AddressError> {
        let mut sentinel_login: Option<Login> = None;
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = split(option, '=');
            let value = decode(value)?;
            match (name, &mut self.tls) {
                ("ca", Some(tls)) => tls.ca = value.map(PathBuf::from),
                ("cert", Some(tls)) => tls.cert = value.map(PathBuf::from),
                ("key", Some(tls)) => tls.key = value.map(PathBuf::from),
                ("ca" | "cert" | "key", None) => {
                    return Err(AddressError("ca, cert and key need TLS: start with rediss"));
                }
                ("sentinel_user", _) => sentinel_login.get_or_insert_default().user = value,
                ("sentinel_password", _) => sentinel_login.get_or_insert_default().password = value,
                _ => {
                    return Err(AddressError(
                        "the only options are ca, cert, key, sentinel_user and sentinel_password",
                    ));
                }
            }
        }
        if (self.tls.as_ref()).is_some_and(|tls| tls.cert.is_some() != tls.key.is_some()) {
            return Err(AddressError("cert and key must be given together"));
        }
        match (&mut self.topology, sentinel_login) {
            (Topology::Sentinel { login, .. }, Some(own)) => *login = own,
            (_, Some(_)) => return Err(AddressError("sentinel_ options need redis+sentinel://")),
            (_, None) => {}
        }
        Ok(())
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(url: &str) -> Result<Self, AddressError> {
        let url = url.trim();
        let (scheme, rest) = url.split_once("://").ok_or(BAD_SCHEME)?;
        // Splitting at the last @ lets a password hold @, / and ? without escapes.
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let login = parse_login(login)?;
        let (rest, query) = split(rest, '?');
        let (hosts, path) = split(rest, '/');

        let scheme = scheme.to_ascii_lowercase();
        let (transport, topology) = split(&scheme, '+');
        let tls = match transport {
            "redis" | "valkey" => None,
            "rediss" | "valkeys" => Some(TlsFiles::default()),
            _ => return Err(BAD_SCHEME),
        };
        let (topology, default_port) = match topology {
            "" if hosts.contains(',') => {
                return Err(AddressError(
                    "several hosts need redis+sentinel:// or redis+cluster://",
                ));
            }
            "" => (Topology::Single, 6379),
            "cluster" => (Topology::Cluster, 6379),
            "sentinel" => {
                let (master_name, login) = (String::new(), login.clone());
                (Topology::Sentinel { master_name, login }, 26379)
            }
            _ => return Err(BAD_SCHEME),
        };
        let nodes = hosts.split(',').map(|node| parse_node(node, default_port));

        let mut address = Self {
            url: url.to_owned(),
            topology,
            nodes: nodes.collect::<Result<_, _>>()?,
            database: 0,
            login,
            tls,
        };
        address.read_path(path)?;
        address.read_options(query)?;
        Ok(address)
    }
}

fn parse_login(text: &str) -> Result<Login, AddressError> {
    if text.contains("sentinel_password=") {
        return Err(AddressError("write an @ in an option as %40"));
    }
    if !text.is_empty() && !text.contains(':') {
        return Err(AddressError("write USER:PASSWORD@ or :PASSWORD@"));
    }
    let (user, password) = split(text, ':');
    Ok(Login {
        user: decode(user)?,
        password: decode(password)?,
    })
}

fn parse_node(text: &str, default_port: u16) -> Result<Node, AddressError> {
    let text = text.trim();
    let (host, port) = match text.strip_prefix('[').and_then(|ipv6| ipv6.split_once(']')) {
        Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
        None => split(text, ':'),
    };
    if host.is_empty() {
        return Err(AddressError("a host is missing"));
    }
    if !(host.chars()).all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c)) {
        return Err(AddressError("a host must be a DNS name or an IP address"));
    }
    let port = match port {
        "" => default_port,
        _ => (port.parse().ok().filter(|&port| port != 0))
            .ok_or(AddressError("a port must be a number from 1 to 65535"))?,
    };
    let host = host.to_owned();
    Ok(Node { host, port })
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

/// Undoes `%` escapes. Empty text is `None`.
fn decode(text: &str) -> Result<Option<String>, AddressError> {
    let decoded = (percent_decode_str(text).decode_utf8())
        .map_err(|_| AddressError("a % escape is not UTF-8; write a % itself as %25"))?;
    Ok((!decoded.is_empty()).then(|| decoded.into_owned()))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let secure = if self.tls.is_some() { "s" } else { "" };
        let nodes: Vec<_> = self.nodes.iter().map(Node::to_string).collect();
        let nodes = nodes.join(",");
        match &self.topology {
            Topology::Single => write!(f, "redis{secure}://{nodes}")?,
            Topology::Cluster => write!(f, "redis{secure}+cluster://{nodes}")?,
            Topology::Sentinel { master_name, .. } => {
                write!(f, "redis{secure}+sentinel://{nodes}/{master_name}")?;
            }
        }
        match self.database {
            0 => Ok(()),
            database => write!(f, "/{database}"),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Address({self})")
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
