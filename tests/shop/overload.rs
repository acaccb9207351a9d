//! Too many buyers, a Postgres that does not answer, and stopping.

use futures_util::future::join_all;
use nix::{
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::{Signal, kill},
    },
    unistd::Pid,
};
use serde_json::json;

use crate::support::{Reply, World, eventually};

#[tokio::test]
async fn five_thousand_connections_get_clean_answers_from_a_small_pool() {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files.min(10_000), most_files).unwrap();
    let world = &World::start().await;
    let sale = &world.sale(json!({"stock": 1000})).await;
    // No connection is used twice: on a busy machine, the server may close one as idle just then.
    let purchase = |n| world.b.purchase(sale, &format!("buyer {n}"), 1);
    let crowd = (0..5000).map(|n| Reply::to(purchase(n).header("connection", "close")));
    let replies = join_all(crowd).await;

    for reply in &replies {
        assert!(
            matches!(reply.said(), (201, _) | (409, "sold_out") | (503, "busy")),
            "{reply:?}"
        );
    }
    let confirmed = replies.iter().filter(|reply| reply.status == 201).count();
    assert_eq!(world.units_sold(sale).await, confirmed as i64);
    assert!(!world.postgres.log().contains("too many"));
}

#[tokio::test]
async fn a_frozen_postgres_gets_everyone_an_honest_answer_and_the_shop_recovers() {
    let world = &World::start().await;
    let sale = &world.sale(json!({"stock": 500})).await;
    world.b.buy(sale, "first", 1).await;

    world.postgres.freeze().unwrap();
    let replies =
        join_all((0..200).map(async |n| world.b.buy(sale, &format!("buyer {n}"), 1).await)).await;
    world.postgres.thaw();

    assert_eq!(world.b.insist(sale, "last", 1).await.status, 201);
    world.settled(sale).await;
    let buyers: Vec<String> = sqlx::query_scalar("select buyer from orders")
        .fetch_all(&world.sql)
        .await
        .unwrap();
    for (n, reply) in replies.iter().enumerate() {
        match reply.said() {
            (503, "busy") => assert!(
                !buyers.contains(&format!("buyer {n}")),
                "a no became an order"
            ),
            said => assert_eq!(said, (503, "outcome_unknown")),
        }
    }
}

#[tokio::test]
async fn sigterm_finishes_the_purchase_in_flight() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;
    let server = &world.servers[1];

    let blocker = world.block_writes().await;
    let (reply, ()) = tokio::join!(world.b.buy(&sale, "ada", 1), async {
        world.until_writes_wait(1).await;
        kill(Pid::from_raw(server.pid().unwrap() as i32), Signal::SIGTERM).unwrap();
        eventually("it stops listening", async || {
            std::net::TcpStream::connect(server.address()).err()
        })
        .await;
        blocker.commit().await.unwrap();
    });

    assert_eq!(reply.status, 201);
    eventually("it exits", async || server.pid().is_none().then_some(())).await;
}
