//! UNSAFE: read, check, write the computed value.
//!
//! Two buyers both read "1 left" and both write 0. The stock looks fine, and there are two orders.

use redis::aio::ConnectionLike;

use super::{Taken, units_that_fit};
use crate::gate::Gate;

pub async fn take(gate: &Gate<impl ConnectionLike + Clone>, wanted: &[i64]) -> Taken {
    let Some(seen) = gate.read().await? else {
        return Ok(None);
    };
    let units = units_that_fit(wanted, seen.left);
    if units == 0 {
        return Ok(None);
    }
    Ok(gate.overwrite(seen, units).await?)
}
