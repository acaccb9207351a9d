//! Routes for whoever runs the shop: health and metrics.

use actix_web::{HttpResponse, web};

use super::{Site, problem::ProblemBody};
use crate::{domain::Problem, metrics::METRICS};

pub fn routes(config: &mut web::ServiceConfig) {
    config
        .service(web::resource("/healthz").get(alive))
        .service(web::resource("/readyz").get(ready))
        .service(web::resource("/metrics").get(metrics));
}

/// Whether the process answers.
#[utoipa::path(get, path = "/healthz", responses((status = OK, description = "It does", body = str)))]
async fn alive() -> &'static str {
    "ok\n"
}

/// Whether this server can take orders.
#[utoipa::path(get, path = "/readyz", responses(
    (status = OK, description = "Postgres takes writes. The text says if Redis does not answer", body = str),
    (status = SERVICE_UNAVAILABLE, description = "Postgres is unreachable or read-only", body = ProblemBody, content_type = "application/problem+json"),
))]
async fn ready(site: web::Data<Site>) -> Result<&'static str, Problem> {
    Ok(match site.shop.ready().await? {
        true => "ok\n",
        false => "ok, but Redis does not answer: only the db- strategies sell\n",
    })
}

/// This process's metrics, for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = OK, description = "The metrics", body = str)))]
async fn metrics() -> HttpResponse {
    HttpResponse::Ok()
        .content_type("text/plain; version=0.0.4; charset=utf-8")
        .body(METRICS.text())
}
