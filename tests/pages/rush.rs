//! The first screen's rush, behind its button.

use seckill::internal::{stack::Server, web::rush::SALE_PREFIX};
use serde_json::json;

use crate::{
    person::{Page, Person},
    support::{BINARY, Client, TOKEN, World},
};

fn left_by_a_dead_server() -> String {
    format!("{SALE_PREFIX}-lua-0123456789ab")
}

#[tokio::test]
async fn clicks_on_two_servers_share_one_real_rush_that_deletes_its_own_sales_and_no_others() {
    let world = World::start().await;
    for id in [
        &left_by_a_dead_server(),
        "rush-hour",
        "storefront-rush-hour",
    ] {
        world
            .sale(json!({"id": id, "stock": 1, "listed": false}))
            .await;
    }
    let (ada, bo) = (Person::guest(&world.a).await, Person::guest(&world.b).await);
    ada.get("/").await.shows(200, &["Start the rush"]);

    // Stops the rush at its first write, so that it cannot be over before the second click.
    let blocker = world.block_writes().await;
    let (first, second) = tokio::join!(ada.post("/rush", &[]), bo.post("/rush", &[]));
    assert_eq!(first.next(), second.next());
    bo.get(first.next())
        .await
        .shows(200, &["http-equiv=\"refresh\""]);
    blocker.rollback().await.unwrap();

    let mut events = bo.watch(&format!("{}/events", first.next())).await;
    events.until("Selling").await;
    ada.get("/sales").await.shows(200, &["Nothing is on sale"]);
    let board = events.until("data-over").await;
    assert!(
        board.contains("Redis lock: Exactly 100. Lua: Exactly 100."),
        "{board}"
    );
    assert!(!ada.get(first.next()).await.text().contains("http-equiv"));

    let mut answers = 0;
    for server in [&world.a, &world.b] {
        let metrics = server.get("/metrics").await;
        let counts = metrics.text().lines().filter_map(|line| {
            let refused = line.strip_prefix("seckill_refusals_total{code=\"sold_out\"} ");
            refused
                .or(line.strip_prefix("seckill_orders_total "))?
                .parse::<u32>()
                .ok()
        });
        answers += counts.sum::<u32>();
    }
    assert!(answers >= 3000, "{answers}: {board}");
    let left = "select id from sales union all select sale_id from orders order by 1";
    let left: Vec<String> = sqlx::query_scalar(left)
        .fetch_all(&world.sql)
        .await
        .unwrap();
    assert_eq!(left, ["rush-hour", "storefront-rush-hour"]);
}

#[tokio::test]
async fn a_rush_needs_the_lab_and_says_so_when_its_server_dies() {
    let world = World::start().await;
    let (redis, postgres) = (world.redis.url(), world.postgres.url());
    let real = Server::start_with(BINARY, redis, postgres, TOKEN, |_| {})
        .await
        .unwrap();
    let guest = Person::guest(&Client::new(real.url())).await;
    assert!(!guest.get("/").await.text().contains("Start the rush"));
    assert_eq!(guest.post("/rush", &[]).await.status, 404);

    world
        .sale(json!({"id": left_by_a_dead_server(), "stock": 1, "listed": false}))
        .await;
    let _blocker = world.block_writes().await;
    let rush = guest.at(&world.a).post("/rush", &[]).await;
    world.servers[0].kill();
    let guest = guest.at(&world.b);
    let mut events = guest.watch(&format!("{}/events", rush.next())).await;
    events.until("This rush has no result").await;
    assert_ne!(guest.post("/rush", &[]).await.next(), rush.next());
}
