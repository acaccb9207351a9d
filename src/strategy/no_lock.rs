//! UNSAFE: read, check, decrement, with nothing to keep buyers apart.
//!
//! Two buyers both read "1 left", both pass the check, and both decrement. The stock is now -1.

use redis::aio::ConnectionLike;

use super::{Taken, units_that_fit};
use crate::gate::{Gate, Owner};

pub async fn take(gate: &Gate<impl ConnectionLike + Clone>, wanted: &[i64]) -> Taken {
    read_check_decrement(gate, wanted, None).await
}

/// `process-mutex`, `redis-lock` and `zookeeper-lock` call this very function, each under its lock.
pub async fn read_check_decrement(
    gate: &Gate<impl ConnectionLike + Clone>,
    wanted: &[i64],
    lock_owner: Option<Owner<'_>>,
) -> Taken {
    let Some(seen) = gate.read().await? else {
        return Ok(None);
    };
    let units = units_that_fit(wanted, seen.left);
    if units == 0 {
        return Ok(None);
    }
    Ok(gate.decrement(seen, units, lock_owner).await?)
}
