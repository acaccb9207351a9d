//! Waiting for a lock: who is woken, by what, and in which order.

use std::{cell::RefCell, collections::HashSet};

use futures_util::{StreamExt, future::join_all};
use seckill::lock::{
    Guard, Lease, Lock,
    steps::{self, Attempt},
};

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
    let (holder, lock) = (door(redis.url(), LONG).await, door(redis.url(), LONG).await);
    ends_by_message(async || {
        let guard = holder.acquire().await.unwrap();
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

/// Whether a waiter for `next` gets the very hold that a holder of `first` drops after `work`.
async fn is_handed_over(first: &Lock, next: &Lock, work: impl AsyncFn(&Guard)) -> bool {
    let guard = first.acquire().await.unwrap();
    let (owner, waiter) = (guard.owner().to_owned(), waiter(next).await);
    work(&guard).await;
    drop(guard);
    let successor = soon(waiter).await.unwrap();
    let is_same = successor.owner() == owner;
    successor.release().await.unwrap();
    is_same
}

#[tokio::test]
async fn a_lock_is_handed_over_only_unchanged_fresh_and_with_its_holders_consent() {
    let redis = redis().await;
    let locks = process(redis.url()).await;
    let lock = locks.lock("door", LONG).unwrap();
    let other_lease = locks.lock("door", Lease::default()).unwrap();
    eventually("a hand-over", async || {
        is_handed_over(&lock, &lock, async |_| ()).await
    })
    .await;

    assert!(!is_handed_over(&lock, &other_lease, async |_| ()).await);
    let forbid = async |guard: &Guard| guard.allow_hand_over(false);
    assert!(!is_handed_over(&lock, &lock, forbid).await);
    let extend = async |guard: &Guard| guard.extend(millis(700_000)).await.unwrap();
    assert!(!is_handed_over(&lock, &lock, extend).await);
    let dawdle = async |_: &Guard| tokio::time::sleep(millis(60)).await;
    assert!(!is_handed_over(&lock, &lock, dawdle).await);
}

#[tokio::test]
async fn a_waiter_is_not_handed_a_lock_whose_lease_ran_out() {
    let redis = redis().await;
    let lock = door(redis.url(), Lease::Watchdog(millis(1500))).await;
    let guard = lock.acquire().await.unwrap();
    let (owner, waiter) = (guard.owner().to_owned(), waiter(&lock).await);
    drop(guard);
    // The whole process freezes, watchdog and all, with the hand-over under way.
    std::thread::sleep(millis(1600));

    let successor = soon(waiter).await.unwrap();
    assert_ne!(successor.owner(), owner);
    successor.release().await.unwrap();
}

#[tokio::test]
async fn a_lock_handed_to_a_waiter_who_gave_up_is_released() {
    let redis = redis().await;
    let lock = door(redis.url(), LONG).await;
    let guard = lock.acquire().await.unwrap();
    let waiter = waiter(&lock).await;
    drop(guard);
    waiter.abort();
    until_free(&redis).await;
}

#[tokio::test]
async fn busy_processes_take_turns() {
    let redis = redis().await;
    let gate = door(redis.url(), LONG).await.acquire().await.unwrap();
    let turns = RefCell::new(Vec::new());
    let processes = join_all((0..3).map(async |process| {
        let lock = door(redis.url(), LONG).await;
        join_all((0..4).map(async |_| {
            while turns.borrow().len() < 3000 {
                let guard = lock.acquire().await.unwrap();
                turns.borrow_mut().push((process, guard.owner().to_owned()));
                tokio::task::yield_now().await;
            }
        }))
        .await;
    }));
    let open = async {
        until_listeners(&redis, 3).await;
        drop(gate);
    };
    soon(async { tokio::join!(processes, open) }).await;

    let turns = turns.into_inner();
    let holds: Vec<_> = turns.chunk_by(|a, b| a.1 == b.1).collect();
    assert!(holds.iter().all(|hold| hold.len() <= 32));
    let owners: HashSet<_> = turns.iter().map(|turn| &turn.1).collect();
    assert_eq!(owners.len(), holds.len(), "two holds overlapped");
    for process in 0..3 {
        let share = holds.iter().filter(|hold| hold[0].0 == process).count();
        assert!(share * 6 > holds.len(), "{share} of {}", holds.len());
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
