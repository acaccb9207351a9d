//! The `zookeeper-lock` strategy. The world's own two servers have no ZooKeeper.

use std::net::SocketAddr;

use futures_util::future::join_all;
use seckill::internal::stack::{Port, Server, ZooKeeper};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use zookeeper_client::{Acls, CreateMode};

use crate::support::{BINARY, Client, TOKEN, World, eventually, zookeeper};

/// One more server, which has ZooKeeper and finds Redis at `redis`.
async fn try_server(world: &World, zookeeper: &str, redis: SocketAddr) -> anyhow::Result<Server> {
    let (redis, zookeeper) = (world.redis.url_via(redis), zookeeper.to_owned());
    Server::start_with(BINARY, &redis, world.postgres.url(), TOKEN, move |serve| {
        serve.arg("--lab").env("ZOOKEEPER_URL", &zookeeper);
    })
    .await
}

async fn server(world: &World, zookeeper: &ZooKeeper, redis: SocketAddr) -> (Server, Client) {
    let server = try_server(world, zookeeper.url(), redis).await.unwrap();
    let client = Client::new(server.url());
    (server, client)
}

fn terms(stock: i64) -> Value {
    json!({
        "id": "sale", "name": "Test", "stock": stock,
        "strategy": "zookeeper-lock", "guard": false, "batch": false,
    })
}

async fn create_sale(server: &Client, stock: i64) {
    let created = server.post("/api/sales", terms(stock)).await;
    assert_eq!(created.status, 201, "{created:?}");
}

async fn session(zookeeper: &ZooKeeper) -> zookeeper_client::Client {
    let session = zookeeper_client::Client::connect(zookeeper.url()).await;
    session.unwrap()
}

/// Waits until so many hold or await the sale's lock, and returns their nodes.
async fn until_nodes(session: &zookeeper_client::Client, count: usize) -> Vec<String> {
    eventually("the lock has so many nodes", async || {
        let nodes = match session.list_children("/seckill/sale").await {
            Err(zookeeper_client::Error::NoNode) => Vec::new(),
            nodes => nodes.unwrap(),
        };
        (nodes.len() == count).then_some(nodes)
    })
    .await
}

/// Whether the form for a new sale offers the strategy.
async fn is_offered(server: &Client) -> bool {
    let form = server.get("/admin/new").await.body.to_string();
    assert!(form.contains("redis-lock"), "{form}");
    form.contains("zookeeper-lock")
}

/// A way to `redis` that keeps back each decrement, and reports its words instead.
async fn decrement_catcher(redis: SocketAddr) -> (SocketAddr, mpsc::Receiver<Vec<String>>) {
    let script = redis::Script::new(include_str!("../../lua/gate/decrement.lua"));
    let hash = script.get_hash().to_owned();
    let (caught, decrements) = mpsc::channel(1);
    let relay = async move |client: TcpStream| -> anyhow::Result<()> {
        let (mut from_client, mut to_client) = client.into_split();
        let (mut from_redis, mut to_redis) = TcpStream::connect(redis).await?.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_redis, &mut to_client).await });
        let mut buffer = vec![0; 65536];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            let text = String::from_utf8_lossy(&buffer[..length]);
            let Some(at) = text.find(&hash) else {
                to_redis.write_all(&buffer[..length]).await?;
                continue;
            };
            let start = text[..at].rfind('*').unwrap();
            let command = redis::parse_redis_value(text[start..].as_bytes())?;
            caught.send(redis::from_redis_value(command)?).await?;
        }
        Ok(())
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let relay = relay.clone();
            tokio::spawn(async move { relay(client).await });
        }
    });
    (address, decrements)
}

#[tokio::test]
async fn without_zookeeper_the_strategy_is_out_of_sight_and_refused_by_name() {
    let world = World::start().await;
    assert!(!is_offered(&world.a).await);
    let refusal = world.a.post("/api/sales", terms(1)).await;
    assert_eq!(refusal.said(), (403, "forbidden"));
    assert!(refusal.body.to_string().contains("--zookeeper"));

    let port = Port::reserve().unwrap();
    for address in [&port.address().to_string(), "127.0.0.1:port"] {
        let server = try_server(&world, address, world.redis.address()).await;
        let error = server.unwrap_err().to_string();
        let cause = format!("cannot connect to ZooKeeper at {address}");
        assert!(error.contains(&cause), "{error}");
    }
}

#[tokio::test]
async fn nobody_buys_while_another_has_the_lock_and_a_crowd_gets_exactly_the_stock() {
    let Some(zookeeper) = zookeeper::start().await else {
        return;
    };
    let world = World::start().await;
    let start = || server(&world, &zookeeper, world.redis.address());
    let servers = join_all([start(), start()]).await;
    let first = &servers[0].1;
    assert!(is_offered(first).await);
    create_sale(first, 20).await;
    assert_eq!(world.a.buy("sale", "ann", 1).await.said(), (503, "busy"));

    let rival = session(&zookeeper).await;
    let [folder, node] = [CreateMode::Persistent, CreateMode::EphemeralSequential]
        .map(|mode| mode.with_acls(Acls::anyone_all()));
    rival.mkdir("/seckill/sale", &folder).await.unwrap();
    let locked = rival.create("/seckill/sale/lock-", b"", &node).await;
    locked.unwrap();
    assert_eq!(first.buy("sale", "ann", 1).await.said(), (503, "busy"));
    // The node of the buyer who gave up must go.
    until_nodes(&rival, 1).await;
    drop(rival);

    let crowd = (0..60).map(async |number: usize| {
        let server = &servers[number % 2].1;
        server.insist("sale", &format!("buyer-{number}"), 1).await
    });
    join_all(crowd).await;
    assert_eq!(world.units_sold("sale").await, 20);
    assert_eq!(world.gate_stock("sale").await, Some(0));
}

#[tokio::test]
async fn the_write_of_a_holder_whose_session_has_ended_is_refused() {
    let Some(zookeeper) = zookeeper::start().await else {
        return;
    };
    let world = World::start().await;
    let (catcher, mut decrements) = decrement_catcher(world.redis.address()).await;
    let (sleeper, to_sleeper) = server(&world, &zookeeper, catcher).await;
    let (_other, other) = server(&world, &zookeeper, world.redis.address()).await;
    create_sale(&other, 9).await;
    assert_eq!(other.insist("sale", "ann", 1).await.status, 201);

    let decrement = tokio::select! {
        reply = to_sleeper.insist("sale", "sleeper", 1) => panic!("{reply:?}"),
        decrement = decrements.recv() => decrement.unwrap(),
    };
    sleeper.freeze();
    let decrement = Vec::from_iter(decrement.iter().map(String::as_str));
    let assert_refused = async || {
        let claim: Option<Vec<i64>> = world.redis.query(&decrement).await.unwrap();
        assert_eq!(claim, None);
    };
    until_nodes(&session(&zookeeper).await, 0).await;
    assert_refused().await;

    // ZooKeeper counts from 0 again, so no number of its own could tell the holders apart.
    zookeeper.reset().await.unwrap();
    assert_eq!(other.insist("sale", "bob", 1).await.status, 201);
    assert_refused().await;

    world.run_redis(&["FLUSHALL"]).await;
    other.change("sale", json!({"stock": 9})).await;
    assert_eq!(other.insist("sale", "cy", 1).await.status, 201);
    assert_refused().await;
}

#[tokio::test]
async fn a_holder_that_lost_the_lock_on_its_way_to_the_gate_sells_nothing() {
    let Some(zookeeper) = zookeeper::start().await else {
        return;
    };
    let world = World::start().await;
    let (_server, server) = server(&world, &zookeeper, world.redis_link.address()).await;
    let operator = session(&zookeeper).await;
    create_sale(&server, 9).await;
    assert_eq!(server.insist("sale", "ann", 1).await.status, 201);
    until_nodes(&operator, 0).await;

    world.redis_link.pause();
    let remove_its_node = async {
        let node = format!("/seckill/sale/{}", until_nodes(&operator, 1).await[0]);
        // On a slow machine the server may have given up and removed it by now.
        _ = operator.delete(&node, None).await;
        world.redis_link.resume();
    };
    let (reply, ()) = tokio::join!(server.buy("sale", "bob", 1), remove_its_node);
    assert_eq!(reply.said(), (503, "busy"));
    assert_eq!(world.gate_stock("sale").await, Some(8));
}

#[tokio::test]
async fn with_zookeeper_stopped_buyers_hear_busy_and_selling_resumes_by_itself() {
    let Some(zookeeper) = zookeeper::start().await else {
        return;
    };
    let world = World::start().await;
    let (_server, server) = server(&world, &zookeeper, world.redis.address()).await;
    create_sale(&server, 9).await;
    let by_script = world.sale(json!({"stock": 1})).await;
    assert_eq!(server.insist("sale", "ann", 1).await.status, 201);

    // The server gives up while its node is being made, and must still remove it afterwards.
    until_nodes(&session(&zookeeper).await, 0).await;
    zookeeper.freeze();
    assert_eq!(server.buy("sale", "cy", 1).await.said(), (503, "busy"));
    zookeeper.thaw();
    assert_eq!(server.insist("sale", "cy", 1).await.status, 201);

    zookeeper.kill();
    assert_eq!(server.buy("sale", "bob", 1).await.said(), (503, "busy"));
    // A winner who asks again, and another sale, need no ZooKeeper.
    assert_eq!(server.insist("sale", "ann", 1).await.status, 200);
    assert_eq!(server.insist(&by_script, "bob", 1).await.status, 201);

    zookeeper.restart().await.unwrap();
    assert_eq!(server.insist("sale", "bob", 1).await.status, 201);
    assert_eq!(world.settled("sale").await["verdict"], "exact");
}
