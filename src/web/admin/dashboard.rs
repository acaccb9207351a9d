//! One sale as its operator watches it: live charts, restocking, ending, and the audit.

use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web::Data};
use askama::Template;

use super::{Zone, chart::Chart, figures::whole, form::FormState, page_of, sale_in};
use crate::{
    domain::{Audit, Problem, Sale, SaleChange, SaleState, Verdict},
    shop::Stats,
    web::{
        Site,
        caller::Operator,
        input::Form,
        page::{Visitor, html, html_with, redirect, render},
        pages::words::{self, SaleWords},
    },
};

const INTERVAL: Duration = Duration::from_millis(400);

#[derive(Template)]
#[template(path = "admin/dashboard.html")]
struct Page {
    visitor: Visitor,
    zone: Zone,
    sale: Sale,
    stats: Stats,
    form: FormState,
}

/// The parts of the page that change.
#[derive(Template)]
#[template(path = "admin/live.html")]
struct LiveParts {
    sale: Sale,
    stats: Stats,
}

#[derive(Template)]
#[template(path = "admin/audit.html")]
struct AuditPage {
    visitor: Visitor,
    zone: Zone,
    sale: Sale,
    audit: Audit,
}

async fn page(
    request: &HttpRequest,
    visitor: Visitor,
    sale: Sale,
    form: FormState,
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
    let form = FormState::with([("stock", sale.stock.to_string())]);
    page(&request, visitor, sale, form).await
}

pub async fn events(
    _: Operator,
    site: Data<Site>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let (id, shop) = (sale_in(&request).await?.id, site.shop.clone());
    site.live
        .watch(format!("admin {id}"), INTERVAL, async move || {
            let sale = shop.sale(&id).await?;
            let stats = shop.stats(&sale).await?;
            Ok(render(&LiveParts { sale, stats }))
        })
}

/// The form has the new total, not an addition, so sending it twice does no harm.
pub async fn restock(
    _: Operator,
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
    Form(mut form): Form<FormState>,
) -> Result<HttpResponse, Problem> {
    let sale = sale_in(&request).await?;
    let change = SaleChange {
        stock: form.required("stock", whole),
        ..SaleChange::default()
    };
    if form.is_valid() {
        match site.shop.change_sale(&sale.id, &change).await {
            Ok(sale) => return Ok(redirect(&page_of(&sale))),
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
    Ok(redirect(&page_of(&sale)))
}

/// The audit has a page of its own, because it reads every order.
pub async fn audit(
    _: Operator,
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let (zone, sale) = (Zone::of(&request), sale_in(&request).await?);
    let audit = site.shop.audit(&sale.id).await?;
    Ok(html(&AuditPage {
        visitor,
        zone,
        sale,
        audit,
    }))
}
