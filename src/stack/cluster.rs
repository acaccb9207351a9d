//! A Redis Cluster of three primaries, each with a replica.

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use super::{
    Port, Redis, RedisSettings, Route,
    replication::{is_primary, is_synced_replica, until},
    secret,
};

const SHARDS: usize = 3;
const SLOTS: usize = 16384;

/// A replica may take over however long it was cut off, and sound shards serve while one is down.
const CONFIG: &str = "cluster-enabled yes
cluster-node-timeout 1500
cluster-replica-validity-factor 0
cluster-require-full-coverage no
cluster-allow-replica-migration no
repl-ping-replica-period 1";

/// Six processes with one password. A dead primary is noticed after a second and a half.
#[derive(Debug)]
pub struct Cluster {
    /// Node `n` and node `n + SHARDS` serve the same slots.
    nodes: Vec<Redis>,
    bus_ports: Vec<Port>,
    url: String,
}

impl Cluster {
    /// Returns once every slot is served and a failover is possible.
    pub async fn start() -> Result<Self> {
        Self::start_via(Route::Direct).await
    }

    pub async fn start_via(route: Route) -> Result<Self> {
        let password = secret();
        let bus_ports = (0..SHARDS * 2).map(|_| Port::reserve());
        let bus_ports = bus_ports.collect::<Result<Vec<_>>>()?;
        let nodes = try_join_all(bus_ports.iter().map(|bus_port| {
            Redis::start_via(
                route,
                RedisSettings {
                    password: password.clone(),
                    config: format!("{CONFIG}\ncluster-port {bus_port}"),
                    sentinel: false,
                },
            )
        }))
        .await?;

        let hosts: Vec<_> = nodes
            .iter()
            .map(|n| n.public_address().to_string())
            .collect();
        let cluster = Self {
            url: format!("redis+cluster://default:{password}@{}", hosts.join(",")),
            nodes,
            bus_ports,
        };
        cluster.form().await?;
        until("the cluster has formed", || cluster.can_fail_over()).await?;
        Ok(cluster)
    }

    /// With the password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Primaries and replicas, in no fixed order.
    pub fn nodes(&self) -> &[Redis] {
        &self.nodes
    }

    /// The running primary that has `key`.
    pub async fn primary_of(&self, key: &str) -> Result<&Redis> {
        let any = self.running().next().context("no node is running")?;
        let slot: usize = any.query(&["CLUSTER", "KEYSLOT", key]).await?;
        let shard = (0..SHARDS).rfind(|&shard| first_slot(shard) <= slot);
        for node in self.nodes.iter().skip(shard.unwrap_or(0)).step_by(SHARDS) {
            if node.pid().is_some() && is_primary(node).await? {
                return Ok(node);
            }
        }
        anyhow::bail!("slot {slot} has no primary")
    }

    /// Kills the primary that has `key`, and returns it once its replica has taken its place.
    pub async fn fail_over(&self, key: &str) -> Result<&Redis> {
        let old = self.primary_of(key).await?;
        old.kill();
        until("the replica is promoted", || async {
            Ok(self.primary_of(key).await.is_ok())
        })
        .await?;
        Ok(old)
    }

    /// Starts a killed node again, and returns once it is a replica that could take over.
    pub async fn bring_back(&self, node: &Redis) -> Result<()> {
        node.restart().await?;
        until("the old primary is a replica", || self.can_fail_over()).await
    }

    async fn form(&self) -> Result<()> {
        let (primaries, replicas) = self.nodes.split_at(SHARDS);
        for (shard, primary) in primaries.iter().enumerate() {
            let mut slots = redis::pipe();
            slots.cmd("CLUSTER").arg("SET-CONFIG-EPOCH").arg(shard + 1);
            slots.cmd("CLUSTER").arg("ADDSLOTSRANGE");
            slots.arg(first_slot(shard)).arg(first_slot(shard + 1) - 1);
            slots.exec_async(&mut primary.connect().await?).await?;
        }
        // Introducing every pair is quicker than leaving it to gossip.
        for (index, node) in self.nodes.iter().enumerate() {
            for (other, bus_port) in self.nodes.iter().zip(&self.bus_ports).take(index) {
                let (port, bus_port) = (
                    other.public_address().port().to_string(),
                    bus_port.to_string(),
                );
                let meet = ["CLUSTER", "MEET", "127.0.0.1", &port, &bus_port];
                node.query::<()>(&meet).await?;
            }
        }
        for (primary, replica) in primaries.iter().zip(replicas) {
            let id: String = primary.query(&["CLUSTER", "MYID"]).await?;
            until("a replica has met its primary", || async {
                replica.query::<()>(&["CLUSTER", "REPLICATE", &id]).await?;
                Ok(true)
            })
            .await?;
        }
        Ok(())
    }

    /// Whether each shard has a replica with its data, and every node knows that.
    async fn can_fail_over(&self) -> Result<bool> {
        let mut synced = 0;
        for node in self.running() {
            let info: String = node.query(&["CLUSTER", "INFO"]).await?;
            let view: String = node.query(&["CLUSTER", "NODES"]).await?;
            let has_settled = info.contains("cluster_state:ok")
                && info.contains(&format!("cluster_slots_ok:{SLOTS}"))
                && view.matches("slave").count() == SHARDS
                && !view.contains("fail");
            if !has_settled {
                return Ok(false);
            }
            synced += usize::from(is_synced_replica(node).await?);
        }
        Ok(synced == SHARDS)
    }

    fn running(&self) -> impl Iterator<Item = &Redis> {
        self.nodes.iter().filter(|node| node.pid().is_some())
    }
}

fn first_slot(shard: usize) -> usize {
    shard * SLOTS / SHARDS
}
