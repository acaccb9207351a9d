//! Opens one link to whatever an address names. Keeping it open is [`super::Connection`]'s job.

use std::{io, path::Path};

use futures_util::future::{join_all, select_ok};
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, ErrorKind,
    IntoConnectionInfo, ProtocolVersion, PushInfo, PushKind, RedisConnectionInfo, RedisError,
    RedisResult, Role, TlsCertificates,
    aio::{ConnectionLike, MultiplexedConnection},
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
    io::tcp::TcpSettings,
};

use super::{
    TIMEOUT,
    address::{Address, Login, Node, TlsFiles, Topology},
    within,
};

#[derive(Clone)]
pub(super) enum Link {
    Primary {
        redis: MultiplexedConnection,
        /// Kept open to hear of a failover while the old primary still answers.
        _sentinel: Option<MultiplexedConnection>,
    },
    Cluster(ClusterConnection),
}

/// What a link reports without being asked.
pub(super) enum Event {
    Push(PushInfo),
    /// The link is closed, or its server is no longer the primary.
    Useless,
    /// The link may still work, but a new one would be better.
    Doubtful,
}

pub(super) trait Report: Fn(Event) + Clone + Send + Sync + 'static {}
impl<F: Fn(Event) + Clone + Send + Sync + 'static> Report for F {}

impl Link {
    pub async fn dial(address: &Address, report: impl Report) -> RedisResult<Self> {
        match &address.topology {
            Topology::Single => Ok(Self::Primary {
                redis: dial_primary(address, &address.nodes[0], report).await?,
                _sentinel: None,
            }),
            Topology::Cluster => dial_cluster(address, report).await,
            Topology::Sentinel { master_name, login } => {
                let attempts = address.nodes.iter().map(|sentinel| {
                    let report = report.clone();
                    Box::pin(ask_sentinel(address, sentinel, login, master_name, report))
                });
                // All are asked at once, so that a dead sentinel costs no time.
                Ok(select_ok(attempts).await?.0)
            }
        }
    }

    pub fn commands(&mut self) -> &mut (dyn ConnectionLike + Send) {
        match self {
            Self::Primary { redis, .. } => redis,
            Self::Cluster(cluster) => cluster,
        }
    }
}

async fn dial_primary(
    address: &Address,
    node: &Node,
    report: impl Report,
) -> RedisResult<MultiplexedConnection> {
    let info = node_info(address, node, &address.login, address.database)?;
    dial_node(address, info, move |push| match push.kind {
        PushKind::Disconnection => report(Event::Useless),
        _ => report(Event::Push(push)),
    })
    .await
}

async fn ask_sentinel(
    address: &Address,
    node: &Node,
    login: &Login,
    master_name: &str,
    report: impl Report,
) -> RedisResult<Link> {
    let (report_switch, ours) = (report.clone(), format!("{master_name} "));
    let on_push = move |push: PushInfo| {
        if push.kind == PushKind::Disconnection {
            report_switch(Event::Doubtful);
        } else if redis::Msg::from_push_info(push)
            .is_some_and(|switch| switch.get_payload_bytes().starts_with(ours.as_bytes()))
        {
            report_switch(Event::Useless);
        }
    };
    let mut sentinel = (dial_node(address, node_info(address, node, login, 0)?, on_push).await)
        .map_err(|cause| refusal(format!("sentinel {node}: {cause}")))?;
    sentinel.subscribe("+switch-master").await?;

    let primary: Option<(String, u16)> = redis::cmd("SENTINEL")
        .arg(&["GET-MASTER-ADDR-BY-NAME", master_name])
        .query_async(&mut sentinel)
        .await?;
    let (host, port) = primary
        .ok_or_else(|| refusal(format!("sentinel {node} knows no master {master_name:?}")))?;
    let primary = Node { host, port };

    let mut redis = dial_primary(address, &primary, report).await?;
    match redis::cmd("ROLE").query_async(&mut redis).await? {
        Role::Primary { .. } => Ok(Link::Primary {
            redis,
            _sentinel: Some(sentinel),
        }),
        _ => Err(refusal(format!("{primary} is no longer the primary"))),
    }
}

async fn dial_cluster(address: &Address, report: impl Report) -> RedisResult<Link> {
    let seeds = (address.nodes.iter()).map(|node| node_info(address, node, &address.login, 0));
    let mut builder = ClusterClient::builder(seeds.collect::<RedisResult<Vec<_>>>()?)
        .use_protocol(ProtocolVersion::RESP3)
        .tcp_settings(TcpSettings::default().set_nodelay(true))
        .connection_timeout(TIMEOUT)
        // Longer than ours, so that the client does not resend a command that is merely slow.
        .response_timeout(TIMEOUT * 2)
        .min_retry_wait(20)
        .max_retry_wait(100)
        .push_sender(move |push| {
            report(Event::Push(push));
            Ok::<(), ()>(())
        });
    if let Some(files) = &address.tls {
        builder = builder.certs(certificates(files)?);
    }
    match builder.build()?.get_async_connection().await {
        Ok(cluster) => Ok(Link::Cluster(cluster)),
        Err(error) => Err(refused_login(address).await.unwrap_or(error)),
    }
}

/// The cluster client keeps only the text of a node's error. So we ask the nodes ourselves
/// whether they refuse the login.
async fn refused_login(address: &Address) -> Option<RedisError> {
    let logins = address.nodes.iter().map(|node| {
        within(TIMEOUT, async {
            dial_node(address, node_info(address, node, &address.login, 0)?, drop).await
        })
    });
    let mut errors = join_all(logins).await.into_iter().filter_map(Result::err);
    errors.find(|error| error.kind() == ErrorKind::AuthenticationFailed)
}

async fn dial_node(
    address: &Address,
    info: ConnectionInfo,
    on_push: impl Fn(PushInfo) + Send + Sync + 'static,
) -> RedisResult<MultiplexedConnection> {
    let client = match &address.tls {
        Some(files) => Client::build_with_tls(info, certificates(files)?)?,
        None => Client::open(info)?,
    };
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(TIMEOUT * 2))
        .set_response_timeout(None)
        .set_push_sender(move |push| {
            on_push(push);
            Ok::<(), ()>(())
        });
    let dialed = client.get_multiplexed_async_connection_with_config(&config);
    dialed.await.map_err(in_plain_words)
}

/// Redis's own words for a missing password are about `HELLO`, and never say "password".
fn in_plain_words(error: RedisError) -> RedisError {
    match error.code() {
        Some("NOAUTH") => (ErrorKind::AuthenticationFailed, "it needs a password").into(),
        Some("WRONGPASS") => (ErrorKind::AuthenticationFailed, "wrong user or password").into(),
        _ => error,
    }
}

fn node_info(
    address: &Address,
    node: &Node,
    login: &Login,
    database: u16,
) -> RedisResult<ConnectionInfo> {
    let Node { host, port } = node.clone();
    let socket = match address.tls {
        None => ConnectionAddr::Tcp(host, port),
        Some(_) => ConnectionAddr::TcpTls {
            host,
            port,
            insecure: false,
            tls_params: None,
        },
    };
    // RESP3 carries messages and commands on one socket.
    let mut settings = RedisConnectionInfo::default()
        .set_protocol(ProtocolVersion::RESP3)
        .set_db(database.into());
    if let Some(user) = &login.user {
        settings = settings.set_username(user);
    }
    if let Some(password) = &login.password {
        settings = settings.set_password(password);
    }
    Ok((socket.into_connection_info()?)
        .set_redis_settings(settings)
        .set_tcp_settings(TcpSettings::default().set_nodelay(true)))
}

fn certificates(files: &TlsFiles) -> RedisResult<TlsCertificates> {
    // rustls panics if a program links two providers and chose none. This yields to its choice.
    #[allow(deprecated, reason = "ring builds in seconds and needs no CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client_tls = match (&files.cert, &files.key) {
        (Some(cert), Some(key)) => Some(ClientTlsConfig {
            client_cert: read(cert)?,
            client_key: read(key)?,
        }),
        _ => None,
    };
    Ok(TlsCertificates {
        client_tls,
        root_cert: files.ca.as_deref().map(read).transpose()?,
    })
}

fn read(path: &Path) -> RedisResult<Vec<u8>> {
    std::fs::read(path).map_err(|cause| {
        let detail = format!("{}: {cause}", path.display());
        (ErrorKind::InvalidClientConfig, "cannot read", detail).into()
    })
}

fn refusal(reason: String) -> RedisError {
    io::Error::new(io::ErrorKind::ConnectionRefused, reason).into()
}
