//! Safe: Postgres alone, with a version column.
//!
//! Read and check with no lock. `record_orders` then sells only if nobody else has written since
//! that read. Otherwise its answer is "retry", and the buyers queue again.

use super::units_that_fit;
use crate::{
    domain::{Problem, SaleId},
    ledger::{Allowance, Ledger},
};

pub async fn take(ledger: &Ledger, sale: &SaleId, wanted: &[i64]) -> Result<Allowance, Problem> {
    let (version, left) = ledger.version_and_stock(sale).await?;
    let units = units_that_fit(wanted, left);
    Ok(Allowance::AtVersion { units, version })
}
