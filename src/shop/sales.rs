//! Creating, changing and reading sales.

use std::collections::HashMap;

use tokio::runtime::Handle;
use tracing::{Instrument, info_span};

use super::Shop;
use crate::{
    batch::{Batcher, Limits},
    domain::{Forbidden, Missing, NewSale, PageSize, Problem, Sale, SaleChange, SaleId, Strategy},
    ledger::Ledger,
};

impl Shop {
    pub async fn create_sale(&self, sale: &NewSale) -> Result<Sale, Problem> {
        if !(self.lab || sale.strategy.is_safe() && sale.is_guarded()) {
            return Err(Problem::Forbidden(Forbidden::NeedsLab));
        }
        if sale.strategy == Strategy::ZookeeperLock && !self.has_zookeeper() {
            return Err(Problem::Forbidden(Forbidden::NeedsZooKeeper));
        }
        if sale
            .starts_at
            .zip(sale.ends_at)
            .is_some_and(|(start, end)| end <= start)
        {
            return Err(Problem::ends_before_start());
        }
        self.stores.ledger.create_sale(sale).await?;
        self.keepers.open_gate(&sale.id).await;
        self.sale(&sale.id)
            .await
            .map_err(|_| Problem::OutcomeUnknown)
    }

    pub async fn change_sale(&self, id: &SaleId, change: &SaleChange) -> Result<Sale, Problem> {
        self.stores.ledger.change_sale(id, change).await?;
        if change.stock.is_some() {
            self.keepers.open_gate(id).await;
        }
        self.sale(id).await.map_err(|_| Problem::OutcomeUnknown)
    }

    /// Deletes an unlisted sale, such as a load test's, with its orders.
    pub async fn delete_sale(&self, id: &SaleId) -> Result<(), Problem> {
        if self.sale(id).await?.listed {
            return Err(Problem::Forbidden(Forbidden::SaleIsListed));
        }
        // Millions of orders take longer than a request may, so the deletion outlives its caller.
        let (stores, sale) = (self.stores.clone(), id.clone());
        let deleting = self.runtime.spawn(async move {
            stores.ledger.delete_sale(&sale).await?;
            // A gate that is left behind expires by itself.
            _ = stores.gate(&sale).remove().await;
            Ok(())
        });
        deleting.await.unwrap_or(Err(Problem::OutcomeUnknown))
    }

    /// Deletes the unlisted sales whose ids are `prefix`, a dash, and anything.
    pub async fn delete_sales_starting(&self, prefix: &str) -> Result<(), Problem> {
        for id in self.stores.ledger.unlisted_sales_starting(prefix).await? {
            self.delete_sale(&id).await?;
        }
        Ok(())
    }

    pub async fn sale(&self, id: &SaleId) -> Result<Sale, Problem> {
        self.sales.read(id).await
    }

    /// Listed sales, newest first.
    pub async fn sales(
        &self,
        after: Option<&SaleId>,
        size: PageSize,
    ) -> Result<Vec<Sale>, Problem> {
        self.stores.ledger.listed_sales(after, size).await
    }
}

/// Reads sales as they are now. Readers who come together share one query.
pub(super) struct SaleReader(Batcher<SaleId, Option<Sale>>);

impl SaleReader {
    pub fn new(ledger: &Ledger) -> Self {
        let ledger = ledger.clone();
        let read = move |ids: Vec<SaleId>| {
            let ledger = ledger.clone();
            async move {
                let span = info_span!("read_sales", first_sale = %ids[0], sales = ids.len());
                let sales = ledger.sales(&ids).instrument(span).await?;
                Ok(in_order_of(&ids, sales, |sale| &sale.id))
            }
        };
        Self(Batcher::spawn(&Handle::current(), Limits::BATCHED, read))
    }

    pub async fn read(&self, id: &SaleId) -> Result<Sale, Problem> {
        let sale = self.0.ask(id.clone()).await?;
        sale.ok_or(Problem::NotFound(Missing::Sale))
    }
}

/// For each id, the item that has it.
pub(super) fn in_order_of<T: Clone>(
    ids: &[SaleId],
    items: Vec<T>,
    id_of: impl Fn(&T) -> &SaleId,
) -> Vec<Option<T>> {
    let by_id = HashMap::<_, _>::from_iter(items.iter().map(|item| (id_of(item), item)));
    ids.iter()
        .map(|id| by_id.get(id).copied().cloned())
        .collect()
}
