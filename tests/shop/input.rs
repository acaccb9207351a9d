//! Bad requests get a 4xx that names the cause, and harm nobody else.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::support::{Reply, World};

fn assert_invalid(reply: &Reply, status: u16, cause: &str) {
    assert_eq!(reply.said(), (status, "invalid_request"), "{reply:?}");
    assert_eq!(reply.headers["content-type"], "application/problem+json");
    assert!(
        reply.body["detail"].as_str().unwrap().contains(cause),
        "{reply:?} does not name {cause}"
    );
}

#[tokio::test]
async fn a_bad_purchase_is_refused_and_does_not_spoil_its_batch() {
    let world = &World::start().await;
    let sale = &world
        .sale(json!({"stock": 100, "per_buyer_limit": null}))
        .await;
    let bad = [
        (r#"{"buyer": "a\u0000b"}"#.into(), 422, "buyer"),
        (r#"{"buyer": "  "}"#.into(), 422, "buyer"),
        (
            json!({"buyer": "x".repeat(201)}).to_string(),
            422,
            "200 characters",
        ),
        (r#"{"quantity": 1}"#.into(), 422, "buyer"),
        (r#"{"buyer": "a", "quantity": 0}"#.into(), 422, "quantity"),
        (r#"{"buyer": "a", "quantity": -1}"#.into(), 422, "quantity"),
        (r#"{"buyer": "a", "quantity": 1.5}"#.into(), 422, "quantity"),
        (
            r#"{"buyer": "a", "quantity": 9007199254740993}"#.into(),
            422,
            "quantity",
        ),
        (r#"{"buyer": "a", "amount": 1}"#.into(), 422, "amount"),
        (r#"{"buyer": "#.into(), 400, "not JSON"),
        (r#"["a", 1]"#.into(), 400, "object"),
        (
            json!({"buyer": "x".repeat(20_000)}).to_string(),
            413,
            "16384",
        ),
    ];
    let path = &format!("/api/sales/{sale}/orders");

    let pairs = bad
        .iter()
        .map(async |(body, status, cause): &(String, _, _)| {
            let request = world.a.operator(Method::POST, path).body(body.clone());
            let (refused, bought) = tokio::join!(Reply::to(request), world.a.buy(sale, "good", 1));
            assert_invalid(&refused, *status, cause);
            assert_eq!(bought.status, 201);
        });
    join_all(pairs).await;
    assert_invalid(
        &world.a.buy_with_key(sale, "a", 1, &"k".repeat(256)).await,
        422,
        "Idempotency-Key",
    );
    let form = world
        .a
        .anonymous(Method::POST, path)
        .bearer_auth(crate::support::TOKEN)
        .body("buyer=a");
    assert_invalid(&Reply::to(form).await, 415, "application/json");
    assert_eq!(world.units_sold(sale).await, bad.len() as i64);
}

#[tokio::test]
async fn a_bad_sale_names_its_field() {
    let world = World::start().await;
    for (field, value) in [
        ("id", json!("a}b")),
        ("name", json!("")),
        ("stock", json!(-1)),
        ("stock", json!(1e15)),
        ("strategy", json!("hope")),
        ("hold_seconds", json!(0)),
        ("per_buyer_limit", json!(0)),
        ("starts_at", json!("2030-01-01 10:00")),
        ("ends_at", json!("0001-01-01T00:00:00Z")),
        ("stok", json!(1)),
    ] {
        let mut sale = json!({"name": "Test", "stock": 1});
        sale[field] = value;
        assert_invalid(&world.a.post("/api/sales", sale).await, 422, field);
    }
    assert_eq!(world.a.get("/api/sales").await.body["sales"], json!([]));
}

#[tokio::test]
async fn separators_in_buyers_and_keys_never_make_two_buyers_one() {
    let world = &World::start().await;
    let sale = &world.sale(json!({"stock": 100})).await;
    let longest = ("𠜎".repeat(200), "k".repeat(255));
    let pairs = [
        ("a:b", "c"),
        ("a", "b:c"),
        ("A", "b:c"),
        ("a,\"}", "{"),
        ("NULL", "NULL"),
        ("'; --", "\\"),
        (&longest.0, &longest.1),
    ];

    for (reply, (buyer, _)) in
        join_all(pairs.map(|(buyer, key)| world.a.buy_with_key(sale, buyer, 1, key)))
            .await
            .iter()
            .zip(pairs)
    {
        assert_eq!((reply.status, &reply.body["buyer"]), (201, &json!(buyer)));
    }
}

#[tokio::test]
async fn input_as_people_type_it_counts_as_the_same() {
    let world = World::start().await;
    world
        .sale(json!({"id": " Shoes ", "stock": 5, "strategy": "Redis Lock"}))
        .await;

    assert_eq!(world.a.buy("SHOES", "Zoë", 1).await.status, 201);
    assert_eq!(
        world.b.buy("shoes", " Zoe\u{308} ", 1).await.said(),
        (409, "limit_reached")
    );
}

#[tokio::test]
async fn the_largest_stock_and_quantity_are_counted_exactly() {
    let world = World::start().await;
    for strategy in ["lua", "redis-lock"] {
        let sale = world
            .sale(json!({"stock": 1_000_000_000, "strategy": strategy, "per_buyer_limit": null}))
            .await;
        let order = world.a.buy(&sale, "ada", 1_000_000).await;
        world.a.buy(&sale, "bo", 1).await;
        assert_eq!(world.gate_stock(&sale).await, Some(998_999_999));
        world.a.close(order.id(), "cancel").await;
        world.until_gate_has(&sale, 999_999_999).await;
    }
}
