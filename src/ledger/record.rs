//! Turns a batch of purchases into orders, in one call and one commit.

use std::{collections::HashMap, hash::Hash};

use uuid::Uuid;

use super::{Ledger, UNAVAILABLE, only};
use crate::domain::{Claim, Key, Order, Problem, Purchase, Sale, Status, Time};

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
    /// Never repeat a call with the same claim: its unused units would be returned twice.
    pub async fn record(
        &self,
        sale: &Sale,
        allowance: Allowance,
        purchases: &[Purchase],
    ) -> Result<Receipt, Problem> {
        let (units, claim, version) = match allowance {
            Allowance::Nothing => (Some(0), None, None),
            Allowance::Claimed(claim) => (Some(claim.units), Some(claim), None),
            Allowance::AtVersion { units, version } => (Some(units), None, Some(version)),
            Allowance::WhatIsLeft => (None, None, None),
        };
        let each = || purchases.iter();
        let ids = each().map(|_| {
            if units == Some(0) {
                Uuid::nil()
            } else {
                Uuid::now_v7()
            }
        });

        let query = sqlx::query_as(
            "select * from record_orders($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        )
        .bind(&sale.id)
        .bind(sale.created_at)
        .bind(units)
        .bind(claim.map(|claim| claim.epoch))
        .bind(claim.map(|claim| claim.left))
        .bind(version)
        .bind(Vec::from_iter(ids))
        .bind(Vec::from_iter(each().map(|p| p.buyer.as_str())))
        .bind(Vec::from_iter(
            each().map(|p| p.key.as_ref().map(Key::as_str)),
        ))
        .bind(Vec::from_iter(each().map(|p| p.quantity.get())))
        .bind(first_positions(each().map(|p| Some(&p.buyer))))
        .bind(first_positions(
            each().map(|p| Some((&p.buyer, p.key.as_ref()?))),
        ));

        let rows = match self.write(query).await {
            Err(_) if units == Some(0) => Err(UNAVAILABLE),
            rows => rows,
        };
        Ok(receipt(only(rows?, "sale")?, sale, purchases))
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

fn receipt(recorded: Recorded, sale: &Sale, purchases: &[Purchase]) -> Receipt {
    let mut number = recorded.first_number - 1;
    let answers = recorded.outcomes.into_iter().zip(recorded.order_ids);
    let decisions = answers
        .zip(purchases)
        .map(|((outcome, id), purchase)| match outcome {
            Outcome::Created => {
                number += 1;
                Decision::Created(Order {
                    id: id.expect("a new order has an id"),
                    sale_id: sale.id.clone(),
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
