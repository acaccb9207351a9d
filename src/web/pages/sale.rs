//! One sale's page, and buying from it.

use actix_web::{HttpRequest, HttpResponse, ResponseError, web::Data};
use askama::Template;
use serde::Deserialize;
use uuid::Uuid;

use super::words::{self, SaleWords};
use crate::{
    domain::{
        Invalid, Missing, Order, Problem, Purchase, Quantity, Sale, SaleId, SaleState, Status,
    },
    shop::{Bought, SaleView},
    web::{
        Site, id,
        input::Form,
        live::USUAL_INTERVAL,
        page::{Visitor, html, html_with, redirect, render},
    },
};

#[derive(Template)]
#[template(path = "shop/sale.html")]
struct Page<'a> {
    visitor: Visitor,
    sale: &'a Sale,
    latest: &'a [(String, Order)],
    form: OrderForm,
    refused: Option<Problem>,
}

/// The parts of the page that change.
#[derive(Template)]
#[template(path = "shop/sale_live.html")]
struct LiveParts<'a> {
    sale: &'a Sale,
    latest: &'a [(String, Order)],
}

#[derive(Deserialize)]
#[serde(default)]
pub struct OrderForm {
    quantity: String,
    /// Each view of the page gets a new key, so any number of clicks on that view make one order.
    key: Uuid,
}

impl Default for OrderForm {
    fn default() -> Self {
        Self {
            quantity: "1".into(),
            key: Uuid::new_v4(),
        }
    }
}

impl<'a> Page<'a> {
    fn new(
        visitor: Visitor,
        view: &'a SaleView,
        form: OrderForm,
        refused: Option<Problem>,
    ) -> Self {
        let SaleView { sale, latest } = view;
        Self {
            visitor,
            sale,
            latest,
            form,
            refused,
        }
    }

    fn is_quantity_wrong(&self) -> bool {
        matches!(
            self.refused,
            Some(Problem::InvalidRequest(_) | Problem::NotEnoughStock)
        )
    }

    /// `Busy` counts, because it may answer the repeat of a try whose outcome was unknown.
    fn may_have_an_order(&self) -> bool {
        matches!(
            self.refused,
            Some(
                Problem::LimitReached
                    | Problem::KeyReused
                    | Problem::OutcomeUnknown
                    | Problem::Busy(_)
            )
        )
    }

    fn max_units(&self) -> i64 {
        self.sale
            .per_buyer_limit
            .map_or(Quantity::MAX, Quantity::get)
    }
}

pub async fn show(
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let view = site.storefront.view(&id(&request, Missing::Sale)?).await?;
    Ok(html(&Page::new(visitor, &view, OrderForm::default(), None)))
}

/// A refusal is shown at the form's address, which people may then reload or share.
pub async fn back(request: HttpRequest) -> Result<HttpResponse, Problem> {
    Ok(redirect(&format!(
        "/sales/{}",
        id::<SaleId>(&request, Missing::Sale)?
    )))
}

pub async fn events(site: Data<Site>, request: HttpRequest) -> Result<HttpResponse, Problem> {
    let id = site.shop.sale(&id(&request, Missing::Sale)?).await?.id;
    site.live
        .clone()
        .watch(format!("sale {id}"), USUAL_INTERVAL, async move || {
            let SaleView { sale, latest } = &*site.storefront.view(&id).await?;
            Ok(render(&LiveParts { sale, latest }))
        })
}

pub async fn buy(
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
    Form(mut form): Form<OrderForm>,
) -> Result<HttpResponse, Problem> {
    let sale = id(&request, Missing::Sale)?;
    let problem = match order(&site, &visitor, &sale, &form).await {
        Ok(Bought::New(order) | Bought::Earlier(order)) => {
            return Ok(redirect(&format!("/orders/{}", order.id)));
        }
        Err(problem) => problem,
    };
    // In every other case the key is kept, so that a try after an unknown outcome is safe.
    if problem == Problem::KeyReused {
        form.key = Uuid::new_v4();
    }
    let view = site
        .storefront
        .view(&sale)
        .await
        .map_err(|_| problem.clone())?;
    Ok(html_with(
        problem.status_code(),
        &Page::new(visitor, &view, form, Some(problem)),
    ))
}

async fn order(
    site: &Site,
    visitor: &Visitor,
    sale: &SaleId,
    form: &OrderForm,
) -> Result<Bought, Problem> {
    visitor.check_quota(site)?;
    let mistake = |cause: Invalid| cause.in_field("quantity");
    let purchase = Purchase {
        buyer: visitor.guest.clone(),
        quantity: form.quantity.parse().map_err(mistake)?,
        key: Some(form.key.to_string().parse().expect("a UUID is a valid key")),
    };
    site.shop.buy(sale, purchase).await
}
