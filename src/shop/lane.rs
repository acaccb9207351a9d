//! This server's queue for one sale, and the turn that serves it: take, record, give back, answer.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use tokio::time::Instant;
use uuid::Uuid;

use super::{Bought, Shop, Stores};
use crate::{
    batch::{Batcher, Turns},
    domain::{Order, Problem, Purchase, Sale, SaleState},
    ledger::{Allowance, Decision, Receipt},
    metrics::METRICS,
    strategy::{Sold, Till},
};

pub struct Attempt {
    pub purchase: Purchase,
    /// Whether the buyer has waited so long that the gate must be wrong.
    pub starved: bool,
}

/// `None` means "try again".
type Answer = Option<Result<Bought, Problem>>;

pub struct Lane {
    queue: Batcher<Attempt, Answer>,
    used: AtomicBool,
}

impl Lane {
    pub fn open(shop: &Shop, sale: Sale) -> Self {
        let turns = if sale.strategy.batches() {
            Turns::BATCHED
        } else {
            Turns::ONE_BY_ONE
        };
        let clerk = Arc::new(Clerk {
            stores: shop.stores.clone(),
            shut: matches!(sale.state, SaleState::Upcoming | SaleState::Ended).into(),
            till: Till {
                gate: shop.stores.gate(&sale.id),
                locks: shop.locks.clone(),
                mutex: Default::default(),
                ledger: shop.stores.ledger.clone(),
                commits: shop.commits.clone(),
                sale,
            },
        });
        let queue = Batcher::spawn(&shop.runtime, turns, move |attempts| {
            clerk.clone().turn(attempts)
        });
        Self {
            queue,
            used: true.into(),
        }
    }

    pub async fn attempt(&self, deadline: Instant, attempt: Attempt) -> Result<Answer, Problem> {
        self.used.store(true, Relaxed);
        self.queue.ask_until(deadline, attempt).await
    }

    pub fn was_used(&self) -> bool {
        self.used.swap(false, Relaxed)
    }
}

struct Clerk {
    till: Till,
    stores: Stores,
    /// Whether the sale was outside its times when last seen. It spares the gate a crowd that
    /// cannot buy, and refuses nobody: the ledger is still asked.
    shut: AtomicBool,
}

impl Clerk {
    async fn turn(self: Arc<Self>, attempts: Vec<Attempt>) -> Result<Vec<Answer>, Problem> {
        METRICS.batch_size.observe(attempts.len() as f64);
        let starved = attempts.iter().any(|attempt| attempt.starved);
        let purchases = Vec::from_iter(attempts.into_iter().map(|attempt| attempt.purchase));

        let Sold { receipt, obstacle } = if self.shut.load(Relaxed) {
            let receipt = self.till.record(Allowance::Nothing, &purchases).await?;
            Sold {
                receipt,
                obstacle: None,
            }
        } else {
            self.till.sell(&purchases).await?
        };
        let shut = |decision: &Decision| {
            matches!(
                decision,
                Decision::Refused(Problem::NotStarted | Problem::Ended)
            )
        };
        self.shut.store(receipt.decisions.iter().any(shut), Relaxed);

        if obstacle.is_none() {
            self.tend_gate(&receipt, starved).await;
        }
        Ok(self.answers(receipt.decisions, &purchases, obstacle).await)
    }

    /// Gives back what was claimed and not sold, and has a gate that is wrong rebuilt.
    async fn tend_gate(&self, receipt: &Receipt, starved: bool) {
        let Some(epoch) = receipt.epoch else { return };
        let someone_waits = receipt.decisions.contains(&Decision::TryAgain);
        if receipt.unused == 0 && !someone_waits {
            return;
        }
        METRICS.guard_refusals.inc_by(receipt.guard_refusals as u64);

        // If Redis fails here, the sweeper does the same within a second.
        let Ok(gate) = self.till.gate.give_back(epoch, receipt.returned).await else {
            return;
        };
        let behind = gate.is_none_or(|gate| gate.epoch < epoch);
        if behind || receipt.guard_refusals > 0 || (starved && someone_waits) {
            let (stores, sale) = (self.stores.clone(), self.till.sale.id.clone());
            tokio::spawn(async move { stores.rebuild(&sale, epoch, gate.is_none()).await });
        }
    }

    async fn answers(
        &self,
        decisions: Vec<Decision>,
        purchases: &[Purchase],
        obstacle: Option<Problem>,
    ) -> Vec<Answer> {
        let earlier = self.repeated_orders(&decisions).await;
        let answer = |(decision, purchase): (Decision, &Purchase)| match decision {
            Decision::Created(order) => {
                METRICS.orders.inc();
                Some(Ok(Bought::New(order)))
            }
            Decision::Repeat(id) => Some(match earlier.get(&id) {
                Some(order) if order.quantity == purchase.quantity => {
                    Ok(Bought::Earlier(order.clone()))
                }
                Some(_) => Err(Problem::KeyReused),
                None => Err(Problem::OutcomeUnknown),
            }),
            Decision::Refused(problem) => Some(Err(problem)),
            Decision::TryAgain => obstacle.clone().map(Err),
        };
        decisions.into_iter().zip(purchases).map(answer).collect()
    }

    /// Empty if they cannot be read, which must not keep the batch's new orders from their buyers.
    async fn repeated_orders(&self, decisions: &[Decision]) -> HashMap<Uuid, Order> {
        let ids = Vec::from_iter(decisions.iter().filter_map(|decision| match decision {
            Decision::Repeat(id) => Some(*id),
            _ => None,
        }));
        if ids.is_empty() {
            return HashMap::new();
        }
        let orders = self.stores.ledger.orders(&ids).await.unwrap_or_default();
        orders.into_iter().map(|order| (order.id, order)).collect()
    }
}
