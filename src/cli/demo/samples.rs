//! The sales that the demo opens with.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::{
    connection::Connection,
    domain::{NewSale, Problem},
    ledger::Ledger,
    shop::{Shop, Stores},
    stack::{Postgres, Redis},
};

/// Creates those that are missing, and leaves the others as the last run left them.
pub async fn create(redis: &Redis, postgres: &Postgres) -> Result<()> {
    let stores = Stores {
        redis: Connection::open(&redis.url().parse()?).await?,
        ledger: Ledger::open(postgres.url()).await?,
    };
    let shop = Shop::new(stores, false);
    // The storefront shows the newest first.
    for sale in samples()?.iter().rev() {
        match shop.create_sale(sale).await {
            Ok(_) | Err(Problem::SaleExists) => {}
            Err(problem) => return Err(problem.into()),
        }
    }
    Ok(())
}

fn samples() -> serde_json::Result<Vec<NewSale>> {
    let now = Timestamp::now();
    let minutes = |count| now + SignedDuration::from_mins(count);
    // Sales with a countdown are named for their day, so that tomorrow's run has its own.
    let today = now.strftime("%Y%m%d");
    serde_json::from_value(json!([
        {
            "id": "headphones", "name": "Studio headphones", "picture": "headphones",
            "stock": 100, "price_cents": 4900, "usual_price_cents": 19900, "per_buyer_limit": 2,
        },
        {
            "id": format!("camera-{today}"), "name": "Instant camera", "picture": "camera",
            "stock": 12, "price_cents": 2900, "usual_price_cents": 8900, "strategy": "redis-lock",
            "hold_seconds": 120, "ends_at": minutes(180),
        },
        {
            "id": format!("watch-{today}"), "name": "Field watch", "picture": "watch",
            "stock": 20, "price_cents": 5900, "usual_price_cents": 24900,
            "starts_at": minutes(3), "ends_at": minutes(240),
        },
        {
            "id": "teapot", "name": "The last teapot", "picture": "teapot",
            "stock": 1, "price_cents": 900, "usual_price_cents": 6500, "hold_seconds": 30,
        },
        {
            "id": "keyboard", "name": "Compact keyboard", "picture": "keyboard",
            "stock": 40, "price_cents": 3900, "usual_price_cents": 12900, "per_buyer_limit": 5,
            "strategy": "db-row-lock",
        },
        {
            "id": "lamp", "name": "Desk lamp", "picture": "lamp",
            "stock": 25, "price_cents": 1900, "usual_price_cents": 5900,
            "starts_at": minutes(-120), "ends_at": minutes(-60),
        },
    ]))
}
