//! Keeps a gate in step with the ledger. One repair serves every fault: build the gate anew.

use std::slice;

use futures_util::future::join_all;

use super::Stores;
use crate::{
    domain::{Problem, SaleId},
    metrics::METRICS,
};

impl Stores {
    /// Replaces the gate of the epoch `seen`. Claims that are still on their way become void, so
    /// the units in the new gate are exactly those that no order has.
    pub async fn rebuild(
        &self,
        sale: &SaleId,
        seen: i64,
        gate_missing: bool,
    ) -> Result<(), Problem> {
        let Some((books, repair)) = self.ledger.raise_epoch(sale, seen, gate_missing).await? else {
            return Ok(());
        };
        if repair {
            METRICS.rebuilds.inc();
            tracing::warn!(%sale, gate_missing, "rebuilding the gate");
        }
        Ok(self.gate(sale).install(&books).await?)
    }

    // The two below follow a change that is already committed, so a failure in them is not the
    // caller's. The next buyer who finds the gate short brings it up to date.

    /// Builds the gate for the epoch that creating or restocking a sale has just begun.
    pub(super) async fn open_gate(&self, sale: &SaleId) {
        for books in self
            .ledger
            .books(slice::from_ref(sale))
            .await
            .unwrap_or_default()
        {
            _ = self.gate(sale).install(&books).await;
        }
    }

    /// Puts the units of cancelled and expired orders back on sale.
    pub(super) async fn give_back(&self, sales: &[SaleId]) {
        let books = self.ledger.books(sales).await.unwrap_or_default();
        join_all(books.iter().map(async |books| {
            self.gate(&books.id)
                .give_back(books.epoch, books.returned)
                .await
        }))
        .await;
    }
}
