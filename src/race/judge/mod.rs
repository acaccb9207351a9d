//! The verdict on one round, from three books: the clients' receipts, the orders, and the gate.

mod findings;

use serde::Serialize;

use self::findings::Findings;
use super::{
    Plan,
    answer::{Answer, BUYER, Click, OrderId},
};
use crate::domain::{Audit, Verdict};

const MAX_NAMED: usize = 200;

/// A live order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    /// `None` for someone outside the crowd.
    pub buyer: Option<u32>,
    pub id: OrderId,
    pub quantity: i64,
}

/// What a verdict rests on. A stranger's shop may offer neither the orders nor the audit.
pub(super) struct Evidence<'a> {
    /// Sorted by buyer.
    pub receipts: &'a [Click],
    /// In the order of sale.
    pub orders: Option<&'a [Row]>,
    pub audit: Option<&'a Audit>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Everything that was wrong, the worst first, in words.
    pub findings: Vec<String>,
    pub stock: i64,
    pub units_sold: i64,
    /// Units sold beyond the stock.
    pub oversold: i64,
    /// The audit's figures, if the shop has one.
    pub gate_stock: Option<i64>,
    pub lowest_stock: Option<i64>,
    pub guard_refusals: Option<i64>,
    pub rebuilds: Option<i64>,
    #[serde(flatten)]
    pub buyers: Buyers,
    /// Units in the orders that clients were told of.
    pub units_confirmed: i64,
    /// Orders in the shop's list, if it has one.
    pub orders_listed: Option<usize>,
    /// Orders that a client was told of and the shop lacks.
    pub lost_orders: usize,
    /// Second orders for one key.
    pub duplicates: usize,
    /// How many orders were for units that did not exist, and the first of them.
    pub phantom_orders: usize,
    pub phantoms: Vec<Phantom>,
}

/// How many buyers ended with each kind of answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Buyers {
    pub confirmed: u32,
    pub refused: u32,
    pub busy: u32,
    pub unknown: u32,
    /// Their clicks had not been sent when the crowd gave up.
    pub unsent: u32,
}

/// An order that reaches past the stock: its units are numbers `first_unit` to `last_unit`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Phantom {
    pub buyer: String,
    pub first_unit: i64,
    pub last_unit: i64,
}

/// Higher is worse.
pub(super) fn severity(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Exact => 0,
        Verdict::Inconclusive | Verdict::Settling => 1,
        Verdict::Drifted => 2,
        Verdict::Undersold => 3,
        Verdict::LostOrders => 4,
        Verdict::Oversold => 5,
    }
}

pub(super) fn judge(plan: &Plan, evidence: &Evidence) -> Judgement {
    let told = orders_told(plan, evidence.receipts);
    let sold = evidence.orders.unwrap_or(&told);
    let (told_index, sold_index) = (index(&told), index(sold));
    let units_sold = units(sold).max(evidence.audit.map_or(0, |audit| audit.units_sold));
    let mut phantoms = phantoms(plan.stock, sold);
    let named: Vec<_> = phantoms.by_ref().take(MAX_NAMED).collect();

    let mut judgement = Judgement {
        verdict: Verdict::Exact,
        findings: Vec::new(),
        stock: plan.stock,
        units_sold,
        oversold: (units_sold - plan.stock).max(0),
        gate_stock: evidence.audit.and_then(|audit| audit.gate_stock),
        lowest_stock: evidence.audit.map(|audit| audit.lowest_stock),
        guard_refusals: evidence.audit.map(|audit| audit.guard_refusals),
        rebuilds: evidence.audit.map(|audit| audit.rebuilds),
        buyers: last_answers(plan, evidence.receipts),
        units_confirmed: units(&told),
        orders_listed: evidence.orders.map(<[Row]>::len),
        lost_orders: told_index
            .iter()
            .filter(|order| sold_index.binary_search(order).is_err())
            .count(),
        duplicates: second_orders(&told_index).max(second_orders(&sold_index)),
        phantom_orders: named.len() + phantoms.count(),
        phantoms: named,
    };
    let mut findings = Findings::default();
    findings.check_orders(&judgement, evidence, &sold_index);
    findings.check_audit(&judgement, evidence);
    findings.check_stock_left(&judgement, evidence, plan);
    (judgement.verdict, judgement.findings) = findings.conclude();
    judgement
}

/// Orders sorted by buyer, for looking up.
type Index = Vec<(Option<u32>, OrderId)>;

fn by_buyer(receipts: &[Click]) -> impl Iterator<Item = &[Click]> {
    receipts.chunk_by(|a, b| a.buyer == b.buyer)
}

fn last_answers(plan: &Plan, receipts: &[Click]) -> Buyers {
    let mut buyers = Buyers {
        unsent: plan.buyers,
        ..Buyers::default()
    };
    for clicks in by_buyer(receipts) {
        let any = |test: fn(Answer) -> bool| clicks.iter().any(|click| test(click.answer));
        buyers.unsent -= 1;
        if any(|answer| answer.order().is_some()) {
            buyers.confirmed += 1;
        } else if any(Answer::is_no) {
            buyers.refused += 1;
        } else if any(|answer| answer == Answer::Unknown) {
            buyers.unknown += 1;
        } else {
            buyers.busy += 1;
        }
    }
    buyers
}

/// The receipt that first told of each order, the earliest first. `receipts` is sorted by buyer.
pub(super) fn first_confirmations(receipts: &[Click]) -> Vec<&Click> {
    let is_first = |clicks: &[Click], at: usize| {
        let earlier = |(other, click): (usize, &Click)| {
            click.answer == clicks[at].answer && (click.answered, other) < (clicks[at].answered, at)
        };
        clicks[at].answer.order().is_some() && !clicks.iter().enumerate().any(earlier)
    };
    let firsts = by_buyer(receipts).flat_map(|clicks| {
        (0..clicks.len())
            .filter(move |at| is_first(clicks, *at))
            .map(|at| &clicks[at])
    });
    let mut firsts: Vec<_> = firsts.collect();
    firsts.sort_unstable_by_key(|click| click.answered);
    firsts
}

fn orders_told(plan: &Plan, receipts: &[Click]) -> Vec<Row> {
    let row = |click: &Click| {
        Some(Row {
            buyer: Some(click.buyer),
            id: click.answer.order()?,
            quantity: plan.quantities.of(click.buyer),
        })
    };
    first_confirmations(receipts)
        .into_iter()
        .filter_map(row)
        .collect()
}

fn index(orders: &[Row]) -> Index {
    let mut index: Index = orders.iter().map(|order| (order.buyer, order.id)).collect();
    index.sort_unstable();
    index
}

fn second_orders(orders: &Index) -> usize {
    orders
        .windows(2)
        .filter(|pair| pair[0].0.is_some() && pair[0].0 == pair[1].0)
        .count()
}

fn units(orders: &[Row]) -> i64 {
    orders.iter().map(|order| order.quantity).sum()
}

fn phantoms(stock: i64, orders: &[Row]) -> impl Iterator<Item = Phantom> {
    let mut last_unit = 0;
    orders.iter().filter_map(move |order| {
        last_unit += order.quantity;
        (last_unit > stock).then(|| Phantom {
            buyer: order
                .buyer
                .map_or("someone outside the crowd".into(), |buyer| {
                    format!("{BUYER}{buyer}")
                }),
            first_unit: last_unit - order.quantity + 1,
            last_unit,
        })
    })
}

#[cfg(test)]
mod tests;
