//! The Redis and the Postgres of a race's own stack, each alone or with replicas.

use anyhow::{Result, bail};
use futures_util::future::try_join_all;

use crate::stack::{
    Cluster, Postgres, Proxy, Redis, RedisSettings, ReplicatedPostgres, Route, Sentinel,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Topology {
    #[default]
    Single,
    Sentinel,
    Cluster,
}

pub(super) enum RedisGroup {
    Single(Box<Redis>),
    Sentinel(Box<Sentinel>),
    Cluster(Cluster),
}

impl RedisGroup {
    pub async fn start(topology: Topology, route: Route) -> Result<Self> {
        Ok(match topology {
            Topology::Single => {
                let redis = Redis::start_via(route, RedisSettings::default()).await?;
                Self::Single(redis.into())
            }
            Topology::Sentinel => Self::Sentinel(Sentinel::start_via(route).await?.into()),
            Topology::Cluster => Self::Cluster(Cluster::start_via(route).await?),
        })
    }

    pub fn url(&self) -> String {
        match self {
            Self::Single(redis) => redis.url_via(redis.public_address()),
            Self::Sentinel(sentinel) => sentinel.url().into(),
            Self::Cluster(cluster) => cluster.url().into(),
        }
    }

    pub fn proxies(&self) -> Vec<&Proxy> {
        let processes = match self {
            Self::Single(redis) => vec![&**redis],
            Self::Sentinel(it) => it.servers().iter().chain(it.sentinels()).collect(),
            Self::Cluster(cluster) => cluster.nodes().iter().collect(),
        };
        processes.into_iter().filter_map(Redis::proxy).collect()
    }

    /// Such as `Redis 8.8.0`.
    pub async fn version(&self) -> Result<String> {
        let redis = self.primary_of("").await?;
        let info: redis::InfoDict = redis.query(&["INFO", "server"]).await?;
        Ok(match info.get::<String>("valkey_version") {
            Some(version) => format!("Valkey {version}"),
            None => format!(
                "Redis {}",
                info.get::<String>("redis_version").unwrap_or_default()
            ),
        })
    }

    /// The process that has the sale's gate.
    pub async fn primary_of(&self, sale: &str) -> Result<&Redis> {
        match self {
            Self::Single(redis) => Ok(redis),
            Self::Sentinel(sentinel) => sentinel.primary().await,
            Self::Cluster(cluster) => cluster.primary_of(&stock_key(sale)).await,
        }
    }

    /// Kills that process, and returns once its replica has taken over.
    pub async fn fail_over(&self, sale: &str) -> Result<()> {
        match self {
            Self::Single(_) => bail!("a single Redis has no replica"),
            Self::Sentinel(sentinel) => sentinel.fail_over().await.map(drop),
            Self::Cluster(cluster) => cluster.fail_over(&stock_key(sale)).await.map(drop),
        }
    }

    /// Brings back, as a replica, the primary that a failover killed.
    pub async fn mend(&self) -> Result<()> {
        let is_dead = |redis: &&Redis| redis.pid().is_none();
        if let Self::Sentinel(sentinel) = self
            && let Some(dead) = sentinel.servers().iter().find(is_dead)
        {
            sentinel.bring_back(dead).await?;
        }
        if let Self::Cluster(cluster) = self
            && let Some(dead) = cluster.nodes().iter().find(is_dead)
        {
            cluster.bring_back(dead).await?;
        }
        Ok(())
    }
}

fn stock_key(sale: &str) -> String {
    format!("seckill:{{{sale}}}:stock")
}

pub(super) struct PostgresGroup {
    servers: PostgresServers,
    /// One for each server, or none.
    proxies: Vec<Proxy>,
}

enum PostgresServers {
    Single(Box<Postgres>),
    Replicated(Box<ReplicatedPostgres>),
}

impl PostgresGroup {
    pub async fn start(with_replica: bool, route: Route) -> Result<Self> {
        let servers = match with_replica {
            true => PostgresServers::Replicated(ReplicatedPostgres::start().await?.into()),
            false => PostgresServers::Single(Postgres::start().await?.into()),
        };
        let proxied = match (route, &servers) {
            (Route::Direct, _) => &[],
            (_, PostgresServers::Single(postgres)) => std::slice::from_ref(&**postgres),
            (_, PostgresServers::Replicated(pair)) => pair.servers(),
        };
        let proxies = try_join_all(proxied.iter().map(|it| Proxy::start(it.address()))).await?;
        Ok(Self { servers, proxies })
    }

    pub fn url(&self) -> String {
        match (&self.servers, &self.proxies[..]) {
            (PostgresServers::Single(postgres), [proxy]) => postgres.url_via(proxy.address()),
            (PostgresServers::Single(postgres), _) => postgres.url().into(),
            (PostgresServers::Replicated(pair), [first, second]) => {
                pair.url_via([first.address(), second.address()])
            }
            (PostgresServers::Replicated(pair), _) => pair.url().into(),
        }
    }

    pub fn proxies(&self) -> Vec<&Proxy> {
        self.proxies.iter().collect()
    }

    pub async fn version(&self) -> Result<String> {
        let mut connection = self.primary().connect().await?;
        let version = sqlx::query_scalar("SHOW server_version").fetch_one(&mut connection);
        let version: String = version.await?;
        Ok(format!("Postgres {version}"))
    }

    pub fn primary(&self) -> &Postgres {
        match &self.servers {
            PostgresServers::Single(postgres) => postgres,
            PostgresServers::Replicated(pair) => pair.primary(),
        }
    }

    /// Kills the primary, and returns once its replica takes commits.
    pub async fn fail_over(&self) -> Result<()> {
        match &self.servers {
            PostgresServers::Single(_) => bail!("a single Postgres has no replica"),
            PostgresServers::Replicated(pair) => pair.fail_over().await,
        }
    }

    /// Brings back, as the replica, the primary that a failover killed.
    pub async fn mend(&self) -> Result<()> {
        match &self.servers {
            PostgresServers::Single(_) => Ok(()),
            PostgresServers::Replicated(pair) => pair.mend().await,
        }
    }
}
