//! Reads `DATABASE_URL` in the forms that `psql` takes, and refuses any setting that we would drop.
//!
//! sqlx reads only a URL with one host, and ignores a setting that it does not know. A misspelt
//! `sslmode` would then connect in plain text. So it is given one checked URL for each host.

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};

/// The settings that sqlx honours, besides the host and the port.
const PASSED_ON: [&str; 9] = [
    "dbname",
    "user",
    "password",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "application_name",
    "options",
];

const DEMANDS: [&str; 7] = [
    "sslmode",
    "sslrootcert",
    "sslcrl",
    "requiressl",
    "require_auth",
    "channel_binding",
    "gssencmode",
];

/// Where Postgres is.
#[derive(Clone)]
pub struct Address {
    /// In the order in which they are tried. There is at least one.
    pub hosts: Vec<PgConnectOptions>,
    /// For each host.
    pub connect_timeout: Duration,
}

/// None of these repeats a value, which might be a part of the password.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("DATABASE_URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")]
    Malformed,
    #[error(
        "DATABASE_URL or a PG… variable sets `{0}`, which seckill does not support. It takes \
         host, hostaddr, port, {known}, connect_timeout and target_session_attrs, in lower case",
        known = PASSED_ON.join(", ")
    )]
    UnknownSetting(String),
    #[error("`{setting}`, in DATABASE_URL or a PG… variable, must be {allowed}")]
    BadValue {
        setting: &'static str,
        allowed: &'static str,
    },
}

type Settings = BTreeMap<String, String>;

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text = text.trim();
        let settings = match text.split_once("://") {
            Some(("postgres" | "postgresql", rest)) => settings_of_url(rest),
            _ => settings_of_words(text),
        };
        let mut settings = settings.ok_or(AddressError::Malformed)?;
        settings.retain(|_, value| !value.is_empty());
        add_demands(&mut settings);

        let hosts = take_hosts(&mut settings)?;
        let connect_timeout = take_connect_timeout(&mut settings, hosts.len())?;
        take_what_we_do_anyway(&mut settings)?;
        settle_tls(&mut settings)?;
        let is_known = |name: &str| PASSED_ON.contains(&name) || name.starts_with("options[");
        if let Some(unknown) = settings.keys().find(|name| !is_known(name)) {
            return Err(AddressError::UnknownSetting(unknown.clone()));
        }

        let hosts = hosts
            .iter()
            .map(|host| options(host.iter().chain(&settings)));
        Ok(Self {
            hosts: hosts
                .collect::<Option<_>>()
                .ok_or(AddressError::Malformed)?,
            connect_timeout,
        })
    }
}

/// Reads `USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE?NAME=VALUE&NAME=VALUE`. Any part may be missing.
fn settings_of_url(url: &str) -> Option<Settings> {
    let split = |text, mark| str::split_once(text, mark).unwrap_or((text, ""));
    let (url, query) = split(url, '?');
    let (authority, database) = split(url, '/');
    let (login, places) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = split(login, ':');
    let (hosts, ports): (Vec<_>, Vec<_>) = places
        .split(',')
        .map(|place| match place.strip_prefix('[') {
            Some(ipv6) => (split(ipv6, ']').0, split(split(ipv6, ']').1, ':').1),
            None => split(place, ':'),
        })
        .unzip();

    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("dbname", database),
        ("host", &hosts),
        ("port", &ports),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(pair.split_once('=')?);
    }
    let decode = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    let decoded = pairs.into_iter();
    decoded
        .map(|(name, value)| decode(name).zip(decode(value)))
        .collect()
}

/// Reads `host=/tmp dbname='my shop'`.
fn settings_of_words(text: &str) -> Option<Settings> {
    let words = shlex::split(text).filter(|words| !words.is_empty())?;
    let pair = |word: &String| {
        let (name, value) = word.split_once('=')?;
        let is_name = name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        is_name.then(|| (name.into(), value.into()))
    };
    words.iter().map(pair).collect()
}

/// Adds the variables by which `psql` would demand a safer connection, so that they are checked too.
/// A URL that turns TLS off, as those of the demo and the race do, is taken at its word.
fn add_demands(settings: &mut Settings) {
    if settings
        .get("sslmode")
        .is_some_and(|mode| mode == "disable")
    {
        return;
    }
    for setting in DEMANDS {
        let name = format!("PG{}", setting.replace('_', "").to_uppercase());
        if let Some(value) = std::env::var(name)
            .ok()
            .filter(|value| !["", "0"].contains(&value.as_str()))
        {
            settings.entry(setting.into()).or_insert(value);
        }
    }
}

/// Turns the lists `host`, `hostaddr` and `port` into the settings of each host.
fn take_hosts(settings: &mut Settings) -> Result<Vec<Settings>, AddressError> {
    let lists = ["host", "hostaddr", "port"].map(|name| {
        let list = settings.remove(name).unwrap_or_default();
        (name, Vec::from_iter(list.split(',').map(str::to_owned)))
    });
    let count = lists[0].1.len().max(lists[1].1.len());
    let mut hosts = vec![Settings::new(); count];
    for (name, list) in lists {
        let is_port = |text: &String| text.is_empty() || text.parse::<u16>().is_ok();
        if ![1, count].contains(&list.len()) || name == "port" && !list.iter().all(is_port) {
            return Err(AddressError::BadValue {
                setting: name,
                allowed: "valid, and given once or once for each host. In a password, write @ as \
                          %40, / as %2F and ? as %3F",
            });
        }
        for (host, value) in hosts.iter_mut().zip(list.iter().cycle()) {
            host.extend((!value.is_empty()).then(|| (name.into(), value.clone())));
        }
    }
    Ok(hosts)
}

/// With several hosts the default is shorter, so that a silent one delays a failover less.
fn take_connect_timeout(settings: &mut Settings, hosts: usize) -> Result<Duration, AddressError> {
    let seconds = match settings
        .remove("connect_timeout")
        .map(|it| it.parse::<u32>())
    {
        None | Some(Ok(0)) if hosts > 1 => 3,
        None | Some(Ok(0)) => 5,
        Some(Ok(seconds)) => seconds,
        Some(Err(_)) => Err(AddressError::BadValue {
            setting: "connect_timeout",
            allowed: "a number of seconds",
        })?,
    };
    Ok(Duration::from_secs(seconds.into()))
}

/// Takes out the settings that sqlx does not know, if their values ask for nothing that we lack.
fn take_what_we_do_anyway(settings: &mut Settings) -> Result<(), AddressError> {
    for (setting, allowed) in [
        ("target_session_attrs", "read-write or primary or any"),
        ("channel_binding", "disable or prefer"),
        ("gssencmode", "disable or prefer"),
    ] {
        let value = settings.remove(setting);
        if value.is_some_and(|value| !allowed.split(" or ").any(|it| it == value)) {
            return Err(AddressError::BadValue { setting, allowed });
        }
    }
    Ok(())
}

/// Makes the checks of the server's certificate as strict as `psql` would.
fn settle_tls(settings: &mut Settings) -> Result<(), AddressError> {
    let mode = settings.remove("sslmode").map(|mode| mode.to_lowercase());
    let root = settings.get("sslrootcert").map(String::as_str);
    let mode = match (mode.as_deref(), root) {
        (_, Some("system")) => {
            settings.remove("sslrootcert");
            "verify-full"
        }
        (Some("require"), Some(_)) => "verify-ca",
        (None, _) => "prefer",
        (Some(mode @ ("disable" | "allow" | "prefer" | "require")), _) => mode,
        (Some(mode @ ("verify-ca" | "verify-full")), _) => mode,
        (Some(_), _) => Err(AddressError::BadValue {
            setting: "sslmode",
            allowed: "disable, allow, prefer, require, verify-ca or verify-full",
        })?,
    };
    settings.insert("sslmode".into(), mode.into());
    Ok(())
}

/// Through a URL, because only then does sqlx also read the user's `.pgpass`.
fn options<'a>(
    settings: impl Iterator<Item = (&'a String, &'a String)>,
) -> Option<PgConnectOptions> {
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let pairs = settings.map(|(name, value)| format!("{}={}", encode(name), encode(value)));
    let url = format!("postgres:///?{}", Vec::from_iter(pairs).join("&"));
    let mut options = url.parse::<PgConnectOptions>().ok()?;
    if options.get_socket().is_some() {
        // Postgres offers no TLS on a socket, and `psql` asks for none.
        options = options.ssl_mode(PgSslMode::Disable);
    }
    // PgBouncer refuses a login that sets `extra_float_digits`, and we store no floats.
    Some(options.extra_float_digits(None).disable_statement_logging())
}

/// A host's name and port, or its socket's folder.
pub fn describe(host: &PgConnectOptions) -> String {
    match host.get_socket() {
        Some(folder) => format!("{} (port {})", folder.display(), host.get_port()),
        None => format!("{}:{}", host.get_host(), host.get_port()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn places(text: &str) -> String {
        let hosts = text.parse::<Address>().unwrap().hosts;
        assert!(hosts.iter().all(|host| host.get_database() == Some("shop")));
        Vec::from_iter(hosts.iter().map(describe)).join(" ")
    }

    #[test]
    fn hosts_and_sockets_are_read_as_psql_reads_them() {
        for (text, expected) in [
            (" postgres://u:p@a:1/shop\n", "a:1"),
            ("postgresql://u:p@a:1,b:2/shop", "a:1 b:2"),
            (
                "postgres://u@[::1]:1,b:2/shop?target_session_attrs=read-write",
                "::1:1 b:2",
            ),
            ("postgres:///shop?host=a,b&port=7", "a:7 b:7"),
            (
                "postgres://u:p@/shop?host=/run/pg&port=7",
                "/run/pg (port 7)",
            ),
            ("postgres://u@%2Frun%2Fpg:7/shop", "/run/pg (port 7)"),
            (
                "host=/run/pg,b port=1,2 dbname='shop'",
                "/run/pg (port 1) b:2",
            ),
        ] {
            assert_eq!(places(text), expected, "{text}");
        }
    }

    #[test]
    fn a_setting_that_would_be_dropped_is_refused_by_its_name() {
        for (query, name) in [
            ("ssl=true", "`ssl`"),
            ("sslMode=verify-full", "`sslMode`"),
            ("sslmode=verify_full", "`sslmode`"),
            ("channel_binding=require", "`channel_binding`"),
            ("target_session_attrs=standby", "`target_session_attrs`"),
            ("port=1,2", "`port`"),
        ] {
            let error = format!("postgres://a/shop?{query}")
                .parse::<Address>()
                .err();
            assert!(error.unwrap().to_string().contains(name), "{query}");
        }
    }

    #[test]
    fn a_root_certificate_is_never_ignored_by_require() {
        let address: Address = "postgres://a/b?sslmode=require&sslrootcert=ca.pem"
            .parse()
            .unwrap();
        assert!(matches!(
            address.hosts[0].get_ssl_mode(),
            PgSslMode::VerifyCa
        ));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_user_and_database_survive_the_url(user in "\\PC{1,12}", database in "\\PC{1,12}") {
            let [u, d] = [&user, &database].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
            let address: Address = format!("postgres://{u}:{u}@a,b/{d}").parse().unwrap();
            prop_assert_eq!(address.hosts[1].get_username(), user);
            prop_assert_eq!(address.hosts[1].get_database(), Some(&*database));
        }

        #[test]
        fn no_error_repeats_a_password(before in "[a-z@/?:#%,= ]{0,3}", after in "[a-z@/?:#%, ]{0,3}") {
            let url = format!("postgres://user:{before}SECRET{after}@host/shop");
            if let Err(error) = url.parse::<Address>() {
                prop_assert!(!error.to_string().contains("SECRET"));
            }
        }
    }
}
