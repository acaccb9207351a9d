//! Safe: read, check, decrement under a lock that all servers share.
//!
//! The lease frees the lock if its holder dies. It cannot stop a holder that was only frozen from
//! waking up later, so the decrement also checks that the lock is still the holder's.

use std::time::{Duration, Instant};

use super::{Taken, no_lock::read_check_decrement};
use crate::{
    domain::{Busy, Problem},
    gate::{Gate, Owner},
    lock::{Lease, Locks},
    metrics::METRICS,
};

const LEASE: Lease = Lease::Watchdog(Duration::from_secs(3));
const WAIT_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn take(gate: &Gate, locks: &Locks, wanted: &[i64]) -> Taken {
    let asked = Instant::now();
    let lock = locks.lock(gate.lock_name(), LEASE)?;
    let held = lock.acquire_within(WAIT_TIMEOUT).await?;
    let held = held.ok_or(Problem::Busy(Busy::LockTaken))?;
    let got = Instant::now();

    let claim = read_check_decrement(gate, wanted, Some(Owner::Guard(&held))).await?;

    METRICS.lock_wait.observe((got - asked).as_secs_f64());
    METRICS.lock_hold.observe(got.elapsed().as_secs_f64());
    Ok(claim)
}
