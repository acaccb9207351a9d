//! Buying, and what can be done with an order.

use actix_web::{
    HttpRequest, HttpResponse,
    web::{Data, Json, Payload},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    domain::{
        Buyer, Forbidden, Invalid, Key, Missing, Order, PageSize, Problem, Purchase, Quantity, Slug,
    },
    shop::Bought,
    web::{
        Site,
        caller::{Caller, Operator},
        id, input,
    },
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrder {
    /// The operator must name one. A guest is its own buyer.
    buyer: Option<Buyer>,
    #[serde(default)]
    quantity: Quantity,
}

/// Buy.
#[utoipa::path(
    post, path = "/api/sales/{id}/orders", request_body = NewOrder,
    params(("id" = Slug, Path), ("Idempotency-Key" = Option<Key>, Header, nullable = false, description = "Makes a repeat safe")),
    security(("operator" = []), ("guest" = [])),
    responses(
        (status = CREATED, description = "The order, committed", body = Order),
        (status = OK, description = "The order that this buyer and key had already made", body = Order),
        (status = CONFLICT, description = "`not_started`, `ended`, `limit_reached`, `sold_out` or `not_enough_stock`"),
        (status = UNPROCESSABLE_ENTITY, description = "`invalid_request`, or `key_reused` with another quantity"),
    ),
)]
pub async fn buy(
    site: Data<Site>,
    caller: Caller,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse, Problem> {
    let NewOrder { buyer, quantity } = input::json(&request, body).await?;
    let buyer = match (caller, buyer) {
        (Caller::Operator, Some(buyer)) => buyer,
        (Caller::Operator, None) => Err(Invalid::Missing.in_field("buyer"))?,
        (Caller::Guest(guest), Some(other)) if other != guest => {
            Err(Problem::Forbidden(Forbidden::OtherBuyer))?
        }
        (Caller::Guest(guest), _) => guest,
    };
    let purchase = Purchase {
        buyer,
        quantity,
        key: input::idempotency_key(&request)?,
    };
    Ok(
        match site
            .shop
            .buy(&id(&request, Missing::Sale)?, purchase)
            .await?
        {
            Bought::New(order) => HttpResponse::Created().json(order),
            Bought::Earlier(order) => HttpResponse::Ok().json(order),
        },
    )
}

/// Read an order.
#[utoipa::path(
    get, path = "/api/orders/{id}", operation_id = "show_order", params(("id" = uuid::Uuid, Path)),
    security(("operator" = []), ("guest" = [])),
    responses((status = OK, description = "The order", body = Order)),
)]
pub async fn show(
    site: Data<Site>,
    caller: Caller,
    request: HttpRequest,
) -> Result<Json<Order>, Problem> {
    site.shop
        .order(id(&request, Missing::Order)?, caller.guest())
        .await
        .map(Json)
}

/// Pay for an order. The payment is simulated: no money moves.
#[utoipa::path(
    post, path = "/api/orders/{id}/pay", params(("id" = uuid::Uuid, Path)),
    security(("operator" = []), ("guest" = [])),
    responses(
        (status = OK, description = "The paid order", body = Order),
        (status = CONFLICT, description = "`order_closed`"),
    ),
)]
pub async fn pay(
    site: Data<Site>,
    caller: Caller,
    request: HttpRequest,
) -> Result<Json<Order>, Problem> {
    site.shop
        .pay(id(&request, Missing::Order)?, caller.guest())
        .await
        .map(Json)
}

/// Cancel an unpaid order, and put its units back on sale.
#[utoipa::path(
    post, path = "/api/orders/{id}/cancel", params(("id" = uuid::Uuid, Path)),
    security(("operator" = []), ("guest" = [])),
    responses(
        (status = OK, description = "The cancelled order", body = Order),
        (status = CONFLICT, description = "`order_closed`"),
    ),
)]
pub async fn cancel(
    site: Data<Site>,
    caller: Caller,
    request: HttpRequest,
) -> Result<Json<Order>, Problem> {
    site.shop
        .cancel(id(&request, Missing::Order)?, caller.guest())
        .await
        .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    #[serde(default, alias = "cursor")]
    #[param(maximum = 4294967295u32)]
    after: u32,
    #[serde(default)]
    limit: PageSize,
}

#[derive(Serialize, ToSchema)]
pub struct OrderPage {
    orders: Vec<Order>,
    /// Pass it as `after` for the next page. `null` on the last.
    next: Option<String>,
}

/// List a sale's orders, oldest first.
#[utoipa::path(
    get, path = "/api/sales/{id}/orders", operation_id = "list_orders", params(("id" = Slug, Path), Paging),
    security(("operator" = [])),
    responses((status = OK, description = "A page of orders", body = OrderPage)),
)]
pub async fn list(
    site: Data<Site>,
    _: Operator,
    request: HttpRequest,
) -> Result<Json<OrderPage>, Problem> {
    let Paging { after, limit } = input::query(&request)?;
    let sale = site.shop.sale(&id(&request, Missing::Sale)?).await?;
    let orders = site
        .shop
        .orders_of_sale(&sale.id, after.into(), limit)
        .await?;
    let next = orders
        .last()
        .filter(|last| last.number < sale.orders)
        .map(|last| last.number.to_string());
    Ok(Json(OrderPage { orders, next }))
}
