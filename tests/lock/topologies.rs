//! The lock on Sentinel and on a cluster, through failovers. They are slow to start, so each test
//! takes one topology through several events.

use futures_util::{StreamExt, stream};
use redis::AsyncCommands;
use seckill::{
    connection::Connection,
    internal::stack::{Cluster, Redis, Sentinel},
    lock::{Error, Locks},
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

/// A waiter on another connection hears a release, once `primary` lists it under `listing`.
async fn assert_woken_by_message(url: &str, primary: &Redis, listing: &str) {
    let (holder, lock) = (door(url, LONG).await, door(url, LONG).await);
    let is_listening = async || {
        let channels: Vec<String> = primary.query(&["PUBSUB", listing]).await.unwrap();
        channels.iter().any(|channel| channel == CHANNEL)
    };
    ends_by_message(async || {
        eventually("nobody listens", async || !is_listening().await).await;
        let guard = holder.acquire().await.unwrap();
        let tries = calls(primary, "pttl").await;
        let waiter = waiter(&lock).await;
        // It tries once before it subscribes and once after. Only then does it wait.
        eventually("the waiter waits", async || {
            is_listening().await && calls(primary, "pttl").await >= tries + 2
        })
        .await;
        guard.release().await.unwrap();
        waiter.await.unwrap().release().await.unwrap();
    })
    .await;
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
    assert_woken_by_message(group.url(), primary, "CHANNELS").await;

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
    assert_woken_by_message(cluster.url(), primary, "SHARDCHANNELS").await;
}

#[tokio::test]
async fn thousands_of_names_are_held_and_renewed_at_once_on_a_cluster() {
    let cluster = Cluster::start().await.unwrap();
    let (locks, rival) = (process(cluster.url()).await, process(cluster.url()).await);
    let acquires = stream::iter(0..2000).map(async |number| {
        let lock = locks.lock(&format!("order:{number}"), LONG).unwrap();
        let guard = lock.acquire().await.unwrap();
        let unrenewed_end = tokio::time::Instant::now() + guard.time_left();
        (guard, unrenewed_end)
    });
    let guards: Vec<_> = soon(acquires.buffer_unordered(100).collect()).await;
    assert_eq!(locks.in_use(), 2000);

    eventually("every lease is renewed", async || {
        let now = tokio::time::Instant::now();
        (guards.iter()).all(|(guard, end)| now + guard.time_left() > *end + millis(500))
    })
    .await;
    for (guard, _) in guards.iter().step_by(100) {
        let lock = rival.lock(guard.name(), LONG).unwrap();
        assert!(lock.try_acquire().await.unwrap().is_none());
    }
    drop(guards);
    for node in cluster.nodes() {
        let is_empty = async || node.query::<u32>(&["DBSIZE"]).await.unwrap() == 0;
        eventually("every lock is released", is_empty).await;
    }
    eventually("the queues are gone", async || locks.in_use() == 0).await;
}
