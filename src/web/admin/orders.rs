//! A sale's orders, as a list and as CSV.

use std::{borrow::Cow, io};

use actix_web::{
    HttpRequest, HttpResponse,
    http::header::ContentDisposition,
    web::{Bytes, Data},
};
use askama::Template;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::{Zone, sale_in};
use crate::{
    domain::{PageSize, Problem, Sale},
    ledger::NamedOrder,
    shop::public_name,
    web::{
        Site,
        caller::Operator,
        input::Query,
        page::{Visitor, html},
        pages::words::{self, SaleWords},
    },
};

const SHOWN: i64 = 50;
/// Without the byte order mark, Excel garbles every name that is not ASCII.
const HEADING: &str = "\u{feff}number,id,buyer,nickname,quantity,status,created_at,expires_at\n";
const RFC_3339: &str = "%Y-%m-%dT%H:%M:%S%.3f%:z";

#[derive(Template)]
#[template(path = "admin/orders.html")]
struct List {
    visitor: Visitor,
    zone: Zone,
    sale: Sale,
    orders: Vec<NamedOrder>,
    /// The number of the newest order that is too old for this page.
    older: i64,
}

#[derive(Deserialize)]
pub struct Paging {
    /// The number of the page's newest order.
    from: Option<i64>,
}

pub async fn list(
    _: Operator,
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
    Query(paging): Query<Paging>,
) -> Result<HttpResponse, Problem> {
    let (zone, sale) = (Zone::of(&request), sale_in(&request).await?);
    let newest = paging.from.unwrap_or(i64::MAX).min(sale.orders).max(1);
    let older = (newest - SHOWN).max(0);
    let orders = site
        .shop
        .named_orders(&sale.id, older, size(newest - older))
        .await?;
    Ok(html(&List {
        visitor,
        zone,
        sale,
        orders,
        older,
    }))
}

/// Streams the orders that there were at the start, a page at a time, so memory stays flat.
pub async fn export(
    _: Operator,
    site: Data<Site>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let (zone, sale) = (Zone::of(&request), sale_in(&request).await?);
    let file = ContentDisposition::attachment(format!("{}-orders.csv", sale.id));
    let starts = (0..sale.orders).step_by(PageSize::MAX as usize);
    let pages = stream::iter(starts).then(move |after| {
        let (site, id, zone) = (site.clone(), sale.id.clone(), zone.clone());
        async move {
            let orders = site
                .shop
                .named_orders(&id, after, size(sale.orders - after));
            // An error breaks the connection, so that half a file never passes for the whole.
            rows(&orders.await.map_err(io::Error::other)?, &zone)
        }
    });
    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header(file)
        .streaming(stream::iter([Ok(Bytes::from(HEADING))]).chain(pages)))
}

fn size(wanted: i64) -> PageSize {
    let size = wanted.clamp(1, PageSize::MAX).try_into();
    size.expect("it is within the limits")
}

fn rows(orders: &[NamedOrder], zone: &Zone) -> io::Result<Bytes> {
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    for NamedOrder { order, nickname } in orders {
        csv.serialize((
            order.number,
            order.id,
            as_text(order.buyer.as_str()),
            nickname.as_ref().map(|nickname| as_text(nickname.as_str())),
            order.quantity,
            order.status,
            zone.format(order.created_at, RFC_3339),
            zone.format(order.expires_at, RFC_3339),
        ))?;
    }
    Ok(csv.into_inner().map_err(|it| it.into_error())?.into())
}

/// Puts an apostrophe before whatever a spreadsheet would run as a formula. Where columns are
/// split at semicolons, as in much of Europe, a cell also starts after each of those.
fn as_text(name: &str) -> Cow<'_, str> {
    let is_formula = |cell: &str| {
        let first = cell.trim_start_matches([' ', '"']).chars().next();
        first.is_some_and(|c| c.nfkc().any(|c| "=+-@".contains(c)))
    };
    if !name.split(';').any(is_formula) {
        return name.into();
    }
    let cells = name.split(';').map(|cell| match is_formula(cell) {
        true => format!("'{cell}"),
        false => cell.into(),
    });
    Vec::from_iter(cells).join(";").into()
}
