//! Sale times, restocking and lists.

use reqwest::Method;
use serde_json::json;

use crate::support::{Reply, SAFE, World, stock_key};

#[tokio::test]
async fn a_sale_sells_only_between_its_times() {
    let world = World::start().await;
    for strategy in SAFE {
        let sale = world
            .sale(json!({"stock": 5, "strategy": strategy, "starts_at": "2999-01-01T00:00:00Z"}))
            .await;
        assert_eq!(
            world.b.buy(&sale, "ada", 1).await.said(),
            (409, "not_started")
        );
        assert_eq!(world.b.audit(&sale).await["lowest_stock"], 5);

        world
            .a
            .change(&sale, json!({"starts_at": "2020-01-01T00:00:00Z"}))
            .await;
        assert_eq!(world.b.buy(&sale, "ada", 1).await.status, 201);
        world
            .a
            .change(&sale, json!({"ends_at": "2021-01-01T00:00:00Z"}))
            .await;
        assert_eq!(world.b.buy(&sale, "ada", 1).await.said(), (409, "ended"));
        world.a.change(&sale, json!({"ends_at": null})).await;
        assert_eq!(world.b.buy(&sale, "bo", 1).await.status, 201);

        let backwards = world
            .a
            .change(
                &sale,
                json!({"starts_at": "2022-01-01T00:00:00Z", "ends_at": "2021-01-01T00:00:00Z"}),
            )
            .await;
        assert_eq!(backwards.said(), (422, "invalid_request"));
    }
}

#[tokio::test]
async fn a_restock_is_on_sale_everywhere_at_once_and_is_no_repair() {
    let world = World::start().await;
    for strategy in SAFE {
        let sale = world.sale(json!({"stock": 1, "strategy": strategy})).await;
        world.b.buy(&sale, "ada", 1).await;

        assert_eq!(
            world.a.change(&sale, json!({"stock": 0})).await.said(),
            (409, "stock_below_sold")
        );
        assert_eq!(
            world.a.change(&sale, json!({"stock": 2})).await.body["available"],
            1
        );
        assert_eq!(
            world.b.buy(&sale, "ada", 1).await.said(),
            (409, "limit_reached")
        );
        assert_eq!(world.b.buy(&sale, "bo", 1).await.status, 201);
        assert_eq!(world.b.buy(&sale, "cy", 1).await.said(), (409, "sold_out"));
        assert_eq!(world.settled(&sale).await["rebuilds"], 0);
    }
}

#[tokio::test]
async fn creating_a_sale_twice_leaves_the_first_alone() {
    let world = World::start().await;
    world.sale(json!({"id": "once", "stock": 2})).await;
    world.a.buy("once", "ada", 1).await;

    let again = world
        .b
        .post(
            "/api/sales",
            json!({"id": " Once", "name": "Again", "stock": 9}),
        )
        .await;
    assert_eq!(again.said(), (409, "sale_exists"));
    assert_eq!(world.gate_stock("once").await, Some(1));
}

#[tokio::test]
async fn lists_come_in_pages_with_each_entry_once() {
    let world = World::start().await;
    for name in ["a", "b", "c", "d", "e"] {
        world.sale(json!({"id": name, "stock": 9})).await;
        world.a.buy("a", name, 1).await;
    }
    world.sale(json!({"stock": 9, "listed": false})).await;

    let all = async |path: &str, list: &str, field: &str| {
        let (mut seen, mut after) = (String::new(), String::new());
        loop {
            let page = world.b.get(&format!("{path}?limit=2{after}")).await.body;
            seen.extend(
                page[list]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|entry| entry[field].as_str().unwrap()),
            );
            let Some(next) = page["next"].as_str() else {
                return seen;
            };
            after = format!("&after={next}");
        }
    };
    assert_eq!(all("/api/sales", "sales", "id").await, "edcba");
    assert_eq!(all("/api/sales/a/orders", "orders", "buyer").await, "abcde");
}

#[tokio::test]
async fn only_an_unlisted_sale_can_be_deleted_and_its_name_is_then_free() {
    let world = World::start().await;
    let delete = async |sale| {
        Reply::to(
            world
                .a
                .operator(Method::DELETE, &format!("/api/sales/{sale}")),
        )
        .await
    };
    world
        .sale(json!({"id": "trial", "stock": 5, "listed": false, "strategy": "db-row-lock"}))
        .await;
    world.b.buy("trial", "ada", 1).await;

    assert_eq!(delete("trial").await.status, 204);
    assert_eq!(world.units_sold("trial").await, 0);
    world.sale(json!({"id": "trial", "stock": 2})).await;
    assert_eq!(world.b.buy("trial", "ada", 1).await.status, 201);
    assert_eq!(world.gate_stock("trial").await, Some(1));
    assert_eq!(delete("trial").await.said(), (403, "forbidden"));
}

#[tokio::test]
async fn an_idle_sales_gate_expires_and_the_next_buyer_brings_it_back() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 3})).await;
    world.a.buy(&sale, "ada", 1).await;
    let keys = [stock_key(&sale), format!("seckill:{{{sale}}}:gate")];
    assert_eq!(world.redis.query::<i64>(&["DBSIZE"]).await.unwrap(), 2);

    world
        .run_sql("update sales set watched = false, active_at = now() - interval '2 hours'")
        .await;
    for key in &keys {
        assert!((1..=3600).contains(&world.redis.query::<i64>(&["TTL", key]).await.unwrap()));
        world.run_redis(&["PEXPIRE", key, "0"]).await;
    }

    assert_eq!(world.b.audit(&sale).await["verdict"], "exact");
    assert_eq!(world.b.insist(&sale, "bo", 1).await.status, 201);
    let audit = world.settled(&sale).await;
    assert_eq!([&audit["gate_stock"], &audit["rebuilds"]], [1, 0]);
}
