//! The lock on Sentinel and on a cluster, through failovers. They are slow to start, so each test
//! takes one topology through several events.

use redis::AsyncCommands;
use seckill::{
    connection::Connection,
    internal::stack::{Cluster, Redis, Sentinel},
    lock::{Error, Guard, Lock, Locks},
};

use crate::rig::*;

/// Writes until the write lands on `primary`.
async fn until_writes_reach(connection: &mut Connection, key: &str, primary: &Redis) {
    let mark = primary.address().to_string();
    eventually("writes reach the new primary", async || {
        let _: Result<(), _> = connection.set(key, &mark).await;
        let stored = primary.query::<String>(&["GET", key]).await;
        stored.is_ok_and(|stored| stored == mark)
    })
    .await;
}

/// A replica that has just synced may be fed only after its first acknowledgement, a second later.
async fn acquire_replicated(lock: &Lock) -> Guard {
    soon(async {
        loop {
            match lock.acquire().await {
                Err(Error::NotReplicated { .. }) => {}
                outcome => return outcome.unwrap(),
            }
        }
    })
    .await
}

#[tokio::test]
async fn a_replicated_lock_and_its_waiter_outlive_a_sentinel_failover() {
    let group = Sentinel::start().await.unwrap();
    assert_eq!(count_to_300(group.url(), Some("gate")).await, 300);

    let mut connection = connect(group.url()).await;
    let lock = Locks::new(connection.clone()).lock("door", LONG).unwrap();
    let lock = lock.fenced().acknowledged_by(1);
    let guard = acquire_replicated(&lock).await;
    let token = guard.token().unwrap();
    let waiter = waiter(&door(group.url(), LONG).await.fenced()).await;

    group.fail_over().await.unwrap();
    let primary = group.primary().await.unwrap();
    until_writes_reach(&mut connection, "mark", primary).await;
    until_listeners(primary, 1).await;
    assert!(!waiter.is_finished());
    guard.release().await.unwrap();
    let successor = soon(waiter).await.unwrap();
    assert!(successor.token().unwrap() > token);
    successor.release().await.unwrap();

    let refusal = lock.acquire().await.unwrap_err();
    assert_eq!(refusal.to_string(), "0 of 1 replicas acknowledged the lock");
    until_free(primary).await;
}

#[tokio::test]
async fn the_connection_leaves_a_live_primary_that_sentinel_replaced() {
    let group = Sentinel::start().await.unwrap();
    let mut connection = connect(group.url()).await;
    let old = group.primary().await.unwrap();
    let mut servers = group.servers().iter();
    let new = servers.find(|s| s.address() != old.address()).unwrap();
    // Otherwise the sentinels would drive clients off the old primary by demoting it.
    let no_demotion = ["ACL", "SETUSER", "default", "-slaveof", "-replicaof"];
    old.query::<()>(&no_demotion).await.unwrap();

    eventually("the failover starts", async || {
        let failover = ["SENTINEL", "FAILOVER", "seckill"];
        group.sentinels()[0].query::<()>(&failover).await.is_ok()
    })
    .await;
    eventually("the connection has moved", async || {
        let port = redis::cmd("CONFIG").arg("GET").arg("port").clone();
        let port = port.query_async(&mut connection).await;
        port.is_ok_and(|port: std::collections::HashMap<String, u16>| {
            port["port"] == new.address().port()
        })
    })
    .await;

    group
        .sentinels()
        .iter()
        .for_each(|sentinel| sentinel.kill());
    until_writes_reach(&mut connection, "mark", new).await;
}

#[tokio::test]
async fn a_killed_primary_comes_back_as_a_replica() {
    let sentinel = async {
        let group = Sentinel::start().await.unwrap();
        let old = group.fail_over().await.unwrap();
        group.bring_back(old).await.unwrap();
        old.query::<String>(&["INFO", "replication"]).await.unwrap()
    };
    let cluster = async {
        let cluster = Cluster::start().await.unwrap();
        let old = cluster.fail_over("door").await.unwrap();
        cluster.bring_back(old).await.unwrap();
        old.query::<String>(&["INFO", "replication"]).await.unwrap()
    };
    let (sentinel, cluster) = tokio::join!(sentinel, cluster);
    assert!(sentinel.contains("role:slave"), "{sentinel}");
    assert!(cluster.contains("role:slave"), "{cluster}");
}

#[tokio::test]
async fn the_connection_leaves_a_cluster_primary_that_hangs() {
    let cluster = Cluster::start().await.unwrap();
    let mut connection = connect(cluster.url()).await;
    until_writes_reach(
        &mut connection,
        "door",
        cluster.primary_of("door").await.unwrap(),
    )
    .await;
    cluster.primary_of("door").await.unwrap().freeze();
    eventually("writes succeed again", async || {
        connection.set::<_, _, ()>("door", 1).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn on_a_cluster_names_with_and_without_braces_lock_and_outlive_a_failover() {
    let cluster = Cluster::start().await.unwrap();
    let mut connection = connect(cluster.url()).await;
    let locks = Locks::new(connection.clone());
    for name in ["plain", "seckill:{sale}:lock", "}{a}{b}", "größe 42"] {
        assert_eq!(count_to_300(cluster.url(), Some(name)).await, 300, "{name}");
        let lock = locks.lock(name, LONG).unwrap().fenced();
        let guard = lock.acquire().await.unwrap();
        assert_eq!(guard.token(), Some(1));
        assert!(lock.force_release().await.unwrap());
    }
    for name in ["a{b", "a}b", "a{}b"] {
        let refusal = locks.lock(name, LONG).unwrap_err();
        assert!(matches!(refusal, Error::StrayBrace { .. }), "{name}");
    }

    let lock = locks.lock("door", LONG).unwrap().acknowledged_by(1);
    let guard = acquire_replicated(&lock).await;
    let waiter = waiter(&door(cluster.url(), LONG).await).await;

    cluster.fail_over("door").await.unwrap();
    let primary = cluster.primary_of("door").await.unwrap();
    until_writes_reach(&mut connection, "{door}mark", primary).await;
    eventually("the waiter listens on the new primary", async || {
        let channels: Vec<String> = primary.query(&["PUBSUB", "SHARDCHANNELS"]).await.unwrap();
        channels == [CHANNEL]
    })
    .await;
    assert!(!waiter.is_finished());
    guard.release().await.unwrap();
    soon(waiter).await.unwrap().release().await.unwrap();
}
