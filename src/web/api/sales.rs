//! Managing and reading sales.

use actix_web::{
    HttpRequest, HttpResponse,
    web::{Data, Json, Payload},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    domain::{Audit, Missing, NewSale, PageSize, Problem, Sale, SaleChange, Slug},
    web::{Site, caller::Operator, id, input},
};

/// Create a sale.
#[utoipa::path(
    post, path = "/api/sales", request_body = NewSale, security(("operator" = [])),
    responses(
        (status = CREATED, description = "The sale", body = Sale),
        (status = CONFLICT, description = "`sale_exists`"),
    ),
)]
pub async fn create(
    site: Data<Site>,
    _: Operator,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse, Problem> {
    let sale = site
        .shop
        .create_sale(&input::json(&request, body).await?)
        .await?;
    Ok(HttpResponse::Created().json(sale))
}

/// Read a sale.
#[utoipa::path(
    get, path = "/api/sales/{id}", params(("id" = Slug, Path)),
    responses((status = OK, description = "The sale", body = Sale)),
)]
pub async fn show(site: Data<Site>, request: HttpRequest) -> Result<Json<Sale>, Problem> {
    site.shop
        .sale(&id(&request, Missing::Sale)?)
        .await
        .map(Json)
}

/// Rename, restock or retime a sale.
#[utoipa::path(
    patch, path = "/api/sales/{id}", request_body = SaleChange, params(("id" = Slug, Path)),
    security(("operator" = [])),
    responses(
        (status = OK, description = "The changed sale", body = Sale),
        (status = CONFLICT, description = "`stock_below_sold`"),
    ),
)]
pub async fn change(
    site: Data<Site>,
    _: Operator,
    request: HttpRequest,
    body: Payload,
) -> Result<Json<Sale>, Problem> {
    let change = input::json(&request, body).await?;
    Ok(Json(
        site.shop
            .change_sale(&id(&request, Missing::Sale)?, &change)
            .await?,
    ))
}

/// Delete an unlisted sale, with its orders.
#[utoipa::path(
    delete, path = "/api/sales/{id}", params(("id" = Slug, Path)), security(("operator" = [])),
    responses((status = NO_CONTENT, description = "It is gone")),
)]
pub async fn delete(
    site: Data<Site>,
    _: Operator,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    site.shop.delete_sale(&id(&request, Missing::Sale)?).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Check a sale's orders against its stock and its counter in Redis.
#[utoipa::path(
    get, path = "/api/sales/{id}/audit", params(("id" = Slug, Path)), security(("operator" = [])),
    responses((status = OK, description = "The counts and the verdict", body = Audit)),
)]
pub async fn audit(
    site: Data<Site>,
    _: Operator,
    request: HttpRequest,
) -> Result<Json<Audit>, Problem> {
    site.shop
        .audit(&id(&request, Missing::Sale)?)
        .await
        .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    #[serde(alias = "cursor")]
    after: Option<Slug>,
    #[serde(default)]
    limit: PageSize,
}

#[derive(Serialize, ToSchema)]
pub struct SalePage {
    sales: Vec<Sale>,
    /// Pass it as `after` for the next page. `null` on the last.
    next: Option<Slug>,
}

/// List the listed sales, newest first.
#[utoipa::path(
    get, path = "/api/sales", params(Paging),
    responses((status = OK, description = "A page of sales", body = SalePage)),
)]
pub async fn list(site: Data<Site>, request: HttpRequest) -> Result<Json<SalePage>, Problem> {
    let Paging { after, limit } = input::query(&request)?;
    let sales = site.shop.sales(after.as_ref(), limit).await?;
    let next = sales
        .get(limit.get() as usize - 1)
        .map(|last| last.id.clone());
    Ok(Json(SalePage { sales, next }))
}
