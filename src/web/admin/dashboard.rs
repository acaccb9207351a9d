//! One sale as its operator watches it: live charts, restocking, ending, and the audit.

use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web::Data};
use askama::Template;

use super::{Zone, chart::Chart, figures::whole, form::Typed, page_of, sale_in};
use crate::{
    domain::{Audit, Problem, Sale, SaleChange, SaleState, Verdict},
    shop::Stats,
    web::{
        Site,
        caller::Operator,
        input::Form,
        live::Pace,
        page::{Visitor, html, html_with, render, see},
        pages::words::{self, SaleWords},
    },
};

const PACE: Pace = Pace {
    every: Duration::from_millis(400),
    ..Pace::USUAL
};

#[derive(Template)]
#[template(path = "admin/dashboard.html")]
struct Page {
    visitor: Visitor,
    zone: Zone,
    sale: Sale,
    stats: Stats,
    form: Typed,
}

/// The parts of the page that change.
#[derive(Template)]
#[template(path = "admin/news.html")]
struct News {
    sale: Sale,
    stats: Stats,
}

#[derive(Template)]
#[template(path = "admin/audit.html")]
struct Books {
    visitor: Visitor,
    zone: Zone,
    sale: Sale,
    audit: Audit,
}

async fn page(
    request: &HttpRequest,
    visitor: Visitor,
    sale: Sale,
    form: Typed,
) -> Result<HttpResponse, Problem> {
    let zone = Zone::of(request);
    let stats = Site::of(request).shop.stats(&sale).await?;
    Ok(html_with(
        form.status(),
        &Page {
            visitor,
            zone,
            sale,
            stats,
            form,
        },
    ))
}

pub async fn show(
    _: Operator,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let sale = sale_in(&request).await?;
    let form = Typed::with([("stock", sale.stock.to_string())]);
    page(&request, visitor, sale, form).await
}

pub async fn events(
    _: Operator,
    site: Data<Site>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let (id, shop) = (sale_in(&request).await?.id, site.shop.clone());
    site.live.watch(format!("admin {id}"), PACE, async move || {
        let sale = shop.sale(&id).await?;
        let stats = shop.stats(&sale).await?;
        Ok(render(&News { sale, stats }))
    })
}

/// The form holds the new total, not an addition, so sending it twice does no harm.
pub async fn restock(
    _: Operator,
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
    Form(mut form): Form<Typed>,
) -> Result<HttpResponse, Problem> {
    let sale = sale_in(&request).await?;
    let change = SaleChange {
        stock: form.required("stock", whole),
        ..SaleChange::default()
    };
    if form.is_right() {
        match site.shop.change_sale(&sale.id, &change).await {
            Ok(sale) => return Ok(see(&page_of(&sale))),
            Err(problem) => form.refused(problem),
        }
    }
    page(&request, visitor, sale, form).await
}

pub async fn end(
    _: Operator,
    site: Data<Site>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let sale = sale_in(&request).await?;
    if sale.state != SaleState::Ended {
        let change = SaleChange {
            ends_at: Some(Some(sale.now)),
            ..SaleChange::default()
        };
        site.shop.change_sale(&sale.id, &change).await?;
    }
    Ok(see(&page_of(&sale)))
}

/// A page of its own, because it reads every order.
pub async fn audit(
    _: Operator,
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let (zone, sale) = (Zone::of(&request), sale_in(&request).await?);
    let audit = site.shop.audit(&sale.id).await?;
    Ok(html(&Books {
        visitor,
        zone,
        sale,
        audit,
    }))
}
