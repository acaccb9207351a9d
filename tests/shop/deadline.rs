//! A request whose steps together take too long is answered at its deadline.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use crate::support::{Reply, World, eventually};

#[tokio::test]
async fn a_change_that_outlasts_the_deadline_is_unknown_and_a_deletion_goes_on() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 5, "listed": false})).await;
    // Deleting goes on for as long as the test holds this lock.
    let slow = "create function wait() returns trigger language plpgsql as $$ begin
                    while not pg_try_advisory_xact_lock(1) loop perform pg_sleep(0.05); end loop;
                    return old;
                end $$;
                create trigger wait before delete on sales for each row execute function wait()";
    world.run_sql(slow).await;
    let blocker = world.begin_with("select pg_advisory_xact_lock(1)").await;

    let path = format!("/api/sales/{sale}");
    let reply = Reply::to(world.b.operator(Method::DELETE, &path)).await;
    assert_eq!(reply.said(), (503, "outcome_unknown"));
    let id = reply.headers["x-request-id"].to_str().unwrap();
    assert!(world.servers[1].log().contains(id));

    blocker.commit().await.unwrap();
    let is_gone = async || world.gate_stock(&sale).await.is_none().then_some(());
    eventually("the gate is removed", is_gone).await;
    assert_eq!(world.b.get(&path).await.status, 404);
}

#[tokio::test]
async fn a_page_that_outlasts_the_deadline_is_busy() {
    let world = World::start().await;
    // Each command is well within its own limit, but this play sends over a hundred of them.
    world.redis_link.delay(Duration::from_millis(100));
    let path = format!("/lab/immortal-lock?schedule=a{}", ",b".repeat(50));
    let reply = world.a.get(&path).await;

    assert_eq!(reply.said(), (503, "busy"));
    let detail = reply.body["detail"].as_str().unwrap();
    assert!(detail.contains("could not answer in time"), "{detail}");
}
