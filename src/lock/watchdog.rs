//! The task that keeps a lease alive, and tells the holder when it cannot.

use std::time::Duration;

use tokio::time::{sleep, sleep_until};

use super::{
    error::{Error, RETRY_PAUSE},
    key::LOOK_AGAIN,
    lease::Lease,
    ownership::Ownership,
};

/// Runs until the lock is lost, or until the acquisition is dropped and aborts it.
pub(super) async fn watch(ownership: &Ownership) {
    tokio::select! {
        () = keep_renewing(ownership) => {}
        () = run_out(ownership) => {}
    }
    ownership.lose();
}

async fn keep_renewing(ownership: &Ownership) {
    let lease = ownership.lease;
    let interval = (lease.length() / 3).min(LOOK_AGAIN);
    let length = match lease {
        Lease::Watchdog(length) => length,
        // Renewing by nothing only asks whether the lock is still ours.
        Lease::Fixed(_) => Duration::ZERO,
    };
    let mut pause = interval;
    loop {
        sleep(pause).await;
        pause = match ownership.renew(length).await {
            Ok(()) => interval,
            Err(Error::Redis(_)) => interval.min(RETRY_PAUSE),
            Err(_) => return,
        };
    }
}

/// Completes when the lease can no longer be counted on, whatever a renewal is waiting for.
pub(super) async fn run_out(ownership: &Ownership) {
    let mut valid_until = ownership.valid_until.subscribe();
    while !ownership.time_left().is_zero() {
        let Some(until) = *valid_until.borrow_and_update() else {
            return;
        };
        tokio::select! {
            () = sleep_until(until) => {}
            _ = valid_until.changed() => {}
        }
    }
}
