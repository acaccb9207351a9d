//! Creating, changing and reading sales.

use std::collections::HashMap;

use super::{Shop, Stores};
use crate::domain::{Forbidden, Missing, NewSale, PageSize, Problem, Sale, SaleChange, SaleId};

impl Shop {
    pub async fn create_sale(&self, sale: &NewSale) -> Result<Sale, Problem> {
        if !(self.lab || sale.strategy.is_safe() && sale.is_guarded()) {
            return Err(Problem::Forbidden(Forbidden::NeedsLab));
        }
        if sale
            .starts_at
            .zip(sale.ends_at)
            .is_some_and(|(start, end)| end <= start)
        {
            return Err(Problem::ends_before_start());
        }
        self.stores.ledger.create_sale(sale).await?;
        self.stores.open_gate(&sale.id).await;
        self.sale(&sale.id)
            .await
            .map_err(|_| Problem::OutcomeUnknown)
    }

    pub async fn change_sale(&self, id: &SaleId, change: &SaleChange) -> Result<Sale, Problem> {
        self.stores.ledger.change_sale(id, change).await?;
        if change.stock.is_some() {
            self.stores.open_gate(id).await;
        }
        self.sale(id).await.map_err(|_| Problem::OutcomeUnknown)
    }

    /// Deletes an unlisted sale, such as a load test's, with its orders.
    pub async fn delete_sale(&self, id: &SaleId) -> Result<(), Problem> {
        if self.sale(id).await?.listed {
            return Err(Problem::Forbidden(Forbidden::SaleIsListed));
        }
        self.stores.ledger.delete_sale(id).await?;
        // A gate that is left behind expires by itself.
        _ = self.stores.gate(id).remove().await;
        Ok(())
    }

    /// Deletes the unlisted sales whose ids are `prefix`, a dash, and anything.
    pub async fn delete_sales_starting(&self, prefix: &str) -> Result<(), Problem> {
        for id in self.stores.ledger.unlisted_sales_starting(prefix).await? {
            self.delete_sale(&id).await?;
        }
        Ok(())
    }

    /// The sale as it is now. Readers who come together share one query.
    pub async fn sale(&self, id: &SaleId) -> Result<Sale, Problem> {
        self.readings
            .ask(id.clone())
            .await?
            .ok_or(Problem::NotFound(Missing::Sale))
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

impl Stores {
    pub(super) async fn read_sales(self, ids: Vec<SaleId>) -> Result<Vec<Option<Sale>>, Problem> {
        let sales = self.ledger.sales(&ids).await?;
        let by_id: HashMap<_, _> = sales.iter().map(|sale| (&sale.id, sale)).collect();
        Ok(ids
            .iter()
            .map(|id| by_id.get(id).copied().cloned())
            .collect())
    }
}
