//! Listing, creating and editing sales.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    str::FromStr,
};

use actix_web::{HttpRequest, HttpResponse, web::Data};
use askama::Template;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{
    Zone,
    figures::{price, whole},
    form::FormState,
    page_of, sale_in,
};
use crate::{
    domain::{HoldSeconds, Name, NewSale, Problem, Sale, SaleChange, SaleId, Strategy},
    web::{
        Site, assets,
        caller::Operator,
        input::{Form, Query},
        page::{Visitor, html, html_with, redirect},
        pages::{
            Paging,
            words::{self, SaleWords},
        },
    },
};

#[derive(Template)]
#[template(path = "admin/sales.html")]
struct List {
    visitor: Visitor,
    zone: Zone,
    sales: Vec<Sale>,
    older: Option<SaleId>,
}

#[derive(Template)]
#[template(path = "admin/new.html")]
struct NewSalePage {
    visitor: Visitor,
    zone: Zone,
    form: FormState,
}

#[derive(Template)]
#[template(path = "admin/edit.html")]
struct EditSalePage {
    visitor: Visitor,
    zone: Zone,
    sale: Sale,
    form: FormState,
}

pub async fn list(
    _: Operator,
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
    Query(paging): Query<Paging>,
) -> Result<HttpResponse, Problem> {
    let (zone, (sales, older)) = (Zone::of(&request), paging.sales(&site).await?);
    Ok(html(&List {
        visitor,
        zone,
        sales,
        older,
    }))
}

pub async fn blank(_: Operator, visitor: Visitor, request: HttpRequest) -> HttpResponse {
    let zone = Zone::of(&request);
    let form = FormState::with([
        ("picture", "box".into()),
        ("per_buyer_limit", "1".into()),
        ("hold_seconds", HoldSeconds::default().to_string()),
        ("strategy", Strategy::default().to_string()),
    ]);
    html(&NewSalePage {
        visitor,
        zone,
        form,
    })
}

pub async fn create(
    _: Operator,
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
    Form(mut form): Form<FormState>,
) -> HttpResponse {
    let zone = zone_of(&form, &request);
    if let Some(sale) = new_sale(&mut form, &zone) {
        match site.shop.create_sale(&sale).await {
            Ok(sale) => return redirect(&page_of(&sale)),
            Err(problem) => form.refused(problem),
        }
    }
    html_with(
        form.status(),
        &NewSalePage {
            visitor,
            zone,
            form,
        },
    )
}

/// The zone that the form showed, even if another has been chosen since.
fn zone_of(form: &FormState, request: &HttpRequest) -> Zone {
    let shown = form.value("zone").parse();
    shown.unwrap_or_else(|_| Zone::of(request))
}

/// Reads every field before it gives up, so that all the mistakes are shown together.
fn new_sale(form: &mut FormState, zone: &Zone) -> Option<NewSale> {
    let name = form.required("name", Name::from_str);
    let stock = form.required("stock", whole);
    let id = form.optional("id", str::parse);
    let price_cents = form.optional("price", price).unwrap_or_default();
    let usual_price_cents = form.optional("usual_price", price);
    let picture = form.optional("picture", str::parse);
    let strategy = form.optional("strategy", str::parse).unwrap_or_default();
    let per_buyer_limit = form.optional("per_buyer_limit", whole);
    let hold_seconds = form.optional("hold_seconds", whole).unwrap_or_default();
    let starts_at = form.optional("starts_at", |text| zone.read(text));
    let ends_at = form.optional("ends_at", |text| zone.read(text));
    let name = name.filter(|_| form.is_valid())?;
    Some(NewSale {
        id: id.unwrap_or_else(|| id_for(&name)),
        price_cents,
        usual_price_cents,
        picture,
        strategy,
        per_buyer_limit,
        hold_seconds,
        starts_at,
        ends_at,
        ..NewSale::new(name, stock?)
    })
}

/// The same name always gives the same id, so that a form sent twice makes one sale.
fn id_for(name: &Name) -> SaleId {
    let plain = String::from_iter(name.as_str().nfkd().filter(|c| !is_combining_mark(*c)));
    let words = plain.split(|c: char| !c.is_alphanumeric());
    let slug = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    slug.parse().unwrap_or_else(|_| {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        let id = format!("sale-{:08x}", hash as u32);
        id.parse().expect("hex digits make a slug")
    })
}

pub async fn editor(
    _: Operator,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let (zone, sale) = (Zone::of(&request), sale_in(&request).await?);
    let start = zone.field(sale.starts_at);
    let end = sale.ends_at.map(|end| zone.field(end)).unwrap_or_default();
    let form = FormState::with([
        ("name", sale.name.to_string()),
        ("starts_at_was", start.clone()),
        ("starts_at", start),
        ("ends_at_was", end.clone()),
        ("ends_at", end),
    ]);
    Ok(html(&EditSalePage {
        visitor,
        zone,
        sale,
        form,
    }))
}

pub async fn edit(
    _: Operator,
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
    Form(mut form): Form<FormState>,
) -> Result<HttpResponse, Problem> {
    let (zone, sale) = (zone_of(&form, &request), sale_in(&request).await?);
    // A time that was not touched is not sent: it would lose its seconds, or reopen a sale that
    // was ended while the form was open.
    let touched = |name| form.value(name) != form.value(&format!("{name}_was"));
    let (new_start, new_end) = (touched("starts_at"), touched("ends_at"));
    let time = |text: &str| zone.read(text);
    let change = SaleChange {
        name: form.required("name", str::parse),
        starts_at: new_start
            .then(|| form.required("starts_at", time))
            .flatten(),
        ends_at: new_end.then(|| form.optional("ends_at", time)),
        ..SaleChange::default()
    };
    if form.is_valid() {
        match site.shop.change_sale(&sale.id, &change).await {
            Ok(sale) => return Ok(redirect(&page_of(&sale))),
            Err(problem) => form.refused(problem),
        }
    }
    Ok(html_with(
        form.status(),
        &EditSalePage {
            visitor,
            zone,
            sale,
            form,
        },
    ))
}
