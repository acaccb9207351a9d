//! Whatever is put into a sale's keys in Redis, the ledger's figures come back.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::support::{Reply, World, stock_key};

/// Lua, with the stock's key and the gate's as `KEYS`.
const DAMAGE: [&str; 13] = [
    "redis.call('SET', KEYS[1], '010')",
    "redis.call('SET', KEYS[1], '5.5')",
    "redis.call('SET', KEYS[1], 'ten')",
    "redis.call('SET', KEYS[1], '-9223372036854775808')",
    "redis.call('DEL', KEYS[1]) redis.call('RPUSH', KEYS[1], 10)",
    "redis.call('SET', KEYS[2], 'text')",
    "redis.call('HINCRBY', KEYS[2], 'epoch', 3600000)",
    "redis.call('HINCRBY', KEYS[2], 'epoch', 3600000) redis.call('SET', KEYS[1], '010')",
    "redis.call('HSET', KEYS[2], 'epoch', 'soon')",
    "redis.call('HSET', KEYS[2], 'epoch', '0' .. redis.call('HGET', KEYS[2], 'epoch'))",
    "redis.call('HDEL', KEYS[2], 'epoch')",
    "redis.call('HDEL', KEYS[2], 'returned')",
    "redis.call('HSET', KEYS[2], 'returned', '1.5')",
];

async fn damaged_sale(world: &World, strategy: &str, damage: &str) -> String {
    let sale = world
        .sale(json!({"stock": 10, "strategy": strategy, "per_buyer_limit": null}))
        .await;
    world.make_quiet(&sale).await;
    let [stock, gate] = ["stock", "gate"].map(|part| format!("seckill:{{{sale}}}:{part}"));
    world.run_redis(&["EVAL", damage, "2", &stock, &gate]).await;
    sale
}

#[tokio::test]
async fn a_quiet_sale_with_a_damaged_gate_sells_exactly_its_stock() {
    let world = &World::start().await;
    let cases = DAMAGE
        .iter()
        .flat_map(|damage| [("lua", damage), ("redis-lock", damage)]);
    join_all(cases.map(async |(strategy, damage)| {
        let sale = damaged_sale(world, strategy, damage).await;
        let order = world.b.insist(&sale, "ada", 10).await;
        assert_eq!(order.status, 201, "{strategy}: {damage}");
        assert_eq!(
            world.b.insist(&sale, "bo", 1).await.said(),
            (409, "sold_out")
        );
        world.b.close(order.id(), "cancel").await;
        assert_eq!(world.a.insist(&sale, "cy", 10).await.status, 201);
    }))
    .await;
}

#[tokio::test]
async fn junk_at_the_locks_key_stops_the_sale_only_for_a_lease() {
    let world = World::start().await;
    let sale = world
        .sale(json!({"stock": 1, "strategy": "redis-lock"}))
        .await;
    world.make_quiet(&sale).await;
    world
        .run_redis(&["SET", &format!("seckill:{{{sale}}}:lock"), "junk"])
        .await;

    assert_eq!(world.b.insist(&sale, "ada", 1).await.status, 201);
}

#[tokio::test]
async fn the_audit_calls_no_damaged_gate_exact() {
    let world = &World::start().await;
    join_all(DAMAGE.map(async |damage| {
        let sale = damaged_sale(world, "lua", damage).await;
        // A sweep that began before the sale went quiet may have repaired the gate already.
        let audit = world.b.audit(&sale).await;
        let is_honest =
            audit["verdict"] == "settling" || world.b.audit(&sale).await["rebuilds"] == 1;
        assert!(is_honest, "{damage}: {audit}");
        assert_eq!(world.settled(&sale).await["gate_stock"], 10, "{damage}");
    }))
    .await;
}

#[tokio::test]
async fn a_sale_with_the_id_of_a_deleted_one_loses_no_claim() {
    let world = World::start().await;
    // Without the guard, no repair can hide a lost claim.
    let terms = json!({"id": "again", "stock": 1, "listed": false, "guard": false});
    world.sale(terms.clone()).await;
    assert_eq!(world.b.buy("again", "ada", 1).await.status, 201);
    let deleted = Reply::to(world.a.operator(Method::DELETE, "/api/sales/again")).await;
    assert_eq!(deleted.status, 204);
    world.sale(terms).await;

    assert_eq!(world.b.buy("again", "ada", 1).await.status, 201);
    assert_eq!(world.settled("again").await["units_sold"], 1);
}

#[tokio::test]
async fn a_lost_unit_comes_back_while_other_units_keep_coming_and_going() {
    let world = &World::start().await;
    let sale = &world.sale(json!({"stock": 10, "per_buyer_limit": 9})).await;
    world.b.insist(sale, "winner", 1).await;
    // Each repeat borrows a unit, so the ledger's total passes any earlier count of the gate's.
    let repeats = async {
        loop {
            world.b.insist(sale, "winner", 1).await;
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    let buyer = async {
        world.run_redis(&["DECR", &stock_key(sale)]).await;
        world.a.insist(sale, "ada", 9).await
    };
    tokio::select! {
        _ = repeats => {}
        order = buyer => assert_eq!(order.status, 201),
    }
}
