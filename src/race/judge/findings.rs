//! Everything that can be wrong with a round, and the verdict that each calls for.

use std::cmp::Reverse;

use super::{Evidence, Index, Judgement, by_buyer, severity, units};
use crate::{
    domain::Verdict::{self, Drifted, Exact, Inconclusive, LostOrders, Oversold, Undersold},
    race::{
        Plan,
        answer::Answer,
        words::{count, number},
    },
};

#[derive(Default)]
pub(super) struct Findings(Vec<(Verdict, String)>);

impl Findings {
    /// The receipts against the orders.
    pub fn check_orders(&mut self, round: &Judgement, evidence: &Evidence, sold: &Index) {
        let has_order = |buyer| sold.binary_search_by_key(&Some(buyer), |it| it.0).is_ok();
        let misled = by_buyer(evidence.receipts).filter(|clicks| {
            let only_busy = clicks.iter().all(|click| click.answer == Answer::Busy);
            let refused = clicks.iter().any(|click| click.answer.is_no());
            (only_busy || refused) && has_order(clicks[0].buyer)
        });
        let mut ids: Vec<_> = sold.iter().map(|(_, id)| id).collect();
        ids.sort_unstable();
        let shared_ids = ids.windows(2).filter(|pair| pair[0] == pair[1]).count();

        let mut note = |verdict, times, noun, words| {
            if times > 0 {
                self.add(verdict, format!("{} {words}", count(times, noun)));
            }
        };
        let (beyond, lost) = (round.oversold as usize, round.lost_orders);
        note(Oversold, beyond, "unit", "sold beyond the stock");
        note(Oversold, round.duplicates, "key", "got a second order");
        note(LostOrders, lost, "confirmed order", "went missing");
        note(LostOrders, misled.count(), "key", "got a no and an order");
        note(LostOrders, shared_ids, "order", "had the id of another");
    }

    /// The audit and its gate against both. Its verdict is not taken on trust.
    pub fn check_audit(&mut self, round: &Judgement, evidence: &Evidence) {
        let Some(audit) = evidence.audit else { return };
        let left = round.stock - audit.units_sold;
        let differs_from = |book, units| {
            let (sold, units) = (number(audit.units_sold), number(units));
            format!("the audit counts {sold} units sold, and the {book} {units}")
        };

        if audit.verdict == Oversold {
            if round.oversold == 0 && round.duplicates == 0 {
                self.add(Oversold, "the shop's own audit says oversold".into());
            }
        } else if audit.units_sold < round.units_confirmed {
            self.add(LostOrders, differs_from("receipts", round.units_confirmed));
        } else if let Some(gate) = audit.gate_stock.filter(|gate| *gate != left) {
            let verdict = if gate < left { Undersold } else { Drifted };
            let (gate, left) = (number(gate), number(left));
            self.add(verdict, format!("the gate has {gate} left, not {left}"));
        } else if audit.verdict != Exact {
            self.add(Drifted, "the gate is missing or never settled".into());
        } else if let Some(listed) = evidence.orders.map(units)
            && listed != audit.units_sold
        {
            self.add(Drifted, differs_from("orders", listed));
        }
    }

    /// Nothing is cancelled in a race, so what is left at the end was there all along.
    pub fn check_stock_left(&mut self, round: &Judgement, evidence: &Evidence, plan: &Plan) {
        let (left, buyers) = (round.stock - round.units_sold, round.buyers);
        let clicks = evidence.receipts.iter();
        let turned_away = clicks.filter(|it| it.answer == Answer::SoldOut);
        let least_refused = turned_away.map(|it| plan.quantities.of(it.buyer)).min();
        let unanswered = buyers.busy + buyers.unknown + buyers.unsent;
        // With only receipts to go by, an unanswered click may have bought the units that seem to be left.
        let left_is_known =
            buyers.unknown == 0 || evidence.orders.is_some() || evidence.audit.is_some();
        let rest = format!("with {} left", count(left, "unit"));

        if left_is_known && least_refused.is_some_and(|quantity| quantity <= left) {
            self.add(Undersold, format!("buyers were turned away {rest}"));
        } else if unanswered > 0 {
            let buyers = count(unanswered, "buyer");
            self.add(Inconclusive, format!("{buyers} never got a yes or a no"));
        } else if least_refused.is_none() && (left > 0 || buyers.confirmed == 0) {
            self.add(Inconclusive, format!("the crowd ran out {rest}"));
        }
    }

    /// The worst verdict, and all the findings from the worst on.
    pub fn conclude(mut self) -> (Verdict, Vec<String>) {
        self.0.sort_by_key(|it| Reverse(severity(it.0)));
        let verdict = self.0.first().map_or(Exact, |(verdict, _)| *verdict);
        (verdict, self.0.into_iter().map(|it| it.1).collect())
    }

    fn add(&mut self, verdict: Verdict, words: String) {
        self.0.push((verdict, words));
    }
}
