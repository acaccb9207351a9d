//! Other people's Redis and Postgres: each works, or is refused at the start with the cause.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use futures_util::future::join_all;
use seckill::internal::stack::{Port, Postgres, Redis, RedisSettings, Server};
use serde_json::json;

use crate::support::{BINARY, Client, TOKEN, World};

async fn assert_refused(redis_url: &str, database_url: &str, cause: &str) {
    let started = Server::start(BINARY, redis_url, database_url, TOKEN).await;
    let error = started.expect_err(cause).to_string();
    assert!(error.contains(cause), "{error}");
}

async fn assert_sells(redis_url: &str, database_url: &str) {
    let server = Server::start(BINARY, redis_url, database_url, TOKEN)
        .await
        .unwrap();
    let client = Client::new(server.url());
    let sale = client
        .post("/api/sales", json!({"name": "茶壶", "stock": 1}))
        .await;
    assert_eq!(client.buy(sale.id(), "张三", 1).await.status, 201);
}

/// Says what Redis 6.2 says to `HELLO` and `PING`, and OK to anything else.
fn stand_in_for_redis_6() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        let mut lines = BufReader::new(client.try_clone().unwrap())
            .lines()
            .map_while(Result::ok);
        while lines.any(|line| line.starts_with('*')) {
            let reply = match lines.nth(1).unwrap_or_default().as_str() {
                "HELLO" => "*4\r\n+server\r\n+redis\r\n+version\r\n+6.2.14\r\n",
                "PING" => "+PONG\r\n",
                _ => "+OK\r\n",
            };
            _ = client.write_all(reply.as_bytes());
        }
    });
    url
}

#[tokio::test]
async fn a_redis_that_could_not_sell_is_refused() {
    let postgres = Postgres::start().await.unwrap();
    assert_refused(&stand_in_for_redis_6(), postgres.url(), "version 6.2.14").await;

    let cluster_bus = Port::reserve().unwrap();
    let cluster_node = format!("cluster-enabled yes\ncluster-port {cluster_bus}");
    for (config, cause) in [
        (cluster_node.as_str(), "redis+cluster://"),
        ("replicaof 127.0.0.1 1", "replica"),
    ] {
        let settings = RedisSettings {
            config: config.into(),
            ..RedisSettings::default()
        };
        let redis = Redis::start_with(settings).await.unwrap();
        assert_refused(redis.url(), postgres.url(), cause).await;
    }
    for rights in [["resetkeys", "~other:*"], ["-@scripting", "~*"]] {
        let redis = Redis::start().await.unwrap();
        let limit = ["ACL", "SETUSER", "default", rights[0], rights[1]];
        redis.query::<()>(&limit).await.unwrap();
        assert_refused(redis.url(), postgres.url(), "seckill's scripts").await;
    }
}

#[tokio::test]
async fn a_database_that_cannot_store_every_name_is_refused() {
    let world = World::start().await;
    world
        .run_sql("create database latin encoding 'LATIN1' template template0")
        .await;
    world
        .run_sql("create database bytes encoding 'SQL_ASCII' template template0")
        .await;
    let url = |name: &str| {
        world
            .postgres
            .url()
            .replace("/postgres?", &format!("/{name}?"))
    };

    assert_refused(world.redis.url(), &url("latin"), "LATIN1").await;
    assert_sells(world.redis.url(), &url("bytes")).await;
}

#[tokio::test]
async fn a_stricter_default_isolation_changes_nothing() {
    let world = &World::start().await;
    world
        .run_sql("alter database postgres set default_transaction_isolation = 'serializable'")
        .await;
    for server in &world.servers {
        server.restart().await.unwrap();
    }
    let sale = &world.sale(json!({"stock": 2})).await;

    // Each waits for the row, and one then finds that the other has changed it.
    let blocker = world.block_writes().await;
    let buyers =
        join_all((0..2).map(async |n| world.either(n).buy(sale, &n.to_string(), 1).await.status));
    let (statuses, ()) = tokio::join!(buyers, async {
        world.until_writes_wait(2).await;
        blocker.commit().await.unwrap();
    });
    assert_eq!(statuses, [201, 201]);
}

#[tokio::test]
async fn a_request_for_tls_that_we_would_not_honour_is_refused() {
    let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
    for (setting, cause) in [("ssl=true", "`ssl`"), ("sslMode=verify-full", "`sslMode`")] {
        let url = postgres.url().replace("sslmode=disable", setting);
        assert_refused(redis.url(), &url, cause).await;
    }
    let url = postgres.url().replace("?sslmode=disable", "");
    for (variable, value, cause) in [
        ("PGREQUIRESSL", "1", "`requiressl`"),
        ("PGCHANNELBINDING", "require", "`channel_binding`"),
        ("PGSSLMODE", "verify_full", "`sslmode`"),
    ] {
        let set = move |serve: &mut std::process::Command| _ = serve.env(variable, value);
        let started = Server::start_with(BINARY, redis.url(), &url, TOKEN, set).await;
        assert!(started.expect_err(variable).to_string().contains(cause));
    }
}

#[tokio::test]
async fn a_list_of_hosts_and_a_socket_both_work() {
    let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
    let address = postgres.address().to_string();
    let dead_host_first = postgres
        .url()
        .replace(&address, &format!("127.0.0.1:1,{address}"));
    assert_sells(redis.url(), &dead_host_first).await;

    // The stack's Postgres has no socket of its own, so one is relayed to its port.
    let folder = postgres.folder().path().join("socket");
    fs::create_dir(&folder).unwrap();
    let socket = tokio::net::UnixListener::bind(folder.join(".s.PGSQL.5432")).unwrap();
    let upstream = postgres.address();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = socket.accept().await {
            let mut server = tokio::net::TcpStream::connect(upstream).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut server).await },
            );
        }
    });
    let without_host = postgres.url().replace(&address, "");
    assert_sells(
        redis.url(),
        &format!("{without_host}&host={}&port=5432", folder.display()),
    )
    .await;
}
