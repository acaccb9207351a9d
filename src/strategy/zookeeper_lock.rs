//! Safe: read, check, decrement under a lock that ZooKeeper keeps.
//!
//! The lock is freed when its holder's session ends. That cannot stop a holder that was only frozen
//! from waking up later, and Redis cannot ask ZooKeeper. So the holder first leaves its id at the
//! gate, and the decrement checks that it is still there.

use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::{Taken, no_lock::read_check_decrement};
use crate::{
    domain::{Busy, Problem, SaleId},
    gate::{Gate, Owner},
    metrics::METRICS,
    zookeeper::ZooKeeper,
};

const WAIT_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn take(gate: &Gate, zookeeper: &ZooKeeper, sale: &SaleId, wanted: &[i64]) -> Taken {
    let asked = Instant::now();
    let held = timeout(WAIT_TIMEOUT, zookeeper.lock(sale)).await;
    let held = held.map_err(|_| Problem::Busy(Busy::LockTaken))??;
    let got = Instant::now();

    // In this order, the id is gone from the gate before the session can have run out.
    gate.admit(held.id(), held.safe_time()).await?;
    held.confirm().await?;
    let claim = read_check_decrement(gate, wanted, Some(Owner::Id(held.id()))).await?;

    METRICS.lock_wait.observe((got - asked).as_secs_f64());
    METRICS.lock_hold.observe(got.elapsed().as_secs_f64());
    Ok(claim)
}
