//! A no must stay a no and a yes a yes, even while a commit is stalled.

use serde_json::json;

use crate::support::{World, eventually};

/// Makes a commit with a new order wait for as long as someone has the advisory lock 1.
const STALL_COMMITS: &str = "
    create function stall() returns trigger language plpgsql set lock_timeout = 0 as
        'begin perform pg_advisory_xact_lock_shared(1); return null; end';
    create constraint trigger stall after insert on orders initially deferred
        for each row execute function stall()";

#[tokio::test]
async fn a_repeat_is_not_told_ended_while_its_order_is_being_committed() {
    let world = World::start().await;
    world.run_sql(STALL_COMMITS).await;
    let sale = world.sale(json!({"stock": 1})).await;
    let blocker = world.begin_with("select pg_advisory_xact_lock(1)").await;
    world
        .run_sql("update sales set ends_at = now() + interval '3 s'")
        .await;

    let first = world.a.buy_with_key(&sale, "ada", 1, "ada").await;
    assert_eq!(first.said(), (503, "outcome_unknown"));
    let has_ended = async || {
        let state = &world.b.get(&format!("/api/sales/{sale}")).await.body["state"];
        (state == "ended").then_some(())
    };
    eventually("the sale has ended", has_ended).await;
    for server in [&world.a, &world.b] {
        let repeat = server.buy_with_key(&sale, "ada", 1, "ada").await;
        assert_eq!(repeat.said(), (503, "busy"));
    }

    blocker.rollback().await.unwrap();
    assert_eq!(
        world.b.insist(&sale, "ada", 1).await.said(),
        (200, "reserved")
    );
    assert_eq!(world.b.insist(&sale, "bo", 1).await.said(), (409, "ended"));
}

#[tokio::test]
async fn a_commit_that_the_replica_never_got_is_no_yes_and_nor_is_its_repeat() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;
    world.wait_for_replica("absent").await;

    // Postgres then reports success, with a warning.
    let cancel_the_waits = async {
        loop {
            let cancel = "select count(pg_cancel_backend(pid)) from pg_stat_activity where wait_event = 'SyncRep'";
            world.count(cancel).await;
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    let buyer = async {
        let first = world.b.buy_with_key(&sale, "ada", 1, "ada").await;
        assert_eq!(first.said(), (503, "outcome_unknown"));
        assert_eq!(world.units_sold(&sale).await, 1);
        assert_eq!(
            world.a.buy_with_key(&sale, "ada", 1, "ada").await.status,
            503
        );
    };
    tokio::select! {
        _ = cancel_the_waits => {}
        () = buyer => {}
    }
    assert!(world.servers[1].log().contains("synchronous replication"));

    world.wait_for_replica("").await;
    assert_eq!(
        world.a.insist(&sale, "ada", 1).await.said(),
        (200, "reserved")
    );
}

#[tokio::test]
async fn a_sold_out_crowd_is_answered_while_the_row_is_locked() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;
    let order = world.a.insist(&sale, "ada", 1).await;
    let _blocker = world.lock_row(&sale).await;

    assert_eq!(
        world.b.buy_with_key(&sale, "bo", 1, "k").await.said(),
        (409, "sold_out")
    );
    assert_eq!(
        world.b.buy_with_key(&sale, "ada", 1, "ada").await.id(),
        order.id()
    );
}
