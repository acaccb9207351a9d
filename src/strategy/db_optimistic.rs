//! Safe: Postgres alone, with a version column.
//!
//! Read and check with no lock, then write only if nobody else has written since.

use super::{Till, units_that_fit};
use crate::{
    domain::{Busy, Problem, Purchase},
    ledger::{Allowance, Receipt},
};

const TRIES: usize = 30;

pub async fn sell(till: &Till, purchases: &[Purchase]) -> Result<Receipt, Problem> {
    for _ in 0..TRIES {
        let (version, left) = till.ledger.version_and_stock(&till.sale.id).await?;
        let units = units_that_fit(&till.wanted(purchases), left);
        let receipt = till
            .record(Allowance::AtVersion { units, version }, purchases)
            .await?;
        if !receipt.outdated {
            return Ok(receipt);
        }
    }
    Err(Problem::Busy(Busy::CountingLastUnits))
}
