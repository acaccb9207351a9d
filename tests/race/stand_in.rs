//! A stranger's shop with two routes and one flaw.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use serde_json::{Value, json};

use crate::command::TOKEN;

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    None,
    OversellsByThree,
    KeepsTheLastUnit,
    IgnoresKeys,
    ForgetsKeysOnceSoldOut,
    AlwaysBusy,
    AnswersNonsense,
    /// It has an audit, and answers a request for a new sale with one that it already had.
    OffersAnOldSale,
    /// Its first purchase takes a second.
    Stalls,
}

#[derive(Default)]
struct Sale {
    left: i64,
    orders: HashMap<String, usize>,
    last_order: usize,
    is_deleted: bool,
}

struct Shop {
    flaw: Flaw,
    sale: Mutex<Sale>,
}

/// Its address. It runs until the test's runtime ends.
pub fn start(flaw: Flaw) -> String {
    let shop = web::Data::new(Shop {
        flaw,
        sale: Mutex::default(),
    });
    let server = HttpServer::new(move || {
        App::new()
            .app_data(shop.clone())
            .route("/api/sales", web::post().to(create))
            .route("/api/sales/{id}/orders", web::post().to(buy))
            .route("/api/sales/{id}/audit", web::get().to(audit))
            .route("/api/sales/{id}", web::delete().to(delete))
    });
    let server = server
        .workers(1)
        .disable_signals()
        .bind("127.0.0.1:0")
        .unwrap();
    let url = format!("http://{}", server.addrs()[0]);
    tokio::spawn(server.run());
    url
}

async fn create(
    shop: web::Data<Shop>,
    request: HttpRequest,
    sale: web::Json<Value>,
) -> HttpResponse {
    if request
        .headers()
        .get("authorization")
        .is_none_or(|it| *it != format!("Bearer {TOKEN}"))
    {
        return HttpResponse::Unauthorized().json(json!({"code": "unauthorized"}));
    }
    let known = [
        "id",
        "name",
        "stock",
        "strategy",
        "per_buyer_limit",
        "hold_seconds",
        "guard",
    ];
    let mut fields = sale.as_object().unwrap().keys();
    if shop.flaw == Flaw::OffersAnOldSale {
        shop.sale.lock().unwrap().left = 20;
        return HttpResponse::Ok().json(json!({"id": "an-old-sale"}));
    }
    if let Some(field) = fields.find(|field| !known.contains(&field.as_str())) {
        return HttpResponse::BadRequest().json(json!({"detail": format!("no field {field}")}));
    }
    let error = match shop.flaw {
        Flaw::OversellsByThree => 3,
        Flaw::KeepsTheLastUnit => -1,
        _ => 0,
    };
    *shop.sale.lock().unwrap() = Sale {
        left: sale["stock"].as_i64().unwrap() + error,
        ..Sale::default()
    };
    HttpResponse::Created().json(json!({"id": "its-own-id"}))
}

async fn audit(shop: web::Data<Shop>) -> HttpResponse {
    let sale = shop.sale.lock().unwrap();
    if shop.flaw != Flaw::OffersAnOldSale || sale.is_deleted {
        return HttpResponse::NotFound().finish();
    }
    HttpResponse::Ok().json(json!({
        "stock": 20, "units_sold": 20 - sale.left, "oversold": 0, "buyers_over_limit": 0, "gate_stock": null,
        "lowest_stock": 0, "guard_refusals": 0, "rebuilds": 0, "verdict": "exact",
    }))
}

async fn delete(shop: web::Data<Shop>) -> HttpResponse {
    shop.sale.lock().unwrap().is_deleted = true;
    HttpResponse::NoContent().finish()
}

async fn buy(
    shop: web::Data<Shop>,
    request: HttpRequest,
    purchase: web::Json<Value>,
) -> HttpResponse {
    if shop.flaw == Flaw::Stalls && purchase["buyer"] == "buyer-0" {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let key = request
        .headers()
        .get("idempotency-key")
        .unwrap()
        .to_str()
        .unwrap();
    let quantity = purchase["quantity"].as_i64().unwrap();
    let mut sale = shop.sale.lock().unwrap();
    let earlier = match shop.flaw {
        Flaw::AlwaysBusy => {
            return HttpResponse::ServiceUnavailable().json(json!({"code": "busy"}));
        }
        Flaw::AnswersNonsense => {
            return HttpResponse::Ok().body("<script>alert(1)</script>\x1b[2J");
        }
        Flaw::IgnoresKeys => None,
        Flaw::ForgetsKeysOnceSoldOut if sale.left == 0 => None,
        _ => sale.orders.get(key),
    };
    if let Some(id) = earlier {
        return HttpResponse::Ok().json(json!({"id": id}));
    }
    if sale.left < quantity {
        return HttpResponse::Conflict().json(json!({"code": "sold_out"}));
    }
    let id = sale.last_order + 1;
    (sale.left, sale.last_order) = (sale.left - quantity, id);
    sale.orders.insert(key.to_owned(), id);
    HttpResponse::Created().json(json!({"id": id}))
}
