//! The shop for people: the storefront, buying, and signing in.

mod orders;
mod rush;
mod sale;
mod sign_in;
mod storefront;
pub mod words;

use actix_web::web::{self, resource};

pub use self::storefront::Paging;

pub fn routes(config: &mut web::ServiceConfig) {
    config
        .service(resource("/sales/{id}").get(sale::show).head(sale::show))
        .service(
            resource("/sales/{id}/orders")
                .post(sale::buy)
                .get(sale::back),
        )
        .service(resource("/sales/{id}/events").get(sale::events))
        .service(resource("/").get(storefront::home).head(storefront::home))
        .service(resource("/events").get(storefront::events))
        .service(resource("/rush").post(rush::start))
        .service(resource("/rush/{id}").get(rush::show))
        .service(resource("/rush/{id}/events").get(rush::events))
        .service(resource("/sales").get(storefront::all))
        .service(resource("/orders").get(orders::list).post(orders::rename))
        .service(resource("/orders/{id}").get(orders::show))
        .service(resource("/orders/{id}/{action:pay|cancel}").post(orders::close))
        .service(
            resource("/admin/sign-in")
                .get(sign_in::by_link)
                .post(sign_in::by_form),
        )
        .service(resource("/admin/sign-out").post(sign_in::sign_out));
}
