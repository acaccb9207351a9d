//! A guest's own orders and nickname.

use actix_web::{HttpRequest, HttpResponse, ResponseError, http::StatusCode, web::Data};
use askama::Template;
use futures_util::future::try_join_all;
use serde::Deserialize;

use super::words::{self, SaleWords};
use crate::{
    domain::{Invalid, Missing, Nickname, Order, PageSize, Problem, Sale, Status},
    shop::public_name,
    web::{
        Site, id,
        input::Form,
        page::{Visitor, html, html_with, redirect},
    },
};

/// An order, with what it is for.
struct OrderAndSale {
    order: Order,
    sale: Sale,
}

impl OrderAndSale {
    async fn of(site: &Site, order: Order) -> Result<Self, Problem> {
        let sale = site.shop.sale(&order.sale_id).await?;
        Ok(Self { order, sale })
    }

    fn status(&self) -> Status {
        words::status(&self.order, &self.sale)
    }

    fn total(&self) -> String {
        words::money(self.sale.price_cents.get() * self.order.quantity.get())
    }
}

#[derive(Template)]
#[template(path = "shop/order.html")]
struct OneOrder {
    visitor: Visitor,
    item: OrderAndSale,
    refusal: Option<&'static str>,
}

#[derive(Template)]
#[template(path = "shop/orders.html")]
struct MyOrders {
    visitor: Visitor,
    items: Vec<OrderAndSale>,
    public_name: String,
    typed: String,
    mistake: Option<Invalid>,
}

impl OneOrder {
    async fn read(site: &Site, visitor: Visitor, request: &HttpRequest) -> Result<Self, Problem> {
        let order = site
            .shop
            .order(id(request, Missing::Order)?, Some(&visitor.guest))
            .await?;
        let item = OrderAndSale::of(site, order).await?;
        Ok(Self {
            visitor,
            item,
            refusal: None,
        })
    }
}

impl MyOrders {
    async fn read(site: &Site, visitor: Visitor) -> Result<Self, Problem> {
        let orders = site
            .shop
            .orders_of_guest(&visitor.guest, PageSize::default())
            .await?;
        let nickname = site.shop.nickname(&visitor.guest).await?;
        Ok(Self {
            items: try_join_all(
                orders
                    .into_iter()
                    .map(|order| OrderAndSale::of(site, order)),
            )
            .await?,
            public_name: public_name(&visitor.guest, nickname.as_ref()),
            typed: nickname.map(|it| it.to_string()).unwrap_or_default(),
            mistake: None,
            visitor,
        })
    }
}

pub async fn show(
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    Ok(html(&OneOrder::read(&site, visitor, &request).await?))
}

pub async fn list(site: Data<Site>, visitor: Visitor) -> Result<HttpResponse, Problem> {
    Ok(html(&MyOrders::read(&site, visitor).await?))
}

/// Pays or cancels.
pub async fn close(
    site: Data<Site>,
    visitor: Visitor,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    visitor.check_quota(&site)?;
    let (order, guest) = (id(&request, Missing::Order)?, Some(&visitor.guest));
    let closed = match &request.match_info()["action"] {
        "pay" => site.shop.pay(order, guest).await,
        _ => site.shop.cancel(order, guest).await,
    };
    let Err(problem) = closed else {
        return Ok(redirect(&format!("/orders/{order}")));
    };
    let refusal = Some(match problem {
        Problem::OrderClosed(Status::Paid) => {
            "This order is already paid, so it cannot be cancelled."
        }
        Problem::OrderClosed(Status::Cancelled) => {
            "This order was cancelled, so it cannot be paid."
        }
        Problem::OrderClosed(_) => "Too late: the hold had already run out.",
        _ => return Err(problem),
    });
    let page = OneOrder {
        refusal,
        ..OneOrder::read(&site, visitor, &request).await?
    };
    Ok(html_with(problem.status_code(), &page))
}

#[derive(Deserialize)]
pub struct NicknameForm {
    nickname: String,
}

pub async fn rename(
    site: Data<Site>,
    visitor: Visitor,
    form: Form<NicknameForm>,
) -> Result<HttpResponse, Problem> {
    visitor.check_quota(&site)?;
    let typed = form.0.nickname;
    let nickname = (!typed.trim().is_empty()).then(|| typed.parse::<Nickname>());
    match nickname.transpose() {
        Ok(nickname) => {
            site.shop
                .set_nickname(&visitor.guest, nickname.as_ref())
                .await?;
            Ok(redirect("/orders"))
        }
        Err(mistake) => {
            let page = MyOrders {
                typed,
                mistake: Some(mistake),
                ..MyOrders::read(&site, visitor).await?
            };
            Ok(html_with(StatusCode::UNPROCESSABLE_ENTITY, &page))
        }
    }
}
