//! A Postgres that takes no writes for a while, or is replaced by its replica.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use crate::support::{World, eventually};

#[tokio::test]
async fn after_a_read_only_spell_the_shop_sells_again() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 2})).await;
    world.begin_read_only().await;

    for server in [&world.a, &world.b] {
        assert_eq!(server.buy(&sale, "ada", 1).await.status, 503);
        assert_eq!(server.get("/readyz").await.status, 503);
        let page =
            async || (server.get(&format!("/api/sales/{sale}")).await.status == 200).then_some(());
        eventually("the sale can still be read", page).await;
    }
    world.end_read_only().await;

    assert_eq!(world.a.insist(&sale, "ada", 1).await.status, 201);
    assert_eq!(world.b.insist(&sale, "bo", 1).await.status, 201);
    assert_eq!(world.b.get("/readyz").await.status, 200);
}

#[tokio::test]
async fn holds_that_cannot_be_expired_do_not_flood_the_log() {
    let world = World::start().await;
    let mut sales = Vec::new();
    for _ in 0..2 {
        sales.push(world.sale(json!({"stock": 1, "hold_seconds": 2})).await);
    }
    for sale in &sales {
        world.b.buy(sale, "ada", 1).await;
    }
    world
        .run_sql("alter system set default_transaction_read_only = on")
        .await;
    world.run_sql("select pg_reload_conf()").await;
    sleep(Duration::from_secs(5)).await;

    let log = world.servers[1].log();
    assert!(log.contains("read-only"), "{log}");
    let refused = world
        .postgres
        .log()
        .matches("read-only transaction")
        .count();
    assert!(
        log.lines().count() < 100 && refused < 100,
        "{refused} statements failed"
    );
    // Sessions that were open before have turned read-only too.
    assert_eq!(world.b.get("/readyz").await.status, 503);

    world
        .run_sql("alter system reset default_transaction_read_only")
        .await;
    world.run_sql("select pg_reload_conf()").await;
    world.until_gate_has(&sales[0], 1).await;
}

#[tokio::test]
async fn after_a_failover_both_servers_sell_on_the_new_primary() {
    let world = World::start_replicated().await;
    let sale = world.sale(json!({"stock": 3})).await;
    let order = world.a.insist(&sale, "ada", 1).await;
    world.fail_over().await;

    assert_eq!(world.b.insist(&sale, "ada", 1).await.id(), order.id());
    assert_eq!(world.a.insist(&sale, "bo", 1).await.said().1, "reserved");
    // The first host is now a replica, and a server that starts must pass it over.
    world.postgres.mend().await.unwrap();
    world.servers[1].restart().await.unwrap();
    assert_eq!(world.b.insist(&sale, "cy", 1).await.said().1, "reserved");
    assert_eq!(world.settled(&sale).await["units_sold"], 3);
}
