//! A race's own throwaway Redis, Postgres and shop servers, and the links between them.

use std::{path::Path, process::Command, time::Duration};

use anyhow::Result;
use futures_util::future::try_join_all;

use super::{
    Fault, Plan, Target,
    stores::{PostgresGroup, RedisGroup, Topology},
};
use crate::stack::{Proxy, Route, Server, secret};

pub struct LocalStack {
    target: Target,
    pub(super) servers: Vec<Server>,
    /// Between the crowd and the servers. Only `drop-replies` needs them.
    server_proxies: Vec<Proxy>,
    pub(super) redis: RedisGroup,
    pub(super) postgres: PostgresGroup,
}

impl LocalStack {
    /// `binary` is the `seckill` program that the servers run.
    pub async fn start(
        binary: &Path,
        servers: usize,
        topology: Topology,
        plan: &Plan,
    ) -> Result<Self> {
        let has = |fault| plan.faults.contains(&fault);
        // A proxy costs time, so a race that does not need one has none.
        let route = match has(Fault::DropReplies) || has(Fault::SlowLink) || plan.distance_ms > 0 {
            true => Route::Proxied,
            false => Route::Direct,
        };
        let (redis, postgres) = tokio::try_join!(
            RedisGroup::start(topology, route),
            PostgresGroup::start(has(Fault::FailoverPostgres), route),
        )?;

        let (redis_url, database_url, token) = (redis.url(), postgres.url(), secret());
        let zookeeper = plan.zookeeper.clone().map(|it| ("ZOOKEEPER_URL", it));
        let adjust = move |serve: &mut Command| {
            serve.arg("--lab").envs(zookeeper.clone());
        };
        let start =
            |_| Server::start_with(binary, &redis_url, &database_url, &token, adjust.clone());
        let servers = try_join_all((0..servers).map(start)).await?;
        let mut addresses = Vec::from_iter(servers.iter().map(|server| server.address()));
        let mut server_proxies = Vec::new();
        if has(Fault::DropReplies) {
            server_proxies = try_join_all(addresses.into_iter().map(Proxy::start)).await?;
            addresses = server_proxies.iter().map(Proxy::address).collect();
        }

        let stack = Self {
            target: Target::new(addresses.iter().map(ToString::to_string), Some(&token))?,
            servers,
            server_proxies,
            redis,
            postgres,
        };
        stack.set_distance(plan.distance());
        Ok(stack)
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub async fn versions(&self) -> Result<[String; 2]> {
        Ok([self.redis.version().await?, self.postgres.version().await?])
    }

    /// Sets how long a round trip from a server to Redis or Postgres takes.
    pub(super) fn set_distance(&self, round_trip: Duration) {
        for proxy in [self.redis.proxies(), self.postgres.proxies()].concat() {
            proxy.delay(round_trip / 2);
        }
    }

    /// The links on which `drop-replies` loses replies, each with whose replies they are.
    pub(super) fn lossy_links(&self) -> Vec<(&'static str, Vec<&Proxy>)> {
        let mut links = vec![
            ("Postgres", self.postgres.proxies()),
            ("the servers", self.server_proxies.iter().collect()),
        ];
        // With replicas, the same proxies carry Redis's own traffic, which is not this fault's aim.
        if let RedisGroup::Single(_) = self.redis {
            links.insert(0, ("Redis", self.redis.proxies()));
        }
        links
    }

    /// Brings back whatever a failover killed, so that another is possible.
    pub(super) async fn mend(&self) -> Result<()> {
        tokio::try_join!(self.redis.mend(), self.postgres.mend()).map(drop)
    }
}
