//! Races that are forced, not left to chance: each fails when its protection is taken out.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use seckill::{
    connection::Connection,
    internal::domain::{Claim, Problem, Purchase, Sale},
    internal::gate::{Gate, Owner},
    internal::ledger::{Allowance, Batch, Decision, Ledger, Recorded, SaleWrite, Tried},
    internal::stack::Server,
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::support::{BINARY, Client, TOKEN, World};

/// Two servers get a buyer each for the last unit while Redis's replies are held back. Unless
/// something keeps them apart, both have then read "1 left". Returns the units sold and the
/// gate's stock, for the first round that goes wrong or else the last.
async fn race_for_last_unit(strategy: &str, rounds: usize) -> (i64, i64) {
    let world = World::start().await;
    let redis_url = world.redis.url_via(world.redis_link.address());
    let twin = Server::start(BINARY, &redis_url, world.postgres.url(), TOKEN)
        .await
        .unwrap();
    let twin = Client::new(twin.url());

    let mut worst = (0, 0);
    for _ in 0..rounds {
        let sale = world
            .sale(json!({"stock": 1, "strategy": strategy, "guard": false}))
            .await;
        world.redis_link.pause_replies();
        tokio::join!(
            world.a.insist(&sale, "a", 1),
            twin.insist(&sale, "b", 1),
            async {
                sleep(Duration::from_millis(200)).await;
                world.redis_link.resume();
            }
        );
        worst = (
            world.units_sold(&sale).await,
            world.gate_stock(&sale).await.unwrap(),
        );
        if worst.0 != 1 {
            break;
        }
    }
    worst
}

#[tokio::test]
async fn without_a_shared_lock_both_buyers_get_the_last_unit() {
    assert_eq!(race_for_last_unit("no-lock", 50).await, (2, -1));
    assert_eq!(race_for_last_unit("process-mutex", 50).await, (2, -1));
    assert_eq!(race_for_last_unit("lost-update", 50).await, (2, 0));
}

#[tokio::test]
async fn under_the_redis_lock_one_buyer_gets_the_last_unit() {
    assert_eq!(race_for_last_unit("redis-lock", 6).await, (1, 0));
}

#[tokio::test]
async fn with_the_script_one_buyer_gets_the_last_unit() {
    assert_eq!(race_for_last_unit("lua", 3).await, (1, 0));
}

#[tokio::test]
async fn a_holder_that_lost_the_lock_cannot_write_the_stock() {
    let world = World::start().await;
    let sale = world
        .sale(json!({"stock": 5, "strategy": "redis-lock"}))
        .await;
    let redis = Connection::open(&world.redis.url().parse().unwrap())
        .await
        .unwrap();
    let gate = Gate::new(redis, &sale.parse().unwrap());
    let seen = gate.read().await.unwrap().unwrap();

    gate.admit("successor", Duration::from_secs(60))
        .await
        .unwrap();
    assert_eq!(
        gate.decrement(seen, 1, Some(Owner::Id("sleeper")))
            .await
            .unwrap(),
        None
    );
    assert_eq!(
        gate.decrement(seen, 1, Some(Owner::Id("successor")))
            .await
            .unwrap()
            .unwrap()
            .left,
        4
    );
}

/// A sale, and a claim on one of its units such as a gate that had lost data might give twice.
async fn sale_and_claim(
    world: &World,
    ledger: &Ledger,
    terms: serde_json::Value,
) -> (Sale, Allowance) {
    let id = [world.sale(terms).await.parse().unwrap()];
    let epoch = ledger.gate_checks(&id).await.unwrap()[0].books.epoch;
    let claim = Allowance::Claimed(Claim {
        epoch,
        units: 1,
        left: 0,
    });
    (ledger.sales(&id).await.unwrap().remove(0), claim)
}

fn purchase(buyer: &str, key: &str) -> [Purchase; 1] {
    [Purchase {
        buyer: buyer.parse().unwrap(),
        quantity: Default::default(),
        key: key.parse().ok(),
    }]
}

fn batch(sale: &Sale, allowance: Allowance, purchase: &[Purchase]) -> Arc<Batch> {
    let deadline = Instant::now() + Duration::from_secs(60);
    Batch::new(sale, allowance, purchase.to_vec(), deadline).into()
}

/// One call to `record_orders`, which waits for the sale's row.
async fn record(ledger: &Ledger, batch: Arc<Batch>) -> Option<Recorded> {
    match Batch::commit(ledger, &[batch], true)
        .await
        .unwrap()
        .remove(0)
    {
        Tried::Done(recorded) => Some(recorded),
        Tried::Skipped(_) => None,
    }
}

/// Makes two ledger writes wait for the sale's row, lets them go, and returns the loser's answer.
async fn loser_of(terms: serde_json::Value, purchases: [[Purchase; 1]; 2]) -> Decision {
    let world = World::start().await;
    let ledger = Ledger::open(world.postgres.url()).await.unwrap();
    let (sale, claim) = sale_and_claim(&world, &ledger, terms).await;

    let blocker = world.block_writes().await;
    let writes = join_all(
        purchases
            .iter()
            .map(|purchase| record(&ledger, batch(&sale, claim, purchase))),
    );
    let (answers, ()) = tokio::join!(writes, async {
        world.until_writes_wait(2).await;
        blocker.commit().await.unwrap();
    });

    assert_eq!(world.units_sold(sale.id.as_str()).await, 1);
    let mut decisions = answers
        .into_iter()
        .flat_map(|recorded| recorded.unwrap().decisions);
    decisions
        .find(|decision| !matches!(decision, Decision::Created(_)))
        .unwrap()
}

#[tokio::test]
async fn the_guard_stops_the_second_of_two_claims_on_one_unit() {
    let loser = loser_of(json!({"stock": 1}), [purchase("a", ""), purchase("b", "")]).await;
    assert_eq!(loser, Decision::Refused(Problem::SoldOut));
}

#[tokio::test]
async fn two_writes_at_once_cannot_take_a_buyer_past_the_limit() {
    let loser = loser_of(
        json!({"stock": 9}),
        [purchase("a", "1"), purchase("a", "2")],
    )
    .await;
    assert_eq!(loser, Decision::Refused(Problem::LimitReached));
}

#[tokio::test]
async fn two_writes_at_once_with_one_key_make_one_order() {
    let terms = json!({"stock": 9, "per_buyer_limit": null});
    let loser = loser_of(terms, [purchase("a", "k"), purchase("a", "k")]).await;
    assert!(matches!(loser, Decision::Repeat(_)), "{loser:?}");
}

#[tokio::test]
async fn a_claim_from_before_a_rebuild_is_void() {
    let world = World::start().await;
    let ledger = Ledger::open(world.postgres.url()).await.unwrap();
    let (sale, claim) = sale_and_claim(&world, &ledger, json!({"stock": 1, "guard": false})).await;
    world.b.change(sale.id.as_str(), json!({"stock": 2})).await;

    let late = batch(&sale, claim, &purchase("late", ""));
    let recorded = record(&ledger, late).await.unwrap();
    assert_eq!(
        (recorded.decisions, recorded.units_returned),
        (vec![Decision::Retry], 0)
    );
}

#[tokio::test]
async fn a_write_that_reaches_postgres_after_its_buyer_gave_up_makes_no_order() {
    let world = World::start().await;
    let ledger = Ledger::open(world.postgres.url()).await.unwrap();
    let (sale, claim) = sale_and_claim(&world, &ledger, json!({"stock": 1})).await;

    let late = Batch::new(&sale, claim, purchase("ada", "k").into(), Instant::now());
    assert!(record(&ledger, late.into()).await.is_none());
    assert_eq!(world.units_sold(sale.id.as_str()).await, 0);
}

#[tokio::test]
async fn batches_that_share_a_commit_get_their_own_answers_and_a_locked_sale_is_skipped() {
    let world = World::start().await;
    let ledger = Ledger::open(world.postgres.url()).await.unwrap();
    let mut sales = Vec::new();
    for (id, stock) in [("empty", 0), ("two", 2), ("locked", 2), ("gone", 2)] {
        let terms = json!({"id": id, "stock": stock, "listed": false});
        sales.push(sale_and_claim(&world, &ledger, terms).await.0);
    }
    ledger.delete_sale(&sales[3].id).await.unwrap();
    let _blocker = world.lock_row("locked").await;

    let asked = [
        (1, "ada"),
        (0, "ada"),
        (2, "ada"),
        (3, "ada"),
        (1, "ada"),
        (1, "bo"),
        (1, "cy"),
    ];
    let batches =
        asked.map(|(at, buyer)| batch(&sales[at], Allowance::WhatIsLeft, &purchase(buyer, "")));
    let answers = Batch::commit(&ledger, &batches, false).await.unwrap();

    let said = |answer: Tried<Recorded>| match answer {
        Tried::Skipped(sale) => format!("skipped {sale}"),
        Tried::Done(recorded) => match &recorded.decisions[..] {
            [Decision::Created(order)] => format!("{} {}", order.sale_id, order.number),
            [Decision::Refused(problem)] => problem.code().into(),
            other => panic!("{other:?}"),
        },
    };
    assert_eq!(
        Vec::from_iter(answers.into_iter().map(said)),
        [
            "two 1",
            "sold_out",
            "skipped locked",
            "not_found",
            "limit_reached",
            "two 2",
            "sold_out"
        ]
    );
    assert_eq!(world.b.get("/api/sales/two").await.body["available"], 0);
}
