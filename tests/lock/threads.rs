//! Guards and watchdogs on a runtime with several threads.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use futures_util::future::try_join_all;
use seckill::lock::{Lease, Lock};
use tokio::time::timeout;

use crate::rig::*;

/// Takes the lock again and again, and lets go of it in each way that there is.
async fn use_in_every_way(lock: Lock, is_inside: Arc<AtomicBool>) {
    for round in 0..50 {
        // A wait that is cancelled may be handed the lock at that very moment.
        drop(timeout(millis(round % 2), lock.acquire()).await);
        let guard = lock.acquire().await.unwrap();
        assert!(!is_inside.swap(true, SeqCst), "two holders at once");
        tokio::task::yield_now().await;
        is_inside.store(false, SeqCst);
        match round % 4 {
            0 => drop(guard),
            1 => guard.release().await.unwrap(),
            // This thread is outside the runtime.
            2 => drop(std::thread::spawn(move || drop(guard))),
            _ => {
                let inner = tokio::spawn(guard.reenter().release());
                guard.release().await.unwrap();
                inner.await.unwrap().unwrap();
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn guards_exclude_each_other_and_leave_nothing_whichever_thread_ends_them() {
    let redis = redis().await;
    let processes = [process(redis.url()).await, process(redis.url()).await];
    let is_inside = Arc::new(AtomicBool::new(false));
    let tasks = processes.iter().cycle().take(12).map(|locks| {
        let lock = locks.lock("door", LONG).unwrap();
        tokio::spawn(use_in_every_way(lock, is_inside.clone()))
    });
    soon(try_join_all(tasks)).await.unwrap();

    let is_idle = async || processes.iter().all(|locks| locks.in_use() == 0);
    eventually("the queues are gone", is_idle).await;
    until_free(&redis).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_watchdog_renews_for_a_holder_that_blocks_its_thread_and_notices_a_removal() {
    let redis = redis().await;
    let lock = door(redis.url(), Lease::Watchdog(millis(2500))).await;
    let guard = lock.acquire().await.unwrap();
    let holder = tokio::task::spawn_blocking(move || {
        std::thread::sleep(millis(2600));
        guard
    });
    let waiter = waiter(&lock).await;
    let guard = holder.await.unwrap();
    assert!(!guard.time_left().is_zero() && !waiter.is_finished());

    redis.query::<()>(&["DEL", "door"]).await.unwrap();
    soon(guard.lost()).await;
    soon(waiter).await.unwrap().release().await.unwrap();
}
