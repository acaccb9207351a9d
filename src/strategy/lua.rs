//! Safe: check and decrement in one script, `lua/gate/take.lua`.
//!
//! Redis runs a script to its end before any other command, so there is no gap to lock.

use redis::aio::ConnectionLike;

use super::Taken;
use crate::gate::Gate;

pub async fn take(gate: &Gate<impl ConnectionLike + Clone>, wanted: &[i64]) -> Taken {
    Ok(gate.take(wanted).await?)
}
