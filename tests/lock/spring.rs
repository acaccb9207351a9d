//! Locks in the format of Spring Integration's `RedisLockRegistry`. These tests play Spring's part
//! with plain commands; `load/peers/locks/run interop` runs the real one.

use futures_util::StreamExt;
use seckill::{
    internal::stack::{Cluster, Redis},
    lock::{Error, Lease, Lock, Locks},
};

use crate::rig::*;

const KEY: &str = "app:door";
const SPRING_CHANNEL: &str = "app-channel:app:door";

async fn spring_door(url: &str, lease: Lease) -> Lock {
    let locks = Locks::for_spring_registry(connect(url).await, "app");
    locks.lock("door", lease).unwrap()
}

async fn stored(redis: &Redis) -> Option<String> {
    redis.query(&["GET", KEY]).await.unwrap()
}

#[tokio::test]
async fn it_is_a_plain_string_that_is_renewed_and_whose_release_spring_hears() {
    let redis = redis().await;
    let client = redis::Client::open(redis.url()).unwrap();
    let mut spring = client.get_async_pubsub().await.unwrap();
    spring.psubscribe("app-channel:*").await.unwrap();
    let mut heard = async || -> String {
        let message = soon(spring.on_message().next()).await.unwrap();
        message.get_payload().unwrap()
    };

    let lock = spring_door(redis.url(), LONG).await.fenced();
    let guard = lock.acquire().await.unwrap();
    assert_eq!((guard.name(), guard.token()), (KEY, Some(1)));
    assert_eq!(stored(&redis).await.as_deref(), Some(guard.owner()));
    assert!(redis.query::<u64>(&["PTTL", KEY]).await.unwrap() <= 600_000);
    guard.extend(millis(900_000)).await.unwrap();
    assert!(redis.query::<u64>(&["PTTL", KEY]).await.unwrap() > 600_000);
    guard.release().await.unwrap();
    assert_eq!((stored(&redis).await, heard().await), (None, KEY.into()));

    let guard = lock.acquire().await.unwrap();
    assert!(lock.force_release().await.unwrap());
    assert_eq!(heard().await, KEY);
    soon(guard.lost()).await;
}

#[tokio::test]
async fn springs_own_lock_is_neither_taken_nor_renewed_nor_released() {
    let redis = redis().await;
    let lock = spring_door(redis.url(), LONG).await;
    for renews in [true, false] {
        let stale = lock.acquire().await.unwrap();
        redis.query::<()>(&["SET", KEY, "spring"]).await.unwrap();
        if renews {
            let extended = stale.extend(millis(5000)).await;
            assert!(matches!(extended, Err(Error::Lost { .. })));
        }
        assert!(matches!(stale.release().await, Err(Error::Lost { .. })));
        assert!(lock.try_acquire().await.unwrap().is_none());
        assert_eq!(stored(&redis).await.as_deref(), Some("spring"));

        // By default Spring releases without a message.
        let waiter = waiter(&lock).await;
        redis.query::<()>(&["UNLINK", KEY]).await.unwrap();
        soon(waiter).await.unwrap().release().await.unwrap();
    }
}

#[tokio::test]
async fn every_holder_acquires_in_redis_as_springs_do() {
    let redis = redis().await;
    let lock = spring_door(redis.url(), LONG).await;
    let guard = lock.acquire().await.unwrap();
    let (owner, waiter) = (owner_of(&lock).await, waiter(&lock).await);
    drop(guard);
    assert_ne!(soon(waiter).await.unwrap().owner(), owner);
}

#[tokio::test]
async fn a_process_that_spring_kept_overtaking_makes_up_for_it_by_handing_over() {
    let redis = redis().await;
    let lock = spring_door(redis.url(), LONG).await;
    eventually("a hand-over", async || {
        redis.query::<()>(&["SET", KEY, "spring"]).await.unwrap();
        let (first, second) = (waiter(&lock).await, waiter(&lock).await);
        for _ in 0..6 {
            let release = ["PUBLISH", SPRING_CHANNEL, KEY];
            let is_heard = async || redis.query::<u32>(&release).await.unwrap() == 1;
            eventually("the waiter hears a release", is_heard).await;
        }
        redis.query::<()>(&["UNLINK", KEY]).await.unwrap();
        let guard = soon(first).await.unwrap();
        let owner = owner_of(&lock).await;
        drop(guard);
        let successor = soon(second).await.unwrap();
        let is_same = successor.owner() == owner;
        successor.release().await.unwrap();
        is_same
    })
    .await;
}

#[tokio::test]
async fn on_a_cluster_it_is_replicated_and_its_waiter_listens_where_spring_publishes() {
    let cluster = Cluster::start().await.unwrap();
    let lock = spring_door(cluster.url(), LONG).await.acknowledged_by(1);
    let guard = acquire_replicated(&lock).await;
    let waiter = waiter(&spring_door(cluster.url(), LONG).await).await;
    let is_listening = async || {
        let mut channels = Vec::new();
        for node in cluster.nodes() {
            let on_node: Vec<String> = node.query(&["PUBSUB", "CHANNELS"]).await.unwrap();
            channels.extend(on_node);
        }
        channels == [SPRING_CHANNEL]
    };
    eventually("the waiter listens", is_listening).await;
    guard.release().await.unwrap();
    soon(waiter).await.unwrap().release().await.unwrap();
    eventually("nobody listens", async || !is_listening().await).await;
}
