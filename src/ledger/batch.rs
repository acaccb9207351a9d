//! What a turn gives the ledger to record, and what it gets back.

use tokio::time::Instant;
use uuid::Uuid;

use crate::domain::{Claim, Order, Problem, Purchase, Sale, SaleId};

/// How many units a batch may sell, and on what grounds.
#[derive(Clone, Copy, Debug)]
pub enum Allowance {
    /// None. The ledger only looks for repeats, and gives each refusal its true reason.
    Nothing,
    /// Those that the gate gave, unless it has been rebuilt since.
    Claimed(Claim),
    /// These, if the sale is still at this version.
    AtVersion { units: i64, version: i64 },
    /// Whatever is left once the call has the sale's row lock.
    WhatIsLeft,
}

/// The purchases of one turn, on their way to the ledger. Never record one twice: the unsold units
/// of its claim would be returned twice.
pub struct Batch {
    pub(super) sale: SaleId,
    pub(super) sale_created_at: jiff_sqlx::Timestamp,
    pub(super) allowance: Allowance,
    pub(super) purchases: Vec<Purchase>,
    /// The id that each purchase's order will have, if it gets one.
    pub(super) order_ids: Vec<Uuid>,
    pub(super) deadline: Instant,
}

/// The ledger's answer to one purchase.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Created(Order),
    /// The buyer's key has already made this order.
    Repeat(Order),
    Refused(Problem),
    /// Nothing is decided: the units may exist, but the allowance did not cover them.
    Retry,
}

/// The ledger's answer to a batch.
#[derive(Debug)]
pub struct Recorded {
    /// One for each purchase, in order.
    pub decisions: Vec<Decision>,
    /// The allowance was void: its epoch or version is no longer the sale's.
    pub outdated: bool,
    /// Claimed units that were not sold, and are now owed to the gate.
    pub units_returned: i64,
    pub guard_refusals: i64,
    /// The sale's epoch, if it has a gate.
    pub epoch: Option<i64>,
}

impl Batch {
    /// At the `deadline` its buyers hear that the outcome is unknown. Postgres decides nothing for
    /// the batch after that.
    pub fn new(
        sale: &Sale,
        allowance: Allowance,
        purchases: Vec<Purchase>,
        deadline: Instant,
    ) -> Self {
        let new_id = if allowance.may_sell() {
            Uuid::now_v7
        } else {
            Uuid::nil
        };
        Self {
            sale: sale.id.clone(),
            sale_created_at: sale.created_at.get().into(),
            allowance,
            order_ids: purchases.iter().map(|_| new_id()).collect(),
            purchases,
            deadline,
        }
    }
}

impl Allowance {
    pub fn may_sell(self) -> bool {
        self.units() != Some(0)
    }

    /// `None` is all that are left.
    pub(super) fn units(self) -> Option<i64> {
        match self {
            Self::Nothing => Some(0),
            Self::Claimed(Claim { units, .. }) | Self::AtVersion { units, .. } => Some(units),
            Self::WhatIsLeft => None,
        }
    }

    pub(super) fn claim(self) -> Option<Claim> {
        match self {
            Self::Claimed(claim) => Some(claim),
            _ => None,
        }
    }

    pub(super) fn version(self) -> Option<i64> {
        match self {
            Self::AtVersion { version, .. } => Some(version),
            _ => None,
        }
    }
}

impl From<Option<Claim>> for Allowance {
    fn from(claim: Option<Claim>) -> Self {
        claim.map_or(Self::Nothing, Self::Claimed)
    }
}
