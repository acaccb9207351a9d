//! UNSAFE from two servers on: read, check, decrement under a mutex.
//!
//! It passes every test on one server. But each process has a mutex of its own.

use redis::aio::ConnectionLike;
use tokio::sync::Mutex;

use super::{Taken, no_lock::read_check_decrement};
use crate::gate::Gate;

pub async fn take(
    gate: &Gate<impl ConnectionLike + Clone>,
    mutex: &Mutex<()>,
    wanted: &[i64],
) -> Taken {
    let _held = mutex.lock().await;
    read_check_decrement(gate, wanted, None).await
}
