//! What a holder can do, and what becomes of its lock.

use std::{collections::HashMap, time::Duration};

use seckill::lock::{Error, Lease, steps};
use tokio::time::sleep;

use crate::rig::*;

#[tokio::test]
async fn increments_are_lost_without_the_lock_and_not_with_it() {
    let redis = redis().await;
    assert!(count_to_300(redis.url(), None).await < 300);
    assert_eq!(count_to_300(redis.url(), Some("door")).await, 300);
}

#[tokio::test]
async fn a_lock_is_a_hash_of_its_owner_with_an_expiry() {
    let redis = redis().await;
    let lock = door(redis.url(), LONG).await;
    assert_eq!(lock.inspect().await.unwrap(), None);

    let guard = lock.acquire().await.unwrap();
    let hash: HashMap<String, u32> = redis.query(&["HGETALL", "door"]).await.unwrap();
    assert_eq!(hash, HashMap::from([(guard.owner().to_owned(), 1)]));
    let holder = lock.inspect().await.unwrap().unwrap();
    assert_eq!(holder.owner, guard.owner());
    assert!((guard.time_left()..=millis(600_000)).contains(&holder.time_left.unwrap()));
    assert_eq!(guard.token(), None);

    guard.release().await.unwrap();
    let again = lock.acquire().await.unwrap();
    assert_ne!(again.owner(), holder.owner);
}

#[tokio::test]
async fn a_bad_name_or_lease_gets_an_error_that_names_it() {
    let redis = redis().await;
    let locks = process(redis.url()).await;
    let refusal = |name: &str, lease| locks.lock(name, lease).unwrap_err().to_string();
    assert_eq!(refusal("", LONG), "the name is empty");
    assert!(refusal(&"n".repeat(1025), LONG).contains("1025 bytes"));
    assert_eq!(
        refusal("door", Lease::Fixed(Duration::ZERO)),
        "the lease must be from 10 ms to 366 days, not 0ns"
    );
    assert!(refusal("door", Lease::Watchdog(Duration::MAX)).contains("the lease must be"));

    let guard = locks.lock("door", LONG).unwrap().acquire().await.unwrap();
    let refusal = guard.extend(Duration::ZERO).await.unwrap_err();
    assert!(matches!(refusal, Error::OutOfRange { .. }));
}

#[tokio::test]
async fn a_dropped_guard_releases_and_its_renewal_stops() {
    let redis = redis().await;
    let lock = door(redis.url(), LONG).await;
    drop(lock.acquire().await.unwrap());
    until_free(&redis).await;

    let guard = lock.acquire().await.unwrap();
    let panicked = tokio::spawn(async move {
        let _guard = guard;
        std::panic::resume_unwind(Box::new("the holder fails"));
    });
    assert!(panicked.await.unwrap_err().is_panic());
    until_free(&redis).await;

    let scripts = calls(&redis, "evalsha").await;
    sleep(millis(1200)).await;
    assert_eq!(calls(&redis, "evalsha").await, scripts);
}

#[tokio::test]
async fn a_try_right_after_a_drop_gets_the_lock() {
    let redis = redis().await;
    let lock = door(redis.url(), LONG).await;
    for _ in 0..20 {
        let guard = lock.try_acquire().await.unwrap();
        assert!(guard.is_some());
        assert!(lock.try_acquire().await.unwrap().is_none());
    }
}

#[tokio::test]
async fn the_watchdog_outlasts_its_lease_and_a_fixed_lease_ends() {
    let redis = redis().await;
    let locks = process(redis.url()).await;
    let watched = locks
        .lock("watched", Lease::Watchdog(millis(2500)))
        .unwrap();
    let fixed = locks.lock("door", Lease::Fixed(millis(2500))).unwrap();
    let watched = watched.acquire().await.unwrap();
    let fixed = fixed.acquire().await.unwrap();

    soon(fixed.lost()).await;
    assert_eq!(fixed.time_left(), Duration::ZERO);
    until_free(&redis).await;
    assert!(!watched.time_left().is_zero());
    watched.release().await.unwrap();
}

#[tokio::test]
async fn extending_lengthens_a_lease_and_never_shortens_it() {
    let redis = redis().await;
    let lock = door(redis.url(), Lease::Fixed(millis(60_000))).await;
    let guard = lock.acquire().await.unwrap();
    for length in [600_000, 10] {
        guard.extend(millis(length)).await.unwrap();
        assert!(guard.time_left() > millis(500_000));
        assert!(redis.query::<u64>(&["PTTL", "door"]).await.unwrap() > 500_000);
    }
}

#[tokio::test]
async fn a_release_after_expiry_spares_the_successor_and_says_so() {
    let redis = redis().await;
    let locks = process(redis.url()).await;
    let brief = locks.lock("door", Lease::Fixed(millis(1000))).unwrap();
    let stuck = brief.acquire().await.unwrap();

    // In the same process, so the stuck holder must also give up its place in the queue.
    let lock = locks.lock("door", LONG).unwrap();
    let successor = soon(lock.acquire()).await.unwrap();
    let extended = stuck.extend(millis(5000)).await;
    assert!(matches!(extended, Err(Error::Lost { .. })));
    assert!(matches!(stuck.release().await, Err(Error::Lost { .. })));
    successor.release().await.unwrap();
}

#[tokio::test]
async fn a_second_release_spares_the_successor() {
    let redis = redis().await;
    let mut connection = connect(redis.url()).await;
    let pub_sub = connection.pub_sub();
    let taken = steps::try_acquire(&mut connection, "door", "ann", millis(600_000)).await;
    assert_eq!(taken.unwrap(), steps::Attempt::Acquired { token: None });
    let mut release = async || steps::release(&mut connection, "door", "ann", pub_sub).await;
    assert_eq!(release().await.unwrap(), Some(0));

    let successor = door(redis.url(), LONG).await.acquire().await.unwrap();
    assert_eq!(release().await.unwrap(), None);
    successor.release().await.unwrap();
}

#[tokio::test]
async fn a_reentered_lock_is_held_until_its_last_guard_goes() {
    let redis = redis().await;
    let outer = door(redis.url(), LONG).await.acquire().await.unwrap();
    let (inner, innermost) = (outer.reenter(), outer.reenter());
    drop(innermost);
    outer.release().await.unwrap();
    assert!(is_held(&redis).await);
    inner.release().await.unwrap();
    assert!(!is_held(&redis).await);
}

#[tokio::test]
async fn reentries_released_at_once_both_say_the_lock_was_held() {
    let redis = redis().await;
    let lock = door(redis.url(), LONG).await;
    // Redis now has the release script and not the check's, so a release can overtake a check.
    lock.acquire().await.unwrap().release().await.unwrap();
    let outer = lock.acquire().await.unwrap();
    let inner = outer.reenter();
    tokio::try_join!(inner.release(), outer.release()).unwrap();
    assert!(!is_held(&redis).await);
}

#[tokio::test]
async fn a_forced_release_tells_the_holder_and_lets_its_own_waiters_in() {
    let redis = redis().await;
    let lock = door(redis.url(), Lease::Fixed(millis(600_000))).await;
    let operator = door(redis.url(), LONG).await;
    assert!(!operator.force_release().await.unwrap());
    let guard = lock.acquire().await.unwrap();
    let waiter = waiter(&lock).await;

    assert!(operator.force_release().await.unwrap());
    soon(guard.lost()).await;
    let successor = soon(waiter).await.unwrap();
    assert!(matches!(guard.release().await, Err(Error::Lost { .. })));
    successor.release().await.unwrap();
}

#[tokio::test]
async fn every_holder_of_a_fenced_lock_gets_a_higher_token() {
    let redis = redis().await;
    let here = door(redis.url(), LONG).await.fenced();
    let there = door(redis.url(), LONG).await.fenced();
    let first = here.acquire().await.unwrap();
    let local_waiter = waiter(&here).await;
    let mut tokens = vec![first.token()];
    drop(first);
    tokens.push(soon(local_waiter).await.unwrap().token());
    tokens.push(there.acquire().await.unwrap().token());
    assert_eq!(tokens, [Some(1), Some(2), Some(3)]);
}

#[tokio::test]
async fn names_used_once_leave_nothing_behind() {
    let redis = redis().await;
    let (here, there) = (process(redis.url()).await, process(redis.url()).await);
    for number in 0..100 {
        let name = format!("order:{number}");
        let guard = here.lock(&name, LONG).unwrap().acquire().await.unwrap();
        let rival = there.lock(&name, LONG).unwrap();
        assert!(rival.acquire_within(millis(3)).await.unwrap().is_none());
        assert!(here.in_use() > 0);
        drop(guard);
    }
    eventually("nothing is left", async || {
        let keys: u32 = redis.query(&["DBSIZE"]).await.unwrap();
        let channels: Vec<String> = redis.query(&["PUBSUB", "CHANNELS"]).await.unwrap();
        (keys, channels.len(), here.in_use(), there.in_use()) == (0, 0, 0, 0)
    })
    .await;
}
