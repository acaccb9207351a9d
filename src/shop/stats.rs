//! How each sale is going, second by second, over all servers.
//!
//! A server counts its answers in memory and writes them down once a second, so a purchase waits
//! for none of it. The seconds are the servers' own: a skewed clock shifts a chart, and nothing else.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use super::{Bought, Shop};
use crate::{
    domain::{Problem, Sale, SaleId},
    ledger::{Count, Kind, StatsRow},
    metrics::METRICS,
};

const SECONDS: usize = 120;
/// By then a second is over, and every server has written it down.
const SETTLED: SignedDuration = SignedDuration::from_millis(1_300);

/// The answers that are not written down yet.
#[derive(Default)]
pub(super) struct Counter(Mutex<HashMap<Kind, Count>>);

/// The last two minutes, oldest second first.
pub struct Stats {
    pub stock: [i64; SECONDS],
    pub orders: [i64; SECONDS],
    pub refusals: [i64; SECONDS],
    /// The same refusals by their code.
    pub reasons: BTreeMap<String, i64>,
}

impl Counter {
    pub fn count(&self, sale: &SaleId, answer: &Result<Bought, Problem>) {
        if let Err(problem) = answer {
            METRICS
                .refusals
                .get_or_create(&[("code", problem.code())])
                .inc();
        }
        match answer {
            Ok(Bought::New(order)) => {
                METRICS.orders.inc();
                self.add((sale.clone(), None), 1, order.quantity.get());
            }
            Ok(Bought::Earlier(_)) | Err(Problem::NotFound(_)) => {}
            Err(problem) => self.add((sale.clone(), Some(problem.code())), 1, 0),
        }
    }

    fn add(&self, kind: Kind, answers: i64, units: i64) {
        let mut counts = self.0.lock().unwrap();
        let count = counts.entry(kind).or_default();
        count.answers += answers;
        count.units += units;
    }
}

impl Shop {
    pub async fn stats(&self, sale: &Sale) -> Result<Stats, Problem> {
        // Has the stock noted even if nobody buys, since a cancel or a restock changes it too.
        self.counter.add((sale.id.clone(), None), 0, 0);
        let last = (Timestamp::now() - SETTLED).as_second();
        let first = last + 1 - SECONDS as i64;
        let rows = self.stores.ledger.stats(sale, first, last).await?;
        Ok(Stats::of(sale, first, &rows))
    }

    /// Runs for ever. A second that cannot be written is a gap in the charts.
    pub(super) async fn keep_stats(&self) {
        let ledger = &self.stores.ledger;
        loop {
            let now = Timestamp::now();
            sleep(Duration::from_millis(
                1_001 - now.subsec_millisecond() as u64,
            ))
            .await;
            let counts = Vec::from_iter(std::mem::take(&mut *self.counter.0.lock().unwrap()));
            if !counts.is_empty() {
                _ = ledger.record_stats(now.as_second(), &counts).await;
            }
            if now.as_second() % 60 == 0 {
                _ = ledger
                    .forget_stats(now.as_second() - 2 * SECONDS as i64)
                    .await;
            }
        }
    }
}

impl Stats {
    fn of(sale: &Sale, first: i64, rows: &[StatsRow]) -> Self {
        let mut stats = Self {
            stock: [sale.available; SECONDS],
            orders: [0; SECONDS],
            refusals: [0; SECONDS],
            reasons: BTreeMap::new(),
        };
        if let Some(oldest) = rows.chunk_by(|a, b| a.second == b.second).next() {
            let sold: i64 = oldest.iter().map(|row| row.count.units).sum();
            stats.stock.fill(sale.stock.min(oldest[0].available + sold));
        }
        for row in rows {
            let (at, answers) = ((row.second - first) as usize, row.count.answers);
            stats.stock[at..].fill(row.available);
            match &row.refusal {
                None => stats.orders[at] += answers,
                Some(code) => {
                    stats.refusals[at] += answers;
                    *stats.reasons.entry(code.clone()).or_default() += answers;
                }
            }
        }
        stats
    }
}
