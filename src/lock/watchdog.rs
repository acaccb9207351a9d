//! The task that keeps a lease alive, and tells the holder when it cannot.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, sleep_until};

use super::{Error, LOOK_AGAIN, Lease, RETRY_PAUSE, tenure::Tenure};

/// Runs until the lock is lost, or until the hold is dropped and aborts it.
pub(super) async fn watch(tenure: Arc<Tenure>) {
    tokio::select! {
        () = keep_renewing(&tenure) => {}
        () = run_out(&tenure) => {}
    }
    tenure.lose();
}

async fn keep_renewing(tenure: &Tenure) {
    let lease = tenure.lock.terms.lease;
    let interval = (lease.length() / 3).min(LOOK_AGAIN);
    let length = match lease {
        Lease::Watchdog(length) => length,
        // Renewing by nothing only asks whether the lock is still ours.
        Lease::Fixed(_) => Duration::ZERO,
    };
    let mut pause = interval;
    loop {
        sleep(pause).await;
        pause = match tenure.renew(length).await {
            Ok(()) => interval,
            Err(Error::Redis(_)) => interval.min(RETRY_PAUSE),
            Err(_) => return,
        };
    }
}

/// Completes when the lease can no longer be counted on, whatever a renewal is waiting for.
pub(super) async fn run_out(tenure: &Tenure) {
    let mut valid_until = tenure.valid_until.subscribe();
    while !tenure.time_left().is_zero() {
        let Some(until) = *valid_until.borrow_and_update() else {
            return;
        };
        tokio::select! {
            () = sleep_until(until) => {}
            _ = valid_until.changed() => {}
        }
    }
}
