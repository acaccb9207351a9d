//! One purchase, from the queue to the answer: take, record, answer.
//!
//! `web/api/orders.rs` parses the request before this file, and `ledger/sql/record_orders.sql`
//! decides and commits it.
//!
//! The *ledger* is Postgres, which has the truth. The *gate* is a count of the sale's units in Redis.
//! A *turn* claims units at the gate for the buyers who are waiting, and that claim is its
//! *allowance*: the most that the ledger may sell to them. A *keeper* repairs the gate afterwards.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout_at};

use super::{Shop, keeper::Keepers};
use crate::{
    batch::QUEUE_TIMEOUT,
    domain::{Busy, Order, Problem, Purchase, Sale, SaleId},
    ledger::{Allowance, Batch, Decision, SharedCommits},
    metrics::METRICS,
    strategy::{self, Tools},
};

/// With `QUEUE_TIMEOUT`, this bounds the time of every purchase.
const TURN_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A healthy commit is far quicker, so units that a buyer has retried for this long are probably lost.
const STARVED_AFTER: Duration = Duration::from_millis(1500);

#[derive(Debug)]
pub enum Bought {
    New(Order),
    /// The order that this buyer and key had already made.
    Earlier(Order),
}

impl Shop {
    pub async fn buy(&self, sale: &SaleId, purchase: Purchase) -> Result<Bought, Problem> {
        let answer = self.queue_until_decided(sale, purchase).await;
        self.counter.count(sale, &answer);
        answer
    }

    async fn queue_until_decided(
        &self,
        sale: &SaleId,
        purchase: Purchase,
    ) -> Result<Bought, Problem> {
        let (deadline, mut pause) = (Instant::now() + QUEUE_TIMEOUT, Duration::from_millis(1));
        let mut first_retry = None;
        loop {
            // The sale's queue hands everyone who is waiting in it to `Seller::turn`, below.
            let queue = self.sellers.queue(sale).await?;
            match queue.ask_until(deadline, purchase.clone()).await? {
                Decision::Created(order) => return Ok(Bought::New(order)),
                Decision::Repeat(order) if order.quantity == purchase.quantity => {
                    return Ok(Bought::Earlier(order));
                }
                Decision::Repeat(_) => return Err(Problem::KeyReused),
                // The seller's sale was deleted, and another may have its id by now.
                Decision::Refused(Problem::NotFound(_)) => self.sellers.forget(sale),
                Decision::Refused(problem) => return Err(problem),
                // The ledger has units that this turn could not take. Usually another turn has
                // claimed them, and may yet give them back, so "sold out" would be a guess.
                Decision::Retry => {
                    if first_retry.get_or_insert_with(Instant::now).elapsed() > STARVED_AFTER {
                        self.keepers.wake_for_starved_buyer(sale);
                    }
                }
            }
            if Instant::now() + pause > deadline {
                return Err(Problem::Busy(Busy::CountingLastUnits));
            }
            sleep(pause).await;
            pause = (pause * 2).min(MAX_RETRY_PAUSE);
        }
    }
}

/// Sells one sale on this server.
pub(super) struct Seller {
    /// As it was at the first purchase. Only the terms that never change are used.
    pub sale: Sale,
    pub tools: Tools,
    pub commits: Arc<SharedCommits<Batch>>,
    pub keepers: Arc<Keepers>,
    /// Whether the last turn heard `not_started` or `ended`. The next one then claims no units. That
    /// refuses nobody, because the ledger is still asked.
    pub is_outside_sale_times: AtomicBool,
}

impl Seller {
    /// Serves the purchases with one run of the strategy and one call to the ledger.
    #[tracing::instrument(skip_all, fields(sale = %self.sale.id))]
    pub async fn turn(self: Arc<Self>, purchases: Vec<Purchase>) -> Result<Vec<Decision>, Problem> {
        METRICS.batch_size.observe(purchases.len() as f64);
        let deadline = Instant::now() + TURN_TIMEOUT;

        // Take. Buyers who get nothing still go to the ledger: one may be a winner asking again.
        let taken = timeout_at(deadline, self.take(&purchases)).await;
        let taken = taken.unwrap_or(Err(Problem::Busy(Busy::QueueTooSlow)));
        let allowance = *taken.as_ref().unwrap_or(&Allowance::Nothing);

        // Record. This calls `record_orders`, together with the batches of other sales, or alone if
        // this sale's row is locked. Postgres decides each purchase, and commits before it replies.
        let batch = Batch::new(&self.sale, allowance, purchases, deadline);
        let recorded = timeout_at(deadline, self.commits.commit(batch)).await;
        let recorded = recorded.unwrap_or(Err(Problem::OutcomeUnknown));

        // After anything unusual, the gate may have too few units or too many. Its keeper sees to
        // that, and nobody waits for it.
        let is_usual = taken.is_ok()
            && recorded.as_ref().is_ok_and(|recorded| {
                recorded.units_returned == 0 && !recorded.decisions.contains(&Decision::Retry)
            });
        if !is_usual && self.sale.strategy.has_gate() {
            self.keepers.wake(&self.sale.id);
        }

        // Answer. A batch with no right to any unit made no order, whatever became of its commit.
        let mut recorded = recorded.map_err(|problem| match problem {
            Problem::OutcomeUnknown if !allowance.may_sell() => Problem::Busy(Busy::Postgres),
            problem => problem,
        })?;
        METRICS
            .guard_refusals
            .inc_by(recorded.guard_refusals as u64);
        let by_the_clock = |decision: &Decision| {
            matches!(
                decision,
                Decision::Refused(Problem::NotStarted | Problem::Ended)
            )
        };
        let is_outside = recorded.decisions.iter().any(by_the_clock);
        self.is_outside_sale_times.store(is_outside, Relaxed);
        if let Err(problem) = taken {
            // The strategy's store has failed, so a retry would only make these buyers wait.
            let undecided = recorded
                .decisions
                .iter_mut()
                .filter(|it| **it == Decision::Retry);
            undecided.for_each(|decision| *decision = Decision::Refused(problem.clone()));
        }
        Ok(recorded.decisions)
    }

    async fn take(&self, purchases: &[Purchase]) -> Result<Allowance, Problem> {
        if self.is_outside_sale_times.load(Relaxed) {
            return Ok(Allowance::Nothing);
        }
        // A quantity that is over the limit by itself has no chance.
        let limit = self.sale.per_buyer_limit;
        let quantities = purchases.iter().map(|purchase| purchase.quantity);
        let wanted = quantities.filter(|&quantity| limit.is_none_or(|limit| quantity <= limit));
        let wanted = Vec::from_iter(wanted.map(|quantity| quantity.get()));
        strategy::take(&self.sale, &self.tools, &wanted).await
    }
}
