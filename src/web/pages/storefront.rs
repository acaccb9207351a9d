//! The shop's front page, and the list of all its sales.

use actix_web::{HttpResponse, web::Data};
use askama::Template;
use serde::Deserialize;

use super::words::{self, SaleWords};
use crate::{
    domain::{PageSize, Problem, Sale, SaleId, SaleState},
    web::{
        Site,
        input::Query,
        live::USUAL_INTERVAL,
        page::{Visitor, html, render},
        rush::{BUYERS, Board, STOCK},
    },
};

#[derive(Template)]
#[template(path = "shop/home.html")]
struct Home<'a> {
    visitor: Visitor,
    sales: &'a [Sale],
    /// The board of the rush, if the lab is on.
    board: Option<Board>,
    servers: usize,
}

impl Home<'_> {
    fn sale_to_try(&self) -> Option<&Sale> {
        self.sales.iter().find(|sale| sale.state == SaleState::Live)
    }
}

#[derive(Template)]
#[template(path = "shop/featured.html")]
struct FeaturedSales<'a> {
    sales: &'a [Sale],
}

#[derive(Template)]
#[template(path = "shop/all.html")]
struct AllSales {
    visitor: Visitor,
    sales: Vec<Sale>,
    older: Option<SaleId>,
}

pub async fn home(site: Data<Site>, visitor: Visitor) -> Result<HttpResponse, Problem> {
    let board = site.rushes.as_ref().map(|_| Board::default());
    home_with(&site, visitor, board).await
}

pub async fn home_with(
    site: &Site,
    visitor: Visitor,
    board: Option<Board>,
) -> Result<HttpResponse, Problem> {
    Ok(html(&Home {
        visitor,
        sales: &site.storefront.featured().await?,
        board,
        servers: site.servers.len(),
    }))
}

pub async fn events(site: Data<Site>) -> Result<HttpResponse, Problem> {
    site.live
        .clone()
        .watch("storefront".into(), USUAL_INTERVAL, async move || {
            let sales = &site.storefront.featured().await?;
            Ok(render(&FeaturedSales { sales }))
        })
}

#[derive(Deserialize)]
pub struct Paging {
    after: Option<SaleId>,
}

impl Paging {
    /// A page of sales, and what the next one comes after.
    pub async fn sales(&self, site: &Site) -> Result<(Vec<Sale>, Option<SaleId>), Problem> {
        const SHOWN: usize = 24;
        let size = PageSize::try_from(SHOWN as i64 + 1).expect("it is within the limit");
        let mut sales = site.shop.sales(self.after.as_ref(), size).await?;
        let older = sales.get(SHOWN).map(|_| sales[SHOWN - 1].id.clone());
        sales.truncate(SHOWN);
        Ok((sales, older))
    }
}

pub async fn all(
    site: Data<Site>,
    visitor: Visitor,
    Query(paging): Query<Paging>,
) -> Result<HttpResponse, Problem> {
    let (sales, older) = paging.sales(&site).await?;
    Ok(html(&AllSales {
        visitor,
        sales,
        older,
    }))
}
