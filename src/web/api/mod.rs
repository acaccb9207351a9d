//! The JSON API.

mod description;
mod orders;
mod sales;

use actix_web::web::{self, resource};

pub fn routes(config: &mut web::ServiceConfig) {
    // Routes are tried in order, so the busiest comes first.
    config
        .service(
            resource("/api/sales/{id}/orders")
                .post(orders::buy)
                .get(orders::list),
        )
        .service(resource("/api/orders/{id}/pay").post(orders::pay))
        .service(resource("/api/orders/{id}/cancel").post(orders::cancel))
        .service(resource("/api/orders/{id}").get(orders::show))
        .service(resource("/api/sales").post(sales::create).get(sales::list))
        .service(
            resource("/api/sales/{id}")
                .get(sales::show)
                .patch(sales::change)
                .delete(sales::delete),
        )
        .service(resource("/api/sales/{id}/audit").get(sales::audit))
        .service(resource("/openapi.json").get(description::openapi));
}
