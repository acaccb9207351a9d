//! A race's own throwaway Redis, Postgres and shop servers.

use std::path::Path;

use anyhow::{Result, bail};
use futures_util::future::try_join_all;

use super::{Fault, Plan, Target};
use crate::stack::{Cluster, Postgres, Proxy, Redis, Sentinel, Service, Shop, secret};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Topology {
    #[default]
    Single,
    Sentinel,
    Cluster,
}

pub struct LocalStack {
    target: Target,
    shops: Vec<Shop>,
    /// Only for `drop-replies`: whose replies pass through each group.
    proxies: Vec<(&'static str, Vec<Proxy>)>,
    redis: RedisGroup,
    postgres: Postgres,
}

pub(super) enum RedisGroup {
    Single(Box<Redis>),
    Sentinel(Box<Sentinel>),
    Cluster(Cluster),
}

impl LocalStack {
    /// `binary` is the `seckill` program that the servers run.
    pub async fn start(
        binary: &Path,
        servers: usize,
        topology: Topology,
        plan: &Plan,
    ) -> Result<Self> {
        let (redis, postgres) = tokio::try_join!(RedisGroup::start(topology), Postgres::start())?;
        let mut proxies = Vec::new();
        let mut reach = async |whose, services: Vec<&Service>| -> Result<Vec<String>> {
            if !plan.faults.contains(&Fault::DropReplies) {
                return Ok(services
                    .iter()
                    .map(|service| service.url().to_owned())
                    .collect());
            }
            let group = try_join_all(
                services
                    .iter()
                    .map(|service| Proxy::start(service.address())),
            )
            .await?;
            let urls = services
                .iter()
                .zip(&group)
                .map(|(service, proxy)| service.url_via(proxy.address()));
            let urls = urls.collect();
            proxies.push((whose, group));
            Ok(urls)
        };

        let redis_url = match &redis {
            RedisGroup::Single(redis) => reach("Redis", vec![redis]).await?.remove(0),
            // These tell their clients where to connect, so no proxy can stand in between.
            RedisGroup::Sentinel(sentinel) => sentinel.url().to_owned(),
            RedisGroup::Cluster(cluster) => cluster.url().to_owned(),
        };
        let database_url = reach("Postgres", vec![&postgres]).await?.remove(0);
        let token = secret();
        let shops = try_join_all(
            (0..servers).map(|_| Shop::start(binary, &redis_url, &database_url, &token)),
        )
        .await?;
        let urls = reach("the servers", shops.iter().map(|shop| &**shop).collect()).await?;
        Ok(Self {
            target: Target::new(urls, Some(&token))?,
            shops,
            proxies,
            redis,
            postgres,
        })
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Such as `Redis 8.8.0`.
    pub async fn versions(&self) -> Result<Vec<String>> {
        let info: redis::InfoDict = self
            .redis
            .primary_of("")
            .await?
            .query(&["INFO", "server"])
            .await?;
        let redis = match info.get::<String>("valkey_version") {
            Some(version) => format!("Valkey {version}"),
            None => format!(
                "Redis {}",
                info.get::<String>("redis_version").unwrap_or_default()
            ),
        };
        let mut connection = self.postgres.connect().await?;
        let postgres: String = sqlx::query_scalar("SHOW server_version")
            .fetch_one(&mut connection)
            .await?;
        Ok(vec![redis, format!("Postgres {postgres}")])
    }

    pub(super) fn shops(&self) -> &[Shop] {
        &self.shops
    }

    pub(super) fn proxies(&self) -> &[(&'static str, Vec<Proxy>)] {
        &self.proxies
    }

    pub(super) fn redis(&self) -> &RedisGroup {
        &self.redis
    }

    pub(super) fn postgres(&self) -> &Postgres {
        &self.postgres
    }
}

impl RedisGroup {
    async fn start(topology: Topology) -> Result<Self> {
        Ok(match topology {
            Topology::Single => Self::Single(Redis::start().await?.into()),
            Topology::Sentinel => Self::Sentinel(Sentinel::start().await?.into()),
            Topology::Cluster => Self::Cluster(Cluster::start().await?),
        })
    }

    /// The process that holds the sale's gate.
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
