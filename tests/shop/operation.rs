//! What an operator relies on: metrics, logs, the API's description, and TLS to Postgres.

use std::{
    fs,
    os::unix::fs::{MetadataExt, chown},
};

use reqwest::Method;
use seckill::internal::stack::{Postgres, Redis, Server};
use serde_json::{Value, json};

use crate::support::{
    BINARY, Client, Reply, TOKEN, World, certificate::Certificate, eventually, stock_key,
};

async fn metric(server: &Client, name: &str) -> f64 {
    let text = server.get("/metrics").await.body;
    let mut lines = text.as_str().unwrap().lines();
    let value = lines.find_map(|line| line.strip_prefix(&format!("seckill_{name} ")));
    value
        .unwrap_or_else(|| panic!("no {name} in {text}"))
        .parse()
        .unwrap()
}

#[tokio::test]
async fn metrics_count_orders_refusals_and_lock_turns() {
    let world = World::start().await;
    let sale = world
        .sale(json!({"stock": 1, "strategy": "redis-lock"}))
        .await;
    world.b.buy(&sale, "ada", 1).await;
    world.b.buy(&sale, "bo", 1).await;

    for (name, value) in [
        ("orders_total", 1.0),
        ("refusals_total{code=\"sold_out\"}", 1.0),
        ("batch_size_sum", 2.0),
        ("lock_wait_seconds_count", 2.0),
        ("lock_hold_seconds_count", 2.0),
        ("guard_refusals_total", 0.0),
        ("rebuilds_total", 0.0),
    ] {
        assert_eq!(metric(&world.b, name).await, value, "{name}");
    }
}

#[tokio::test]
async fn metrics_count_what_the_guard_refuses_and_the_rebuild() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 0})).await;
    world.servers[0].kill();

    // The sweeper may repair the gate before the buyer comes, so this can take another try.
    eventually("the guard refuses a buyer", async || {
        world.run_redis(&["SET", &stock_key(&sale), "1"]).await;
        world.b.buy(&sale, "ada", 1).await;
        (metric(&world.b, "guard_refusals_total").await > 0.0).then_some(())
    })
    .await;
    eventually("the rebuild is counted", async || {
        (metric(&world.b, "rebuilds_total").await > 0.0).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_failure_is_logged_as_json_under_its_request_id() {
    let world = World::start().await;
    world.postgres.kill();
    let reply = Reply::to(world.b.anonymous(Method::GET, "/api/sales?limit=7")).await;

    let id = reply.headers["x-request-id"].to_str().unwrap();
    let log = world.servers[1].log();
    let lines = log.lines().filter(|line| line.contains(id));
    let mut lines = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let (cause, line) = (lines.next().unwrap(), lines.next_back().unwrap());
    let span = json!({"name": "request", "request_id": id, "method": "GET", "path": "/api/sales"});
    assert_eq!(cause["span"], span, "{cause}");
    assert_eq!(
        (&line["status"], &line["path"]),
        (&json!(503), &json!("/api/sales"))
    );
}

#[tokio::test]
async fn a_proxys_request_id_is_kept_and_no_secret_is_logged() {
    let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
    let server = Server::start_with(BINARY, redis.url(), postgres.url(), TOKEN, |serve| {
        serve.env("SECKILL_LOG", "debug");
    });
    let server = server.await.unwrap();
    let link = format!("/admin/sign-in?token={TOKEN}");
    let request = Client::new(server.url()).operator(Method::GET, &link);
    let reply = Reply::to(request.header("x-request-id", "from-the-proxy")).await;

    assert_eq!(reply.headers["x-request-id"], "from-the-proxy");
    let log = server.log();
    assert!(log.contains(r#""request_id":"from-the-proxy""#), "{log}");
    assert!(
        !log.contains(TOKEN) && !log.contains(redis.password()),
        "{log}"
    );
}

#[tokio::test]
async fn the_api_describes_each_status_that_a_route_can_give() {
    let world = World::start().await;
    let api = world.b.get("/openapi.json").await.body;
    let statuses = |path: &str, method: &str| {
        let answers = api["paths"][path][method]["responses"].as_object().unwrap();
        Vec::from_iter(answers.keys().cloned()).join(" ")
    };
    assert_eq!(statuses("/api/sales/{id}", "get"), "200 404 503");
    assert_eq!(
        statuses("/api/sales/{id}/orders", "post"),
        "200 201 400 401 403 404 409 413 415 422 429 503"
    );
}

#[tokio::test]
async fn verify_full_encrypts_and_refuses_a_postgres_that_it_cannot_trust() {
    let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
    let (ours, strangers) = (Certificate::new(), Certificate::new());
    serve_tls(&postgres, &ours).await;
    let start = async |host: &str, trusted: &Certificate| {
        let options = format!(
            "verify-full&application_name=shop&sslrootcert={}",
            trusted.cert
        );
        let url = postgres
            .url()
            .replace("127.0.0.1", host)
            .replace("disable", &options);
        Server::start(BINARY, redis.url(), &url, TOKEN).await
    };

    let _server = start("127.0.0.1", &ours).await.unwrap();
    let encrypted = "select bool_and(ssl) from pg_stat_ssl join pg_stat_activity using (pid)
                     where application_name = 'shop'";
    let mut sql = postgres.connect().await.unwrap();
    assert!(
        sqlx::query_scalar::<_, bool>(encrypted)
            .fetch_one(&mut sql)
            .await
            .unwrap()
    );

    for (host, trusted) in [("127.0.0.1", &strangers), ("localhost", &ours)] {
        let error = start(host, trusted).await.unwrap_err().to_string();
        assert!(error.contains("certificate"), "{host}: {error}");
    }
}

async fn serve_tls(postgres: &Postgres, certificate: &Certificate) {
    let data = postgres.folder().path().join("data");
    // Postgres takes only a key that is its own.
    let owner = data.metadata().unwrap().uid();
    for (file, name) in [
        (&certificate.cert, "server.crt"),
        (&certificate.key, "server.key"),
    ] {
        fs::copy(file, data.join(name)).unwrap();
        chown(data.join(name), Some(owner), None).unwrap();
    }
    fs::write(data.join("postgresql.auto.conf"), "ssl = on\n").unwrap();
    postgres.restart().await.unwrap();
}

#[tokio::test]
async fn a_postgres_that_is_slow_to_let_clients_in_still_gets_orders() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;
    world.run_sql("alter system set pre_auth_delay = 2").await;
    world.postgres.restart().await.unwrap();

    assert_eq!(world.b.insist(&sale, "ada", 1).await.said().1, "reserved");
}
