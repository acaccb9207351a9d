//! Safe: Postgres alone, under the sale's row lock.
//!
//! `record_orders` locks the row, reads what is left, and commits the orders before it lets go.
//! With no gate in front, those who come too late queue for that row just as the winners do.

use crate::ledger::Allowance;

pub fn take() -> Allowance {
    Allowance::WhatIsLeft
}
