//! One fault at a time, at the worst moment.

use serde_json::json;

use crate::support::{World, stock_key};

#[tokio::test]
async fn a_unit_whose_server_died_before_the_ledger_goes_back_on_sale() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 2})).await;
    world.a.buy(&sale, "first", 1).await;

    let blocker = world.block_writes().await;
    tokio::join!(world.a.buy_with_key(&sale, "ada", 1, "ada"), async {
        world.until_writes_wait(1).await;
        world.servers[0].kill();
        world.run_sql("select pg_terminate_backend(pid, 5000) from pg_stat_activity where wait_event_type = 'Lock'").await;
    });
    assert_eq!(world.gate_stock(&sale).await, Some(0));
    blocker.rollback().await.unwrap();

    // Nobody asks, so this is the sweeper's doing.
    world.until_gate_has(&sale, 1).await;
    assert_eq!(world.b.insist(&sale, "ada", 1).await.status, 201);
    assert_eq!(world.settled(&sale).await["rebuilds"], 1);
}

#[tokio::test]
async fn a_failed_insert_is_a_plain_no_and_loses_no_unit() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;

    world
        .run_sql("alter table orders add constraint broken check (false)")
        .await;
    assert_eq!(world.a.buy(&sale, "ada", 1).await.said(), (503, "busy"));
    world
        .run_sql("alter table orders drop constraint broken")
        .await;

    // The gate is empty now, yet nobody is told "sold out".
    assert_eq!(world.b.insist(&sale, "bo", 1).await.status, 201);
    assert_eq!(world.settled(&sale).await["units_sold"], 1);
}

#[tokio::test]
async fn a_restart_does_not_raise_the_stock() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 3})).await;
    world.a.buy(&sale, "ada", 1).await;

    for server in &world.servers {
        server.restart().await.unwrap();
    }
    assert_eq!(world.gate_stock(&sale).await, Some(2));
    assert_eq!(world.settled(&sale).await["rebuilds"], 0);
}

#[tokio::test]
async fn an_old_snapshot_of_redis_cannot_oversell() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;
    world.run_redis(&["SAVE"]).await;
    world.a.buy(&sale, "ada", 1).await;
    world.redis.restart().await.unwrap();

    assert_eq!(
        world.b.insist(&sale, "bo", 1).await.said(),
        (409, "sold_out")
    );
    let audit = world.settled(&sale).await;
    assert_eq!(
        [
            &audit["units_sold"],
            &audit["gate_stock"],
            &audit["rebuilds"]
        ],
        [1, 0, 1]
    );
}

#[tokio::test]
async fn whichever_key_redis_evicts_the_rest_of_the_stock_is_sold() {
    let world = World::start().await;
    for (strategy, part) in [
        ("lua", "stock"),
        ("lua", "gate"),
        ("redis-lock", "stock"),
        ("redis-lock", "gate"),
    ] {
        let sale = world.sale(json!({"stock": 2, "strategy": strategy})).await;
        world.a.buy(&sale, "ada", 1).await;
        world
            .run_redis(&["DEL", &format!("seckill:{{{sale}}}:{part}")])
            .await;

        assert_eq!(
            world.b.insist(&sale, "ada", 1).await.said(),
            (409, "limit_reached")
        );
        assert_eq!(world.b.insist(&sale, "bo", 1).await.status, 201);
        assert_eq!(
            world.b.insist(&sale, "cy", 1).await.said(),
            (409, "sold_out")
        );
    }
}

#[tokio::test]
async fn a_redis_that_is_out_of_memory_costs_no_order() {
    let world = World::start().await;
    world.run_redis(&["CONFIG", "SET", "maxmemory", "1"]).await;
    assert!(
        world
            .redis
            .query::<()>(&["SET", "other", "data"])
            .await
            .is_err()
    );

    for strategy in ["lua", "redis-lock"] {
        let sale = world.sale(json!({"stock": 2, "strategy": strategy})).await;
        assert_eq!(world.b.buy(&sale, "ada", 1).await.status, 201, "{strategy}");
        assert_eq!(world.settled(&sale).await["gate_stock"], 1);
    }
}

#[tokio::test]
async fn while_redis_is_down_buyers_are_busy_and_winners_keep_their_orders() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 2})).await;
    let order = world.b.insist(&sale, "ada", 1).await;
    world.redis.kill();

    assert_eq!(world.b.buy(&sale, "bo", 1).await.said(), (503, "busy"));
    assert_eq!(world.b.insist(&sale, "ada", 1).await.id(), order.id());
    assert_eq!(world.b.close(order.id(), "cancel").await.status, 200);

    // A balancer must go on sending buyers, because the `db-` strategies still sell.
    let ready = world.b.get("/readyz").await;
    assert!(
        ready.status == 200 && ready.body.to_string().contains("Redis"),
        "{ready:?}"
    );
    let without_gate = world
        .sale(json!({"stock": 1, "strategy": "db-row-lock"}))
        .await;
    assert_eq!(world.b.buy(&without_gate, "bo", 1).await.status, 201);

    world.redis.restart().await.unwrap();
    assert_eq!(world.settled(&sale).await["gate_stock"], 2);
}

#[tokio::test]
async fn without_the_guard_nothing_repairs_the_evidence() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1, "guard": false})).await;
    let guarded = world.sale(json!({"stock": 1})).await;
    for sale in [&sale, &guarded] {
        world.run_redis(&["INCRBY", &stock_key(sale), "5"]).await;
    }

    assert_eq!(world.settled(&guarded).await["rebuilds"], 1);
    let audit = world.b.audit(&sale).await;
    assert_eq!([&audit["gate_stock"], &audit["rebuilds"]], [6, 0]);
}
