//! One buyer's way through a sale: queue for a turn, and queue again if the answer is not yet known.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    Shop,
    lane::{Attempt, Lane},
};
use crate::{
    batch::PATIENCE,
    domain::{Busy, Order, Problem, Purchase, SaleId},
    metrics::METRICS,
};

/// By this try a buyer has waited about a second and a half for units that the ledger has and the
/// gate has not. No commit takes that long, so they were lost.
const STARVED: u32 = 20;

#[derive(Debug)]
pub enum Bought {
    New(Order),
    /// The order that this buyer and key had already made.
    Earlier(Order),
}

impl Shop {
    pub async fn buy(&self, sale: &SaleId, purchase: Purchase) -> Result<Bought, Problem> {
        let answer = self.keep_trying(sale, purchase).await;
        self.counter.count(sale, &answer);
        if let Err(problem) = &answer {
            METRICS
                .refusals
                .get_or_create(&[("code", problem.code())])
                .inc();
        }
        answer
    }

    /// The gate may be empty while the ledger is not, because another buyer holds a claim that may
    /// yet come back. "Sold out" would be a guess, so the buyer waits for that to settle.
    async fn keep_trying(&self, sale: &SaleId, purchase: Purchase) -> Result<Bought, Problem> {
        let deadline = Instant::now() + PATIENCE;
        for tries in 0.. {
            let attempt = Attempt {
                purchase: purchase.clone(),
                starved: tries == STARVED,
            };
            match self.lane(sale).await?.attempt(deadline, attempt).await {
                Ok(Some(answer)) => return answer,
                Ok(None) => {}
                // The lane's sale was deleted, and another may have its name by now.
                Err(Problem::NotFound(_)) => self.close_lane(sale),
                Err(problem) => return Err(problem),
            }
            let pause = Duration::from_millis(2u64.saturating_pow(tries).min(100));
            if Instant::now() + pause > deadline {
                break;
            }
            sleep(pause).await;
        }
        Err(Problem::Busy(Busy::CountingLastUnits))
    }

    async fn lane(&self, id: &SaleId) -> Result<Arc<Lane>, Problem> {
        if let Some(lane) = self.lanes.read().unwrap().get(id) {
            return Ok(lane.clone());
        }
        let sale = self.sale(id).await?;
        let mut lanes = self.lanes.write().unwrap();
        Ok(lanes
            .entry(id.clone())
            .or_insert_with(|| Arc::new(Lane::open(self, sale)))
            .clone())
    }

    fn close_lane(&self, id: &SaleId) {
        self.lanes.write().unwrap().remove(id);
    }

    /// Closes the lanes that nobody has used since the last call.
    pub(super) fn close_idle_lanes(&self) {
        self.lanes
            .write()
            .unwrap()
            .retain(|_, lane| lane.was_used());
    }
}
