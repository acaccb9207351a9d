//! The operator's pages. Every handler takes an `Operator`, which keeps everyone else out.

mod chart;
mod dashboard;
mod figures;
mod form;
mod orders;
mod sales;
mod zone;

use actix_web::{
    HttpRequest,
    web::{self, resource},
};

use self::zone::Zone;
use super::{Site, id};
use crate::domain::{Missing, Problem, Sale};

pub fn routes(config: &mut web::ServiceConfig) {
    let of_sale = |rest: &str| resource(format!("/admin/sales/{{id}}{rest}"));
    config
        .service(web::redirect("/admin/", "/admin"))
        .service(resource("/admin").get(sales::list))
        .service(resource("/admin/zone").get(zone::show).post(zone::choose))
        .service(resource("/admin/new").get(sales::blank).post(sales::create))
        .service(of_sale("").get(dashboard::show).post(dashboard::restock))
        .service(of_sale("/events").get(dashboard::events))
        .service(of_sale("/end").post(dashboard::end))
        .service(of_sale("/audit").get(dashboard::audit))
        .service(of_sale("/edit").get(sales::editor).post(sales::edit))
        .service(of_sale("/orders").get(orders::list))
        .service(of_sale("/orders.csv").get(orders::export));
}

/// The sale that the path names.
async fn sale_in(request: &HttpRequest) -> Result<Sale, Problem> {
    Site::of(request)
        .shop
        .sale(&id(request, Missing::Sale)?)
        .await
}

fn page_of(sale: &Sale) -> String {
    format!("/admin/sales/{}", sale.id)
}
