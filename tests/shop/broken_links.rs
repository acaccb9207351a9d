//! Links that break in the middle of a statement, and a Redis that loses every gate at once.

use std::{net::SocketAddr, time::Duration};

use futures_util::future::join_all;
use reqwest::Method;
use seckill::internal::stack::Server;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::{BINARY, Client, TOKEN, World, eventually};

/// The message that ends a request to Postgres, and makes it commit.
const SYNC: &[u8] = b"S\0\0\0\x04";

/// A relay that passes a request with `mark` in it but for its end, and then goes silent.
async fn relay_that_cuts_at(mark: &'static [u8], upstream: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let relay = async move |client: TcpStream| {
        let (mut from_client, mut to_client) = client.into_split();
        let (mut from_server, mut to_server) = TcpStream::connect(upstream).await?.into_split();
        let requests = async {
            let mut buffer = vec![0; 1 << 16];
            while let length @ 1.. = from_client.read(&mut buffer).await? {
                let request = &buffer[..length];
                if request.windows(mark.len()).any(|part| part == mark) {
                    to_server
                        .write_all(request.strip_suffix(SYNC).unwrap())
                        .await?;
                    return std::future::pending().await;
                }
                to_server.write_all(request).await?;
            }
            to_server.shutdown().await
        };
        tokio::try_join!(requests, tokio::io::copy(&mut from_server, &mut to_client))
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(async move { relay(client).await });
        }
    });
    address
}

#[tokio::test]
async fn a_request_that_reaches_postgres_only_in_part_does_not_lock_the_sale_for_ever() {
    let world = World::start().await;
    let relay = relay_that_cuts_at(b"unlucky", world.postgres.address()).await;
    let url = world.postgres.url_via(relay);
    let server = Server::start(BINARY, world.redis.url(), &url, TOKEN)
        .await
        .unwrap();
    let sale = world.sale(json!({"stock": 1})).await;

    let cut = Client::new(server.url()).buy(&sale, "unlucky", 1).await;
    assert_eq!(cut.said(), (503, "outcome_unknown"));
    assert_eq!(world.b.insist(&sale, "bo", 1).await.status, 201);
}

#[tokio::test]
async fn visitors_who_leave_in_mid_request_cost_no_connection() {
    let world = World::start().await;
    world.servers[0].kill();
    let waiting = "select count(*) from pg_stat_activity where wait_event_type = 'Lock'";
    // One more than the pool for pages has.
    for _ in 0..7 {
        let blocker = world.begin_with("lock table nicknames").await;
        let mut visitor = TcpStream::connect(world.servers[1].address())
            .await
            .unwrap();
        visitor
            .write_all(b"GET /orders HTTP/1.1\r\nHost: shop\r\n\r\n")
            .await
            .unwrap();
        let is_waiting = async || (world.count(waiting).await > 0).then_some(());
        eventually("the page's query waits", is_waiting).await;
        socket2::SockRef::from(&visitor)
            .set_linger(Some(Duration::ZERO))
            .unwrap();
        drop(visitor);
        // By this answer the server has had the reset too.
        world.b.get("/healthz").await;
        blocker.rollback().await.unwrap();
    }
    let page = world.b.anonymous(Method::GET, "/orders").send().await;
    assert_eq!(page.unwrap().status(), 200);
    let log = world.servers[1].log();
    assert!(!log.contains("no connection was ready"), "{log}");
}

#[tokio::test]
async fn the_gates_of_many_sales_are_rebuilt_with_few_commits() {
    let world = &World::start().await;
    world.servers[0].kill();
    let create = async |n| {
        world
            .b
            .post(
                "/api/sales",
                json!({"id": format!("s{n}"), "name": "S", "stock": 1}),
            )
            .await
    };
    for some in Vec::from_iter(0..200).chunks(5) {
        join_all(some.iter().map(create)).await;
    }
    // An epoch is left alone while it is young.
    tokio::time::sleep(Duration::from_millis(600)).await;
    world.run_redis(&["FLUSHALL"]).await;

    let rebuilt = "select count(*) from sales where rebuilds > 0";
    eventually("all are rebuilt", async || {
        (world.count(rebuilt).await == 200).then_some(())
    })
    .await;
    let commits = world
        .count("select count(distinct active_at) from sales")
        .await;
    assert!(commits < 100, "{commits} commits");
}
