//! One buyer and key make at most one order, and a repeat always gets it.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{SAFE, World, eventually};

#[tokio::test]
async fn a_repeat_gets_its_order_after_sell_out_a_flush_and_the_end() {
    let world = World::start().await;
    for strategy in SAFE {
        let sale = world.sale(json!({"stock": 1, "strategy": strategy})).await;
        let first = world.a.buy_with_key(&sale, "ada", 1, "k").await;
        let repeat = async || {
            let reply = world.b.buy_with_key(&sale, "ada", 1, "k").await;
            assert_eq!((reply.status, reply.id()), (200, first.id()), "{strategy}");
            reply.body
        };

        assert_eq!(repeat().await, first.body);
        world.run_redis(&["FLUSHALL"]).await;
        repeat().await;
        world
            .a
            .change(&sale, json!({"ends_at": "2020-01-01T00:00:00Z"}))
            .await;
        world.a.close(first.id(), "cancel").await;
        assert_eq!(repeat().await["status"], "cancelled");
    }
}

#[tokio::test]
async fn repeats_in_parallel_make_one_order_and_use_one_unit() {
    let world = &World::start().await;
    for strategy in SAFE {
        let sale = &world
            .sale(json!({"stock": 50, "strategy": strategy, "per_buyer_limit": null}))
            .await;
        let replies = join_all((0..60).map(|n| world.either(n).insist(sale, "ada", 1))).await;

        assert!(
            replies.iter().all(|reply| reply.id() == replies[0].id()),
            "{strategy}"
        );
        assert_eq!(
            replies.iter().filter(|reply| reply.status == 201).count(),
            1,
            "{strategy}"
        );
        assert_eq!(world.settled(sale).await["units_sold"], 1, "{strategy}");
    }
}

#[tokio::test]
async fn a_key_belongs_to_one_buyer_and_one_quantity() {
    let world = World::start().await;
    let sale = world
        .sale(json!({"stock": 9, "per_buyer_limit": null}))
        .await;

    assert_eq!(world.a.buy_with_key(&sale, "ada", 1, "k").await.status, 201);
    assert_eq!(
        world.b.buy_with_key(&sale, "ada", 2, "k").await.said(),
        (422, "key_reused")
    );
    assert_eq!(world.b.buy_with_key(&sale, "bo", 2, "k").await.status, 201);
    world.until_gate_has(&sale, 6).await;
}

#[tokio::test]
async fn a_refused_key_may_be_tried_again() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 0})).await;

    assert_eq!(
        world.a.buy_with_key(&sale, "ada", 1, "k").await.said(),
        (409, "sold_out")
    );
    world.b.change(&sale, json!({"stock": 1})).await;
    assert_eq!(world.a.buy_with_key(&sale, "ada", 1, "k").await.status, 201);
}

#[tokio::test]
async fn when_the_commits_reply_is_lost_a_repeat_finds_the_order() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 2})).await;
    world.a.buy(&sale, "first", 1).await;

    // The row lock keeps the write inside Postgres until the link is ready to lose its reply.
    let blocker = world.block_writes().await;
    let (lost, ()) = tokio::join!(world.a.buy_with_key(&sale, "ada", 1, "ada"), async {
        world.until_writes_wait(1).await;
        world.postgres_link.pause_replies();
        blocker.commit().await.unwrap();
        eventually("it commits", async || {
            (world.units_sold(&sale).await == 2).then_some(())
        })
        .await;
        world.postgres_link.cut();
    });

    assert_eq!(lost.said(), (503, "outcome_unknown"));
    assert_eq!(
        world.b.insist(&sale, "ada", 1).await.said(),
        (200, "reserved")
    );
    assert_eq!(world.settled(&sale).await["units_sold"], 2);
}
