//! Safe: Postgres alone, under the sale's row lock.
//!
//! `record_orders` locks the row, reads what is left, and commits the orders before it lets go.
//! With no gate in front, those who come too late queue for that row just as the winners do.

use super::Till;
use crate::{
    domain::{Problem, Purchase},
    ledger::{Allowance, Receipt},
};

pub async fn sell(till: &Till, purchases: &[Purchase]) -> Result<Receipt, Problem> {
    till.record(Allowance::WhatIsLeft, purchases).await
}
