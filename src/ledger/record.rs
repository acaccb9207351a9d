//! Turns a batch of purchases into orders, in one call and one commit.

use std::{collections::HashMap, hash::Hash};

use sqlx::{Postgres, QueryBuilder};
use uuid::Uuid;

use super::{Ledger, UNAVAILABLE};
use crate::domain::{Claim, Key, Missing, Order, Problem, Purchase, Sale, SaleId, Status, Time};

/// How many units a batch may have, and on what grounds.
#[derive(Clone, Copy, Debug)]
pub enum Allowance {
    /// None. The ledger only looks for repeats, and gives each refusal its true reason.
    Nothing,
    /// Those that the gate gave, unless it has been rebuilt since.
    Claimed(Claim),
    /// These, if the sale is still at this version.
    AtVersion { units: i64, version: i64 },
    /// Whatever is left once the call holds the sale's row lock.
    WhatIsLeft,
}

impl Allowance {
    /// `None` is all that are left.
    fn units(self) -> Option<i64> {
        match self {
            Self::Nothing => Some(0),
            Self::Claimed(Claim { units, .. }) | Self::AtVersion { units, .. } => Some(units),
            Self::WhatIsLeft => None,
        }
    }
}

/// One sale's batch, on its way to the ledger.
pub struct Entry {
    sale: SaleId,
    /// Tells the sale from a later one of the same name.
    sale_created_at: Time,
    allowance: Allowance,
    purchases: Vec<Purchase>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Created(Order),
    /// The buyer's key has already made this order.
    Repeat(Uuid),
    Refused(Problem),
    /// The units exist, but the allowance did not cover them.
    TryAgain,
}

#[derive(Debug)]
pub struct Receipt {
    /// One for each purchase, in order.
    pub decisions: Vec<Decision>,
    /// The allowance was void: its epoch or version is no longer the sale's.
    pub outdated: bool,
    /// Claimed units that were not sold.
    pub unused: i64,
    pub guard_refusals: i64,
    /// The sale's epoch, if it has a gate, and the units ever returned to it.
    pub epoch: Option<i64>,
    pub returned: i64,
}

#[derive(sqlx::FromRow)]
struct Recorded {
    position: i32,
    outcomes: Vec<Outcome>,
    order_ids: Vec<Option<Uuid>>,
    first_number: i64,
    ordered_at: Time,
    held_until: Time,
    outdated: bool,
    unused: i64,
    guard_refused: i64,
    sale_epoch: Option<i64>,
    sale_returned: i64,
}

#[derive(Clone, Copy, sqlx::Type)]
#[sqlx(type_name = "outcome", rename_all = "snake_case")]
enum Outcome {
    Created,
    Repeat,
    NotStarted,
    Ended,
    LimitReached,
    SoldOut,
    NotEnoughStock,
    TryAgain,
}

impl Ledger {
    /// [`Self::record_all`] for one sale.
    pub async fn record(
        &self,
        sale: &Sale,
        allowance: Allowance,
        purchases: &[Purchase],
    ) -> Result<Receipt, Problem> {
        let entry = Entry::new(sale, allowance, purchases);
        self.record_all(&[entry]).await.remove(0)
    }

    /// Records the entries of any sales with one statement and one commit, and answers for each.
    ///
    /// Never repeat a call with the same claim: its unused units would be returned twice.
    pub async fn record_all(&self, entries: &[Entry]) -> Vec<Result<Receipt, Problem>> {
        // Everyone locks sales in the order of their names, so nobody deadlocks.
        let mut by_sale = Vec::from_iter(entries.iter().zip(0..));
        by_sale.sort_by_key(|(entry, _)| entry.sale.as_str());
        let mut calls = QueryBuilder::new("");
        for (done, (entry, position)) in by_sale.into_iter().enumerate() {
            calls.push(if done > 0 { " union all " } else { "" });
            entry.push_call(&mut calls, position);
        }

        let rows = match self.write::<Recorded>(calls.build_query_as()).await {
            Ok(rows) => rows,
            Err(problem) => return entries.iter().map(|it| Err(it.failed(&problem))).collect(),
        };
        let mut receipts = Vec::from_iter(
            entries
                .iter()
                .map(|_| Err(Problem::NotFound(Missing::Sale))),
        );
        for recorded in rows {
            let position = recorded.position as usize;
            receipts[position] = Ok(receipt(recorded, &entries[position]));
        }
        receipts
    }
}

impl Entry {
    pub fn new(sale: &Sale, allowance: Allowance, purchases: &[Purchase]) -> Self {
        Self {
            sale: sale.id.clone(),
            sale_created_at: sale.created_at,
            allowance,
            purchases: purchases.to_vec(),
        }
    }

    fn push_call(&self, sql: &mut QueryBuilder<Postgres>, position: i32) {
        let units = self.allowance.units();
        let (claim, version) = match self.allowance {
            Allowance::Claimed(claim) => (Some(claim), None),
            Allowance::AtVersion { version, .. } => (None, Some(version)),
            Allowance::Nothing | Allowance::WhatIsLeft => (None, None),
        };
        let each = || self.purchases.iter();
        let new_id = if units == Some(0) {
            Uuid::nil
        } else {
            Uuid::now_v7
        };

        sql.push("select ").push_bind(position);
        sql.push(" as position, * from record_orders(");
        sql.separated(", ")
            .push_bind(&self.sale)
            .push_bind(self.sale_created_at)
            .push_bind(units)
            .push_bind(claim.map(|claim| claim.epoch))
            .push_bind(claim.map(|claim| claim.left))
            .push_bind(version)
            .push_bind(Vec::from_iter(each().map(|_| new_id())))
            .push_bind(Vec::from_iter(each().map(|p| p.buyer.as_str())))
            .push_bind(Vec::from_iter(
                each().map(|p| p.key.as_ref().map(Key::as_str)),
            ))
            .push_bind(Vec::from_iter(each().map(|p| p.quantity.get())))
            .push_bind(first_positions(each().map(|p| Some(&p.buyer))))
            .push_bind(first_positions(
                each().map(|p| Some((&p.buyer, p.key.as_ref()?))),
            ))
            .push_unseparated(")");
    }

    /// An entry with no right to any unit made no order, whatever became of the commit.
    fn failed(&self, problem: &Problem) -> Problem {
        match self.allowance.units() {
            Some(0) => UNAVAILABLE,
            _ => problem.clone(),
        }
    }
}

/// For each item, where the first equal one stands, counting from 1. `None` equals nothing.
fn first_positions<T: Hash + Eq>(items: impl ExactSizeIterator<Item = Option<T>>) -> Vec<i32> {
    let mut first = HashMap::with_capacity(items.len());
    let positions = items.zip(1..);
    positions
        .map(|(item, here)| item.map_or(here, |item| *first.entry(item).or_insert(here)))
        .collect()
}

fn receipt(recorded: Recorded, entry: &Entry) -> Receipt {
    let mut number = recorded.first_number - 1;
    let answers = recorded.outcomes.into_iter().zip(recorded.order_ids);
    let decisions = answers
        .zip(&entry.purchases)
        .map(|((outcome, id), purchase)| match outcome {
            Outcome::Created => {
                number += 1;
                Decision::Created(Order {
                    id: id.expect("a new order has an id"),
                    sale_id: entry.sale.clone(),
                    number,
                    buyer: purchase.buyer.clone(),
                    quantity: purchase.quantity,
                    status: Status::Reserved,
                    created_at: recorded.ordered_at,
                    expires_at: recorded.held_until,
                })
            }
            Outcome::Repeat => Decision::Repeat(id.expect("a repeat names its order")),
            Outcome::NotStarted => Decision::Refused(Problem::NotStarted),
            Outcome::Ended => Decision::Refused(Problem::Ended),
            Outcome::LimitReached => Decision::Refused(Problem::LimitReached),
            Outcome::SoldOut => Decision::Refused(Problem::SoldOut),
            Outcome::NotEnoughStock => Decision::Refused(Problem::NotEnoughStock),
            Outcome::TryAgain => Decision::TryAgain,
        });
    Receipt {
        decisions: decisions.collect(),
        outdated: recorded.outdated,
        unused: recorded.unused,
        guard_refusals: recorded.guard_refused,
        epoch: recorded.sale_epoch,
        returned: recorded.sale_returned,
    }
}
