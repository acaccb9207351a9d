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
        // Catching up with the returned units first spares the audit a wait for the keeper.
        let gate = match tally.epoch {
            Some(epoch) => self.gate(sale).give_back(epoch, tally.returned).await?,
            None => None,
        };
        let gate_stock = gate
            .filter(|gate| Some(gate.epoch) == tally.epoch)
            .map(|gate| gate.left);

        let left = tally.stock - tally.units_sold;
        let verdict = if left < 0 || tally.buyers_over_limit > 0 {
            Verdict::Oversold
        } else if gate_stock == Some(left) || gate.is_none() && !tally.expects_gate {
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
