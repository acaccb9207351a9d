//! Something in Postgres stays locked or stalled. That must harm nothing else, and leave no trace.

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use tokio::time::sleep;

use crate::support::{Reply, World, eventually};

const BACKENDS: &str = "select count(*) from pg_stat_activity
                        where backend_type = 'client backend' and application_name <> 'test'";
const OVERDUE: &str = "select count(*) from pg_stat_activity
                       where wait_event_type = 'Lock' and query_start < now() - interval '4 s'";
/// Long enough for a server to give up on its statements several times over.
const SPELL: Duration = Duration::from_secs(10);

#[tokio::test]
async fn far_from_postgres_the_unit_of_a_failed_purchase_comes_back_by_itself() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;
    world.make_quiet(&sale).await;
    world.postgres_link.delay(Duration::from_millis(60));

    let blocker = world.lock_row(&sale).await;
    let take_the_unit = async || {
        assert_eq!(world.a.buy(&sale, "ada", 1).await.said(), (503, "busy"));
        world.servers[0]
            .log()
            .contains("lock timeout")
            .then_some(())
    };
    eventually("a purchase fails at the row", take_the_unit).await;
    assert_eq!(world.gate_stock(&sale).await, Some(0));
    blocker.rollback().await.unwrap();

    world.until_gate_has(&sale, 1).await;
    assert_eq!(world.a.insist(&sale, "bo", 1).await.status, 201);
    let log = world.servers[0].log();
    let cause = log.lines().find(|line| line.contains("lock timeout"));
    assert!(
        cause.unwrap().contains(&sale),
        "the error names no sale: {log}"
    );
}

#[tokio::test]
async fn far_from_postgres_a_buyer_gets_a_unit_that_a_dead_server_had_claimed() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;
    world.make_quiet(&sale).await;
    world.postgres_link.delay(Duration::from_millis(60));
    world
        .run_redis(&["DECR", &crate::support::stock_key(&sale)])
        .await;

    assert_eq!(world.a.insist(&sale, "ada", 1).await.status, 201);
}

/// While 20 buyers keep trying these sales, server B stays within its connections, and leaves no
/// statement waiting for a lock.
async fn assert_backends_stay_bounded(world: &World, sales: &[String]) {
    world.servers[0].kill();
    let buyers = join_all((0..20).map(async |n| {
        loop {
            let reply = world
                .b
                .buy(&sales[n % sales.len()], &format!("buyer {n}"), 1)
                .await;
            assert_eq!(reply.status, 503, "{reply:?}");
            sleep(Duration::from_millis(100)).await;
        }
    }));
    let counting = async {
        loop {
            sleep(Duration::from_millis(500)).await;
            let (backends, overdue) = (world.count(BACKENDS).await, world.count(OVERDUE).await);
            assert!(
                backends <= 16 && overdue == 0,
                "{backends} backends, {overdue} overdue"
            );
        }
    };
    _ = tokio::time::timeout(SPELL, async { tokio::join!(buyers, counting) }).await;
}

async fn many_sales(world: &World, stock: i64) -> Vec<String> {
    join_all((0..20).map(|_| world.sale(json!({"stock": stock})))).await
}

#[tokio::test]
async fn a_locked_row_does_not_pile_up_backends() {
    let world = World::start().await;
    let sale = [world.sale(json!({"stock": 1})).await];
    let _blocker = world.lock_row(&sale[0]).await;
    assert_backends_stay_bounded(&world, &sale).await;
}

#[tokio::test]
async fn a_locked_table_does_not_pile_up_backends() {
    let world = World::start().await;
    let sales = many_sales(&world, 5).await;
    join_all(sales.iter().map(|sale| world.b.buy(sale, "first", 1))).await;
    let blocker = world.begin_with("lock table sales").await;
    assert_backends_stay_bounded(&world, &sales).await;

    blocker.rollback().await.unwrap();
    assert_eq!(
        world.b.insist(&sales[0], "last", 1).await.said().1,
        "reserved"
    );
}

#[tokio::test]
async fn an_absent_replica_does_not_pile_up_backends() {
    let world = World::start().await;
    let sales = many_sales(&world, 100).await;
    world.wait_for_replica("absent").await;
    assert_backends_stay_bounded(&world, &sales).await;

    world.wait_for_replica("").await;
    assert_eq!(
        world.b.insist(&sales[0], "last", 1).await.said().1,
        "reserved"
    );
    world.settled(&sales[0]).await;
}

#[tokio::test]
async fn locked_sales_stop_no_purchase_payment_change_or_expiry_in_another() {
    let world = &World::start().await;
    let stuck = many_sales(world, 100).await;
    let unpaid = join_all(stuck.iter().map(|sale| world.b.buy(sale, "first", 1))).await;
    world
        .run_sql("update sales set next_expiry = now() - interval '1 hour'")
        .await;
    let _blocker = world.block_writes().await;
    let free = &world.sale(json!({"stock": 100})).await;
    let brief = &world.sale(json!({"stock": 1, "hold_seconds": 1})).await;

    let stuck_clients = join_all(stuck.iter().zip(&unpaid).map(async |(sale, order)| {
        loop {
            let replies = tokio::join!(
                world.b.buy(sale, "ada", 1),
                world.b.close(order.id(), "pay")
            );
            assert_eq!([replies.0.said(), replies.1.said()], [(503, "busy"); 2]);
        }
    }));
    let others = async {
        let waiting = "select count(*) from pg_stat_activity where wait_event_type = 'Lock'";
        eventually("statements wait", async || {
            (world.count(waiting).await > 1).then_some(())
        })
        .await;
        assert_eq!(world.b.buy(brief, "ada", 1).await.status, 201);
        for n in 0..15 {
            let order = world.b.buy(free, &format!("buyer {n}"), 1).await;
            assert_eq!(order.said(), (201, "reserved"));
            assert_eq!(world.b.close(order.id(), "pay").await.said(), (200, "paid"));
            assert_eq!(
                world.b.change(free, json!({"stock": 100 + n})).await.status,
                200
            );
            sleep(Duration::from_millis(200)).await;
        }
        world.until_gate_has(brief, 1).await;
    };
    tokio::select! {
        _ = stuck_clients => {}
        () = others => {}
    }
}

#[tokio::test]
async fn a_locked_order_stops_no_payment_or_expiry_of_another() {
    let world = World::start().await;
    let terms = json!({"stock": 1, "hold_seconds": 2});
    let (stuck, brief) = (world.sale(terms.clone()).await, world.sale(terms).await);
    let order = world.b.buy(&stuck, "ada", 1).await;
    let _blocker = world.begin_with("select from orders for update").await;
    world.b.buy(&brief, "ada", 1).await;
    let free = world.sale(json!({"stock": 1})).await;
    let other = world.b.buy(&free, "bo", 1).await;

    let paid = tokio::join!(
        world.b.close(order.id(), "pay"),
        world.b.close(other.id(), "pay")
    );
    assert_eq!(
        [paid.0.said(), paid.1.said()],
        [(503, "busy"), (200, "paid")]
    );
    world.until_gate_has(&brief, 1).await;
    // A shared commit that had waited for the order would have failed for all who were in it.
    assert!(!world.postgres.log().contains("lock timeout"));
}

#[tokio::test]
async fn pages_that_fill_their_pool_stall_no_purchase() {
    let world = &World::start().await;
    let mut sales = Vec::new();
    for strategy in ["lua", "db-optimistic"] {
        sales.push(world.sale(json!({"stock": 2, "strategy": strategy})).await);
    }
    let _blocker = world.begin_with("lock table nicknames").await;
    let visitors = join_all((0..40).map(async |_| {
        loop {
            Reply::to(world.b.anonymous(Method::GET, "/orders")).await;
        }
    }));
    let buyers = async {
        let waiting = "select count(*) from pg_stat_activity where wait_event_type = 'Lock'";
        eventually("the pages wait", async || {
            (world.count(waiting).await >= 6).then_some(())
        })
        .await;
        for sale in &sales {
            let order = world.b.buy_with_key(sale, "ada", 1, "k").await;
            assert_eq!(order.status, 201, "{order:?}");
            assert_eq!(world.b.buy_with_key(sale, "ada", 1, "k").await.status, 200);
            assert_eq!(world.b.close(order.id(), "cancel").await.status, 200);
            assert_eq!(world.b.buy(sale, "bo", 1).await.status, 201);
        }
    };
    tokio::select! {
        _ = visitors => {}
        () = buyers => {}
    }
}
