//! A scheduled job runs once for each tick.

use std::{
    cell::RefCell,
    time::{Duration, UNIX_EPOCH},
};

use futures_util::future::join_all;

use crate::rig::*;

#[tokio::test]
async fn a_server_with_a_slow_clock_does_not_repeat_a_finished_run() {
    let redis = redis().await;
    let fast = process(redis.url()).await.job("report").unwrap();
    let slow = process(redis.url()).await.job("report").unwrap();
    let minute = |number: u64| UNIX_EPOCH + Duration::from_secs(1_800_000_000 + 60 * number);

    assert!(fast.claim(minute(1)).await.unwrap());
    assert!(!slow.claim(minute(1)).await.unwrap());
    assert!(fast.claim(minute(2)).await.unwrap());
    assert!(!slow.claim(minute(1)).await.unwrap());
    assert!(!slow.claim(minute(2)).await.unwrap());
    assert!(slow.claim(minute(3)).await.unwrap());
}

#[tokio::test]
async fn no_tick_runs_on_two_servers() {
    let redis = redis().await;
    let runs = RefCell::new(Vec::new());
    let servers = (0..3).map(async |_| {
        let job = process(redis.url()).await.job("report").unwrap();
        while runs.borrow().len() < 15 {
            let tick = job.next_tick(millis(20)).await.unwrap();
            let tick = tick.duration_since(UNIX_EPOCH).unwrap().as_millis();
            runs.borrow_mut().push(tick);
        }
    });
    soon(join_all(servers)).await;

    let mut runs = runs.into_inner();
    runs.sort_unstable();
    assert!(runs.is_sorted_by(|a, b| a < b), "{runs:?}");
    assert!(runs.iter().all(|tick| tick % 20 == 0), "{runs:?}");
}

#[tokio::test]
async fn a_schedule_outlives_its_connection_and_refuses_a_zero_period() {
    let redis = redis().await;
    let (proxy, url) = proxied(&redis).await;
    let job = process(&url).await.job("report").unwrap();
    let first = job.next_tick(millis(20)).await.unwrap();
    proxy.cut();
    assert!(soon(job.next_tick(millis(20))).await.unwrap() > first);

    let refusal = job.next_tick(Duration::ZERO).await.unwrap_err();
    assert!(refusal.to_string().starts_with("the period must be"));
}
