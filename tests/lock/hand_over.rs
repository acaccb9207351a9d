//! When a holder passes the lock to the next in its process, and why no late write gains by it.

use std::time::Duration;

use futures_util::FutureExt;
use redis::{Script, ScriptInvocation};
use seckill::lock::{Guard, Lease, Lock};
use tokio::time::{Instant, sleep};

use crate::rig::*;

/// Writes only for the lock's owner, whose id is the last argument. It counts every run.
fn checked_write() -> Script {
    Script::new(
        "redis.call('INCR', KEYS[3])
         if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return 0 end
         return redis.call('INCR', KEYS[2])",
    )
}

fn on_door(script: &Script) -> ScriptInvocation<'_> {
    script.key(&["door", "{door}writes", "{door}runs"])
}

/// Whether a waiter for `next` gets the very acquisition that `guard` leaves after `work`.
async fn passes_on(guard: Guard, next: &Lock, work: impl AsyncFn(&Guard)) -> bool {
    let (owner, waiter) = (owner_of(next).await, waiter(next).await);
    work(&guard).await;
    drop(guard);
    let successor = soon(waiter).await.unwrap();
    let is_same = successor.owner() == owner;
    successor.release().await.unwrap();
    is_same
}

async fn is_handed_over(first: &Lock, next: &Lock, work: impl AsyncFn(&Guard)) -> bool {
    passes_on(first.acquire().await.unwrap(), next, work).await
}

/// A busy machine may be too slow for any one hand-over, so one is enough.
async fn assert_handed_over(lock: &Lock, work: impl AsyncFn(&Guard) + Copy) {
    eventually("a hand-over", async || {
        is_handed_over(lock, lock, work).await
    })
    .await;
}

#[tokio::test]
async fn a_lock_is_handed_over_only_unchanged_and_fresh() {
    let redis = redis().await;
    let locks = process(redis.url()).await;
    let lock = locks.lock("door", LONG).unwrap();
    let other_lease = locks.lock("door", Lease::default()).unwrap();
    assert_handed_over(&lock, async |guard| drop(format!("{guard:?}"))).await;

    assert!(!is_handed_over(&lock, &other_lease, async |_| ()).await);
    let extend = async |guard: &Guard| guard.extend(millis(700_000)).await.unwrap();
    assert!(!is_handed_over(&lock, &lock, extend).await);
    let dawdle = async |_: &Guard| sleep(millis(510)).await;
    assert!(!is_handed_over(&lock, &lock, dawdle).await);
}

#[tokio::test]
async fn a_lock_far_from_redis_is_still_handed_over() {
    let redis = redis().await;
    let (proxy, url) = proxied(&redis).await;
    let lock = door(&url, LONG).await;
    eventually("a hand-over", async || {
        proxy.pause_replies();
        let distance = sleep(millis(60)).map(|()| proxy.resume());
        let (guard, ()) = tokio::join!(lock.acquire(), distance);
        passes_on(guard.unwrap(), &lock, async |_| ()).await
    })
    .await;
}

#[tokio::test]
async fn a_late_write_with_the_last_holders_id_is_refused() {
    let redis = redis().await;
    let (lock, script) = (door(redis.url(), LONG).await, checked_write());
    let guard = lock.acquire().await.unwrap();
    let (owner, waiter) = (guard.owner().to_owned(), waiter(&lock).await);
    drop(guard);
    let _successor = soon(waiter).await.unwrap();

    let (mut late, mut socket) = (on_door(&script), connect(redis.url()).await);
    let written: u32 = late.arg(owner).invoke_async(&mut socket).await.unwrap();
    assert_eq!(written, 0);
}

#[tokio::test]
async fn an_invoked_script_allows_a_hand_over_only_once_it_is_answered() {
    let redis = redis().await;
    let (lock, script) = (door(redis.url(), LONG).await, &checked_write());
    let answered = async |guard: &Guard| {
        assert!(guard.invoke::<u32>(on_door(script)).await.unwrap() > 0);
    };
    assert_handed_over(&lock, answered).await;

    let cancelled_then_answered = async |guard: &Guard| {
        let first = guard.invoke::<u32>(on_door(script));
        assert!(first.now_or_never().is_none());
        answered(guard).await;
    };
    assert!(!is_handed_over(&lock, &lock, cancelled_then_answered).await);
}

#[tokio::test]
async fn an_invoked_script_that_arrives_during_the_next_holder_is_refused() {
    let redis = redis().await;
    let (first_socket, url) = first_socket_proxied(&redis).await;
    let (lock, script) = (door(&url, LONG).await, checked_write());
    let count = async |key| redis.query::<u32>(&["GET", key]).await.unwrap();
    let guard = lock.acquire().await.unwrap();
    guard.invoke::<u32>(on_door(&script)).await.unwrap();

    let waiter = waiter(&lock).await;
    first_socket.pause();
    let late = guard.invoke::<u32>(on_door(&script));
    assert!(tokio::time::timeout(millis(1), late).await.is_err());
    drop(guard);
    let _successor = soon(waiter).await.unwrap();
    first_socket.resume();
    eventually("it has run", async || count("{door}runs").await == 2).await;
    assert_eq!(count("{door}writes").await, 1);
}

#[tokio::test]
async fn nothing_is_handed_over_while_another_library_uses_the_lock() {
    let redis = redis().await;
    let lock = door(redis.url(), LONG).await;
    let is_handed_over_after = async |as_redisson: bool| {
        // A new one each time, since one that has just released would listen too.
        let rival = door(redis.url(), LONG).await;
        until_listeners(&redis, 0).await;
        let (theirs, waiter) = (rival.acquire().await.unwrap(), waiter(&lock).await);
        until_listeners(&redis, 1).await;
        if as_redisson {
            let unlock = "redis.call('DEL', 'door') redis.call('PUBLISH', ARGV[1], 0)";
            let unlock = ["EVAL", unlock, "0", CHANNEL];
            redis.query::<()>(&unlock).await.unwrap();
        }
        drop(theirs);
        passes_on(soon(waiter).await.unwrap(), &lock, async |_| ()).await
    };
    eventually("a hand-over", async || is_handed_over_after(false).await).await;

    for _ in 0..3 {
        let start = Instant::now();
        let is_handed_over = is_handed_over_after(true).await;
        // After a second of silence the other library is forgotten.
        assert!(!is_handed_over || start.elapsed() > Duration::from_secs(1));
    }
}

#[tokio::test]
async fn a_waiter_is_not_handed_a_lock_whose_lease_ran_out() {
    let redis = redis().await;
    let lock = door(redis.url(), Lease::Watchdog(millis(1500))).await;
    let guard = lock.acquire().await.unwrap();
    let (owner, waiter) = (owner_of(&lock).await, waiter(&lock).await);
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
