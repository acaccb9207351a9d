//! A throwaway Redis server.

use std::{io::Write, net::SocketAddr, ops::Deref, process::Command};

use anyhow::Result;
use nix::sys::signal::Signal;
use redis::aio::MultiplexedConnection;

use super::{Folder, Port, Programs, Proxy, Service, secret, service::Recipe};

/// It saves nothing by itself: a restart finds it empty, or as the last `SAVE` left it.
#[derive(Debug)]
pub struct Redis {
    service: Service,
    password: String,
    proxy: Option<Proxy>,
}

/// How clients reach a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// Through a [`Proxy`] of its own.
    Proxied,
}

/// What sets one Redis apart, such as a replica, a sentinel or a node of a cluster.
#[derive(Debug)]
pub struct RedisSettings {
    pub password: String,
    /// Further lines of `redis.conf`.
    pub config: String,
    pub sentinel: bool,
}

impl Default for RedisSettings {
    fn default() -> Self {
        Self {
            password: secret(),
            config: String::new(),
            sentinel: false,
        }
    }
}

impl Redis {
    pub async fn start() -> Result<Self> {
        Self::start_with(RedisSettings::default()).await
    }

    pub async fn start_with(settings: RedisSettings) -> Result<Self> {
        Self::start_via(Route::Direct, settings).await
    }

    pub async fn start_via(route: Route, settings: RedisSettings) -> Result<Self> {
        let RedisSettings {
            password,
            config,
            sentinel,
        } = settings;
        let program = Programs::get().await?.path("redis-server")?;
        let (port, folder) = (Port::reserve()?, Folder::throwaway()?);
        let proxy = match route {
            Route::Direct => None,
            Route::Proxied => Some(Proxy::start(port.address()).await?),
        };
        let mut role = String::new();
        if !sentinel {
            role = format!("save \"\"\nmasterauth {password}\nrepl-diskless-sync-delay 0");
            // Sentinels and clusters tell clients where to connect, and must name the proxy.
            if let Some(port) = proxy.as_ref().map(|proxy| proxy.address().port()) {
                role += &format!("\nreplica-announce-port {port}\ncluster-announce-port {port}");
            }
        }
        // In a file, since any user can read a command line.
        writeln!(
            folder.private_file("redis.conf")?,
            "bind 127.0.0.1\nport {port}\nrequirepass {password}\n{role}\n{config}"
        )?;
        // Redis writes its snapshots for all to read, so nobody else may enter.
        folder.close_to_others()?;
        let path = folder.path().to_owned();
        let recipe = Recipe {
            name: "Redis",
            url: format!("redis://default:{password}@{}", port.address()),
            command: Box::new(move || {
                let mut command = Command::new(&program);
                command.current_dir(&path).arg(path.join("redis.conf"));
                command.args(sentinel.then_some("--sentinel"));
                command
            }),
            probe: |service| {
                Box::pin(async {
                    Ok(redis::cmd("PING")
                        .exec_async(&mut connect(service).await?)
                        .await?)
                })
            },
            crash: Signal::SIGKILL,
            stop: Signal::SIGKILL,
        };
        Ok(Self {
            service: Service::start(recipe, port, folder).await?,
            password,
            proxy,
        })
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref()
    }

    /// The address that clients are given: its proxy's, if it has one.
    pub fn public_address(&self) -> SocketAddr {
        self.proxy().map_or(self.address(), Proxy::address)
    }

    pub fn password(&self) -> &str {
        &self.password
    }

    /// A new connection to this very process, whatever its role.
    pub async fn connect(&self) -> Result<MultiplexedConnection> {
        connect(&self.service).await
    }

    /// Runs one command on a new connection.
    pub async fn query<T: redis::FromRedisValue>(&self, words: &[&str]) -> Result<T> {
        Ok(redis::Cmd::new()
            .arg(words)
            .query_async(&mut self.connect().await?)
            .await?)
    }
}

async fn connect(service: &Service) -> Result<MultiplexedConnection> {
    let patience = Some(std::time::Duration::from_secs(30));
    let config = redis::AsyncConnectionConfig::new()
        .set_connection_timeout(patience)
        .set_response_timeout(patience);
    let client = redis::Client::open(service.url())?;
    Ok(client
        .get_multiplexed_async_connection_with_config(&config)
        .await?)
}

impl Deref for Redis {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.service
    }
}
