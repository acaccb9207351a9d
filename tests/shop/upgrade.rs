//! What a released version stored opens whole. `released/` has a dump of each released format, with
//! the answers that its own version gave.

use reqwest::Method;
use seckill::internal::stack::{Postgres, Redis, Server};
use serde_json::Value;

use crate::{
    commands::run,
    support::{BINARY, Client, Reply, TOKEN, World},
};

/// Every field that the released version had is the same now. New ones may have been added.
fn assert_includes(now: &Value, released: &Value, path: &str) {
    match released {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, it)| assert_includes(&now[name], it, path)),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            (0..items.len()).for_each(|at| assert_includes(&now[at], &items[at], path));
        }
        value => assert_eq!(now, value, "{path}"),
    }
}

#[tokio::test]
async fn a_database_of_format_1_opens_whole_and_goes_on_selling() {
    let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
    let dump = sqlx::raw_sql(include_str!("released/1.sql"));
    dump.execute(&mut postgres.connect().await.unwrap())
        .await
        .unwrap();
    let released: Value = serde_json::from_str(include_str!("released/1.json")).unwrap();
    let server = Server::start(BINARY, redis.url(), postgres.url(), TOKEN)
        .await
        .unwrap();
    let shop = Client::new(server.url());

    for (path, answer) in released["answers"].as_object().unwrap() {
        assert_includes(&shop.get(path).await.body, answer, path);
    }
    for (sale, batch) in [("no-lock", false), ("process-mutex", true), ("lua", true)] {
        assert_eq!(
            shop.get(&format!("/api/sales/{sale}")).await.body["batch"],
            batch
        );
    }
    let own_orders = shop.anonymous(Method::GET, "/orders");
    let page =
        Reply::to(own_orders.header("cookie", released["guest_cookie"].as_str().unwrap())).await;
    let page = page.body.as_str().unwrap();
    assert!(page.contains("小明") && page.contains("秒杀 lua"), "{page}");

    for sale in ["redis-lock", "db-optimistic", "db-row-lock"] {
        let held = shop.buy_with_key(sale, "ada", 1, "first").await;
        assert_eq!(held.said(), (200, "reserved"));
        assert_eq!(
            shop.buy(sale, "张三", 1).await.said(),
            (409, "limit_reached")
        );
        assert_eq!(shop.close(held.id(), "pay").await.said(), (200, "paid"));
        assert_eq!(shop.insist(sale, "cy", 2).await.body["number"], 4);
        assert_eq!(shop.insist(sale, "di", 1).await.said(), (409, "sold_out"));
    }
}

#[tokio::test]
async fn an_older_server_says_that_the_database_is_newer() {
    let world = World::start().await;
    world
        .run_sql("insert into _sqlx_migrations values (9999, 'the future', now(), true, '', 0)")
        .await;
    for command in [&["serve", "--listen", "127.0.0.1:0"][..], &["audit", "any"]] {
        let (status, said) = run(&world, command).await;
        assert!(status == 2 && said.contains("newer seckill"), "{said}");
    }
}
