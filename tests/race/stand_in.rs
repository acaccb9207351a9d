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
    /// Its first purchase takes a second.
    Stalls,
}

#[derive(Default)]
struct Sale {
    left: i64,
    orders: HashMap<String, usize>,
    last_order: usize,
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
    if sale.get("listed").is_some() {
        return HttpResponse::BadRequest().json(json!({"code": "invalid_request"}));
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
