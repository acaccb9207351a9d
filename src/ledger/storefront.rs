//! What the pages show: the storefront's sales, and orders with their buyers' nicknames.

use sqlx::query_as;

use super::{Ledger, slugs};
use crate::domain::{Buyer, Nickname, Order, PageSize, Problem, Sale, SaleId};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct NamedOrder {
    #[sqlx(flatten)]
    pub order: Order,
    pub nickname: Option<Nickname>,
}

impl Ledger {
    /// The `count` open sales that end soonest and the `count` newest of all, newest first.
    pub async fn featured_sales(&self, count: i64) -> Result<Vec<Sale>, Problem> {
        let featured = query_as(
            "select * from sale_states where id = any (array(
                 (select id from sales where listed and open_until > now()
                  order by open_until, created_at desc limit $1)
                 union all
                 (select id from sales where listed order by created_at desc, id desc limit $1)))
             order by created_at desc, id desc",
        );
        self.read(featured.bind(count)).await
    }

    pub async fn unlisted_sales_starting(&self, prefix: &str) -> Result<Vec<SaleId>, Problem> {
        let ids = query_as("select id from sales where starts_with(id, $1 || '-') and not listed");
        let ids = self.read(ids.bind(prefix)).await?;
        Ok(ids.into_iter().map(|(id,)| id).collect())
    }

    /// The last `count` orders of each sale, newest first.
    pub async fn latest_orders(
        &self,
        sales: &[SaleId],
        count: i64,
    ) -> Result<Vec<NamedOrder>, Problem> {
        let latest = query_as(
            "select latest.* from unnest($1::text[]) as sale, lateral (
                 select * from named_orders where sale_id = sale and number > 0
                 order by number desc limit $2
             ) as latest order by number desc",
        );
        self.read(latest.bind(slugs(sales)).bind(count)).await
    }

    /// A sale's orders, from the one after number `after`.
    pub async fn named_orders(
        &self,
        sale: &SaleId,
        after: i64,
        size: PageSize,
    ) -> Result<Vec<NamedOrder>, Problem> {
        let page = query_as(
            "select * from named_orders
             where sale_id = $1 and number > 0 and number between $2 + 1 and $2 + $3 order by number",
        );
        self.read(page.bind(sale).bind(after).bind(size)).await
    }

    /// Those of the guests who have picked a nickname.
    pub async fn nicknames(&self, guests: &[Buyer]) -> Result<Vec<(Buyer, Nickname)>, Problem> {
        let guests = Vec::from_iter(guests.iter().map(Buyer::as_str));
        let picked = query_as("select guest, nickname from nicknames where guest = any ($1)");
        self.read(picked.bind(guests)).await
    }

    pub async fn set_nickname(
        &self,
        guest: &Buyer,
        nickname: Option<&Nickname>,
    ) -> Result<(), Problem> {
        let change = match nickname {
            Some(nickname) => query_as(
                "insert into nicknames values ($2, $1) on conflict (guest) do update set nickname = $1",
            )
            .bind(nickname),
            None => query_as("delete from nicknames where guest = $1"),
        };
        let _only_one = self.renaming.acquire().await;
        self.write::<()>(change.bind(guest)).await.map(drop)
    }
}
