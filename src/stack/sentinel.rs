//! A primary, its replica, and three sentinels that promote the replica when the primary dies.

use std::collections::HashMap;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use super::{
    Redis, RedisSettings, Route,
    replication::{is_primary, is_synced_replica, until},
    secret,
};

const MASTER_NAME: &str = "seckill";
const SENTINELS: usize = 3;

/// Five processes with one password. A dead primary is noticed after a second.
#[derive(Debug)]
pub struct Sentinel {
    sentinels: Vec<Redis>,
    servers: [Redis; 2],
    url: String,
}

impl Sentinel {
    /// Returns once a failover is possible.
    pub async fn start() -> Result<Self> {
        Self::start_via(Route::Direct).await
    }

    pub async fn start_via(route: Route) -> Result<Self> {
        let password = secret();
        let start = |config: String, sentinel| {
            Redis::start_via(
                route,
                RedisSettings {
                    password: password.clone(),
                    config,
                    sentinel,
                },
            )
        };
        let primary = start(String::new(), false).await?;
        let port = primary.public_address().port();
        let replica = start(format!("replicaof 127.0.0.1 {port}"), false).await?;
        // A sentinel that misses the replica at first looks again only after ten seconds.
        until("the replica has synced", || is_synced_replica(&replica)).await?;

        let config = format!(
            "sentinel monitor {MASTER_NAME} 127.0.0.1 {port} 2\n\
             sentinel auth-pass {MASTER_NAME} {password}\n\
             sentinel down-after-milliseconds {MASTER_NAME} 1000\n\
             sentinel failover-timeout {MASTER_NAME} 3000"
        );
        let sentinels = try_join_all((0..SENTINELS).map(|_| start(config.clone(), true))).await?;
        for sentinel in &sentinels {
            // They find each other sooner, and pause for less time after a lack of CPU. At the usual
            // period of a ping, a new primary could count as dead before they have reconnected.
            let words = "SENTINEL DEBUG PUBLISH-PERIOD 250 INFO-PERIOD 1000 TILT-PERIOD 2000 \
                         PING-PERIOD 250";
            let words = words.split(' ');
            sentinel.query::<()>(&words.collect::<Vec<_>>()).await?;
        }

        let hosts: Vec<_> = sentinels
            .iter()
            .map(|s| s.public_address().to_string())
            .collect();
        let hosts = hosts.join(",");
        let group = Self {
            url: format!("redis+sentinel://default:{password}@{hosts}/{MASTER_NAME}"),
            sentinels,
            servers: [primary, replica],
        };
        until("the sentinels have met", || group.can_fail_over()).await?;
        Ok(group)
    }

    /// With the password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The primary and the replica, in no fixed order.
    pub fn servers(&self) -> &[Redis] {
        &self.servers
    }

    pub fn sentinels(&self) -> &[Redis] {
        &self.sentinels
    }

    /// The server that the first sentinel that answers names as the primary.
    pub async fn primary(&self) -> Result<&Redis> {
        let sentinel = self.sentinels.iter().find(|s| s.pid().is_some());
        let words = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER_NAME];
        let (_host, port): (String, u16) = (sentinel.context("no sentinel is running")?)
            .query(&words)
            .await?;
        (self
            .servers
            .iter()
            .find(|s| s.public_address().port() == port))
        .context("the sentinels name a server that is not ours")
    }

    /// Kills the primary, and returns it once the replica has taken its place.
    pub async fn fail_over(&self) -> Result<&Redis> {
        let old = self.primary().await?;
        old.kill();
        until("the replica is promoted", || async {
            is_primary(self.primary().await?).await
        })
        .await?;
        Ok(old)
    }

    /// Starts a killed server again, and returns once another failover is possible.
    pub async fn bring_back(&self, server: &Redis) -> Result<()> {
        server.restart().await?;
        // Either may be the replica by then, since sentinels can also fail over by themselves.
        until("a replica has synced again", || async {
            let synced = try_join_all(self.servers.iter().map(is_synced_replica)).await?;
            Ok(synced.contains(&true) && self.can_fail_over().await?)
        })
        .await
    }

    async fn can_fail_over(&self) -> Result<bool> {
        for sentinel in self.sentinels.iter().filter(|s| s.pid().is_some()) {
            for (peers, expected) in [("SENTINELS", SENTINELS - 1), ("REPLICAS", 1)] {
                let peers: Vec<HashMap<String, String>> =
                    sentinel.query(&["SENTINEL", peers, MASTER_NAME]).await?;
                let is_well = |peer: &&HashMap<_, String>| {
                    peer.get("flags").is_some_and(|flags| {
                        !flags.contains("s_down") && !flags.contains("disconnected")
                    })
                };
                if peers.iter().filter(is_well).count() < expected {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
