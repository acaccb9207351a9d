//! The lock when futures are cancelled, replies are lost, and Redis or a holder fails.

use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Wake, Waker},
};

use seckill::lock::{Error, Lease, Lock, steps};
use tokio::{runtime::Handle, sync::Notify, time::Instant};

use crate::rig::*;

struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// Cancels an acquire at its `point`th await, just as that await is over. `false` if it got the
/// lock, or came to rest waiting for it, before then.
async fn cancel_at(point: u32, lock: &Lock) -> bool {
    let woken = Arc::new(Woken(Notify::new()));
    let waker = Waker::from(woken.clone());
    let mut acquire = pin!(lock.acquire());
    for _ in 0..point {
        let poll = acquire.as_mut().poll(&mut Context::from_waker(&waker));
        let next = tokio::time::timeout(millis(300), woken.0.notified());
        if poll.is_ready() || next.await.is_err() {
            return false;
        }
    }
    true
}

#[tokio::test]
async fn an_acquire_cancelled_at_any_await_leaves_no_lock_and_no_task() {
    let redis = redis().await;
    let (locks, rival) = (process(redis.url()).await, door(redis.url(), LONG).await);
    let lock = locks.lock("door", LONG).unwrap();
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let (mut tasks_at_rest, mut cancelled) = (usize::MAX, 0);

    for contended in [false, true] {
        for point in 1..=6 {
            // Loading the script again adds await points.
            redis.query::<()>(&["SCRIPT", "FLUSH"]).await.unwrap();
            tasks_at_rest = tasks_at_rest.min(tasks());
            let guard = match contended {
                true => Some(soon(rival.acquire()).await.unwrap()),
                false => None,
            };
            cancelled += u32::from(cancel_at(point, &lock).await);
            drop(guard);
            until_free(&redis).await;
            until_listeners(&redis, 0).await;
            eventually("the queue is gone", async || locks.in_use() == 0).await;
        }
    }
    assert!(cancelled >= 2);
    eventually("no renewal runs", async || tasks() <= tasks_at_rest).await;
}

#[tokio::test]
async fn a_cancelled_release_still_releases() {
    let redis = redis().await;
    let guard = door(redis.url(), LONG).await.acquire().await.unwrap();
    let unfinished = futures_util::FutureExt::now_or_never(guard.release());
    assert!(unfinished.is_none());
    until_free(&redis).await;
}

#[tokio::test]
async fn an_acquire_resent_after_a_lost_reply_needs_one_release() {
    let redis = redis().await;
    let (proxy, url) = proxied(&redis).await;
    let lock = door(&url, LONG).await;
    lock.acquire().await.unwrap().release().await.unwrap();

    proxy.drop_replies();
    let waiter = waiter(&lock).await;
    eventually("the first try ran", async || is_held(&redis).await).await;
    proxy.resume();
    let guard = soon(waiter).await.unwrap();
    assert!(calls(&redis, "hset").await >= 3);
    guard.release().await.unwrap();
    assert!(!is_held(&redis).await);
}

#[tokio::test]
async fn a_late_copy_of_an_acquire_does_not_shorten_an_extended_lease() {
    let redis = redis().await;
    let lease = millis(60_000);
    let lock = door(redis.url(), Lease::Fixed(lease)).await;
    let guard = lock.acquire().await.unwrap();
    guard.extend(millis(600_000)).await.unwrap();

    let mut old_socket = connect(redis.url()).await;
    let copy = steps::try_acquire(&mut old_socket, "door", guard.owner(), lease);
    copy.await.unwrap();
    let in_redis = millis(redis.query(&["PTTL", "door"]).await.unwrap());
    assert!(in_redis >= guard.time_left(), "{in_redis:?}");
}

#[tokio::test]
async fn a_try_that_fails_in_an_outage_says_so_and_is_undone_afterwards() {
    let redis = redis().await;
    let (proxy, url) = proxied(&redis).await;
    let lock = door(&url, LONG).await;
    lock.acquire().await.unwrap().release().await.unwrap();

    proxy.drop_replies();
    let outage = async {
        eventually("the try ran", async || calls(&redis, "hset").await == 2).await;
        proxy.refuse();
    };
    let (outcome, ()) = tokio::join!(lock.try_acquire(), outage);
    assert!(matches!(outcome, Err(Error::Redis(_))), "{outcome:?}");
    proxy.resume();
    until_free(&redis).await;
}

#[tokio::test]
async fn a_holder_cut_off_from_redis_is_told_before_its_lease_can_have_ended() {
    let redis = redis().await;
    let (proxy, url) = proxied(&redis).await;
    let lock = door(&url, Lease::Watchdog(millis(2000))).await;
    let guard = lock.acquire().await.unwrap();
    proxy.pause();

    let asked = Instant::now();
    let lease_left: u64 = redis.query(&["PTTL", "door"]).await.unwrap();
    let told_at = asked + guard.time_left();
    assert!(told_at < asked + millis(lease_left));
    // Timers fire in order, so however late both are, the warning must come first.
    tokio::select! {
        biased;
        () = guard.lost() => {}
        () = tokio::time::sleep(millis(lease_left)) => panic!("the holder was not told"),
    }
}

#[tokio::test]
async fn a_holder_keeps_its_lock_through_a_short_outage() {
    let redis = redis().await;
    let (proxy, url) = proxied(&redis).await;
    let guard = door(&url, LONG).await.acquire().await.unwrap();
    proxy.refuse();
    tokio::time::sleep(millis(1100)).await;
    proxy.resume();
    eventually("a renewal", async || calls(&redis, "pexpire").await > 1).await;
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_release_that_timed_out_spares_the_next_holder_when_it_arrives() {
    let redis = redis().await;
    let (first_socket, url) = first_socket_proxied(&redis).await;
    let lock = door(&url, LONG).await;
    lock.acquire().await.unwrap().release().await.unwrap();
    let guard = lock.acquire().await.unwrap();

    first_socket.pause();
    let timed_out = guard.release().await;
    assert!(matches!(timed_out, Err(Error::Redis(error)) if error.is_timeout()));
    let successor = soon(lock.acquire()).await.unwrap();
    let releases = calls(&redis, "hdel").await;
    first_socket.resume();
    eventually("the old release has run", async || {
        calls(&redis, "hdel").await > releases
    })
    .await;
    successor.release().await.unwrap();
}

#[tokio::test]
async fn an_acquire_that_runs_after_its_client_gave_up_is_ended_by_its_lease() {
    let redis = redis().await;
    let (first_socket, url) = first_socket_proxied(&redis).await;
    let lock = door(&url, Lease::Watchdog(millis(2000))).await;
    lock.acquire().await.unwrap().release().await.unwrap();

    first_socket.pause();
    assert!(matches!(lock.try_acquire().await, Err(Error::Redis(_))));
    eventually("the try is undone, too early", async || {
        calls(&redis, "hdel").await == 2
    })
    .await;
    first_socket.resume();
    eventually("the try has run", async || calls(&redis, "hset").await == 2).await;

    let guard = soon(lock.acquire()).await.unwrap();
    let expired = redis.query::<String>(&["INFO", "stats"]).await.unwrap();
    assert!(expired.contains("expired_keys:1\r"), "{expired}");
    guard.release().await.unwrap();
}

#[tokio::test]
async fn after_an_outage_has_cost_one_holder_its_lock_the_next_is_renewed() {
    let redis = redis().await;
    let (proxy, url) = proxied(&redis).await;
    let lock = door(&url, Lease::Watchdog(millis(2000))).await;
    let first = lock.acquire().await.unwrap();
    proxy.refuse();
    soon(first.lost()).await;
    proxy.resume();

    let next = soon(lock.acquire()).await.unwrap();
    drop(first);
    let past_the_lease = tokio::time::timeout(millis(2100), next.lost());
    assert!(past_the_lease.await.is_err(), "it was not renewed");
    next.release().await.unwrap();
}

/// The process that the next test kills.
#[tokio::test]
#[ignore = "started by a_killed_holders_lock_is_free_after_the_lease"]
async fn doomed_holder() {
    if let Ok(url) = std::env::var("DOOMED_HOLDER_URL") {
        let lock = door(&url, Lease::Watchdog(millis(1500))).await;
        let _guard = lock.acquire().await.unwrap();
        tokio::time::sleep(PATIENCE).await;
    }
}

#[tokio::test]
async fn a_killed_holders_lock_is_free_after_the_lease() {
    let redis = redis().await;
    let mut holder = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "doomed_holder"])
        .env("DOOMED_HOLDER_URL", redis.url())
        .stdout(std::process::Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    eventually("the holder has it", async || is_held(&redis).await).await;
    holder.kill().await.unwrap();

    let lock = door(redis.url(), LONG).await;
    let guard = soon(lock.acquire()).await.unwrap();
    assert_eq!(calls(&redis, "hdel").await, 0, "it expired unreleased");
    guard.release().await.unwrap();
}

#[tokio::test]
async fn nobody_notices_a_script_flush_or_a_full_redis() {
    let redis = redis().await;
    let no_room = ["CONFIG", "SET", "maxmemory", "1"];
    redis.query::<()>(&no_room).await.unwrap();
    assert!(redis.query::<()>(&["SET", "key", "1"]).await.is_err());
    let flush = async || redis.query::<()>(&["SCRIPT", "FLUSH"]).await.unwrap();

    let lock = door(redis.url(), LONG).await.fenced();
    for _ in 0..2 {
        let guard = lock.acquire().await.unwrap();
        flush().await;
        guard.extend(millis(700_000)).await.unwrap();
        flush().await;
        guard.release().await.unwrap();
    }
}
