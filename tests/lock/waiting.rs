//! Waiting for a lock: who is woken, by what, and in which order.

use std::{cell::RefCell, collections::HashSet};

use futures_util::{StreamExt, future::join_all};
use seckill::lock::steps::{self, Attempt};

use crate::rig::*;

#[tokio::test]
async fn a_try_and_a_short_wait_give_up_on_a_held_lock() {
    let redis = redis().await;
    let here = door(redis.url(), LONG).await;
    let guard = here.acquire().await.unwrap();
    for lock in [here, door(redis.url(), LONG).await] {
        assert!(lock.try_acquire().await.unwrap().is_none());
        let start = tokio::time::Instant::now();
        assert!(lock.acquire_within(millis(50)).await.unwrap().is_none());
        assert!(start.elapsed() >= millis(50));
    }
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_release_between_a_failed_try_and_the_subscription_is_not_missed() {
    let redis = redis().await;
    let (proxy, url) = proxied(&redis).await;
    let (holder, lock) = (door(redis.url(), LONG).await, door(&url, LONG).await);
    ends_by_message(async || {
        let guard = holder.acquire().await.unwrap();
        let tries = calls(&redis, "pttl").await;
        proxy.pause_replies();
        let waiter = waiter(&lock).await;
        eventually("the try has failed", async || {
            calls(&redis, "pttl").await > tries
        })
        .await;
        guard.release().await.unwrap();
        proxy.resume();
        waiter.await.unwrap().release().await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_waiter_whose_connection_drops_subscribes_again_and_is_woken() {
    let redis = redis().await;
    let lock = door(redis.url(), LONG).await;
    ends_by_message(async || {
        let guard = door(redis.url(), LONG).await.acquire().await.unwrap();
        until_listeners(&redis, 0).await;
        let waiter = waiter(&lock).await;
        until_listeners(&redis, 1).await;
        let killed = redis.query(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
        assert_eq!(killed.ok(), Some(1));
        until_listeners(&redis, 1).await;
        tokio::time::sleep(millis(50)).await;
        guard.release().await.unwrap();
        waiter.await.unwrap().release().await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_plain_string_counts_as_held_and_its_silent_removal_is_noticed() {
    let redis = redis().await;
    let set = ["SET", "door", "theirs", "NX"];
    redis.query::<()>(&set).await.unwrap();
    let lock = door(redis.url(), LONG).await;
    assert!(lock.try_acquire().await.unwrap().is_none());
    let holder = lock.inspect().await.unwrap().unwrap();
    assert_eq!((&*holder.owner, holder.time_left), ("theirs", None));
    assert!(lock.force_release().await.unwrap());

    redis.query::<()>(&set).await.unwrap();
    let waiter = waiter(&lock).await;
    until_listeners(&redis, 1).await;
    redis.query::<()>(&["DEL", "door"]).await.unwrap();
    soon(waiter).await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn local_waiters_are_served_in_order_and_send_nothing_while_they_wait() {
    let redis = redis().await;
    let lock = door(redis.url(), LONG).await;
    let guard = lock.acquire().await.unwrap();
    let mut waiters = Vec::new();
    for _ in 0..10 {
        waiters.push(waiter(&lock).await);
    }
    assert_eq!(calls(&redis, "pttl").await, 1);
    drop(guard);
    // Were a later one served first, it would keep its guard and block this one.
    for waiter in waiters {
        drop(soon(waiter).await.unwrap());
    }
}

#[tokio::test]
async fn busy_processes_get_equal_shares() {
    let redis = redis().await;
    let first = door(redis.url(), LONG).await.acquire().await.unwrap();
    let holders = RefCell::new(Vec::new());
    let processes = join_all((0..3).map(async |process| {
        let lock = door(redis.url(), LONG).await;
        join_all((0..4).map(async |_| {
            while holders.borrow().len() < 3000 {
                let _guard = lock.acquire().await.unwrap();
                let owner = owner_of(&lock).await;
                holders.borrow_mut().push((process, owner));
            }
        }))
        .await;
    }));
    let open = async {
        until_listeners(&redis, 3).await;
        drop(first);
    };
    soon(async { tokio::join!(processes, open) }).await;

    let holders = holders.into_inner();
    let acquisitions: Vec<_> = holders.chunk_by(|a, b| a.1 == b.1).collect();
    let total = acquisitions.len();
    assert!(acquisitions.iter().all(|holders| holders.len() <= 32));
    let owners: HashSet<_> = holders.iter().map(|holder| &holder.1).collect();
    assert_eq!(owners.len(), total, "two acquisitions overlapped");
    for process in 0..3 {
        let share = acquisitions.iter().filter(|it| it[0].0 == process).count();
        assert!(share * 6 > total, "{share} of {total}");
    }
}

#[tokio::test]
async fn busy_processes_do_not_starve_one_that_is_far_from_redis() {
    let redis = redis().await;
    let (mut far, client) = (connect(redis.url()).await, redis::Client::open(redis.url()));
    let mut releases = client.unwrap().get_async_pubsub().await.unwrap();
    releases.subscribe(CHANNEL).await.unwrap();
    let far_process = async {
        loop {
            releases.on_message().next().await;
            tokio::time::sleep(millis(12)).await;
            let attempt = steps::try_acquire(&mut far, "door", "far", millis(600_000)).await;
            if let Attempt::Acquired { .. } = attempt.unwrap() {
                return;
            }
        }
    };
    let near_processes = join_all((0..2).map(async |_| {
        let lock = door(redis.url(), LONG).await;
        while let Ok(guard) = lock.acquire().await {
            tokio::time::sleep(millis(60)).await;
            guard.release().await.unwrap();
        }
    }));
    tokio::select! {
        () = soon(far_process) => {}
        _ = near_processes => panic!("an acquire failed"),
    }
}
