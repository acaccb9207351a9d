//! Lays a sale's orders in Postgres beside its counter in Redis.

use std::time::Duration;

use super::{Shop, Stores};
use crate::domain::{Audit, Problem, SaleId, Verdict};

impl Shop {
    /// Gives up in time to answer a request.
    pub async fn audit(&self, sale: &SaleId) -> Result<Audit, Problem> {
        self.stores.audit(sale, Duration::from_secs(7)).await
    }
}

impl Stores {
    /// Gives up as `Busy` if counting the orders takes longer than `limit`.
    pub async fn audit(&self, sale: &SaleId, limit: Duration) -> Result<Audit, Problem> {
        let tally = self.ledger.tally(sale, limit).await?;
        let gate = if tally.has_gate {
            self.gate(sale).read().await?
        } else {
            None
        };
        let gate_stock = gate.map(|gate| gate.left);

        let left = tally.stock - tally.units_sold;
        let verdict = if left < 0 || tally.buyers_over_limit > 0 {
            Verdict::Oversold
        } else if gate_stock.map_or(!tally.expects_gate, |stock| stock == left) {
            Verdict::Exact
        } else {
            // The sale may be too quiet for the sweeper to be looking.
            _ = self.ledger.watch(sale).await;
            Verdict::Settling
        };

        Ok(Audit {
            stock: tally.stock,
            units_sold: tally.units_sold,
            oversold: (-left).max(0),
            buyers_over_limit: tally.buyers_over_limit,
            gate_stock,
            lowest_stock: tally.lowest_stock,
            guard_refusals: tally.guard_refusals,
            rebuilds: tally.rebuilds,
            verdict,
        })
    }
}
