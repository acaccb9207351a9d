use std::time::Duration;

use redis::{AsyncConnectionConfig, AsyncTypedCommands, RedisResult, aio::MultiplexedConnection};
use seckill::internal::stack::{Proxy, Redis};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{Instant, timeout},
};

use crate::eventually;

async fn connect(redis: &Redis, proxy: &Proxy) -> RedisResult<MultiplexedConnection> {
    let patient = AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    let client = redis::Client::open(redis.url_via(proxy.address()))?;
    client
        .get_multiplexed_async_connection_with_config(&patient)
        .await
}

async fn proxied() -> (Redis, Proxy, MultiplexedConnection) {
    let redis = Redis::start().await.unwrap();
    let proxy = Proxy::start(redis.address()).await.unwrap();
    let connection = connect(&redis, &proxy).await.unwrap();
    (redis, proxy, connection)
}

async fn counted(redis: &Redis) -> bool {
    redis.query(&["EXISTS", "count"]).await.unwrap()
}

#[tokio::test]
async fn a_dropped_reply_leaves_the_request_done_and_the_client_in_the_dark() {
    let (redis, proxy, mut connection) = proxied().await;
    proxy.drop_replies();
    let request = tokio::spawn(async move { connection.incr("count", 1).await });
    eventually("the request arrives", async || counted(&redis).await).await;
    tokio::time::sleep(Duration::from_millis(50)).await;
    proxy.resume();
    assert!(request.await.unwrap().is_err());
    assert_eq!(
        connect(&redis, &proxy)
            .await
            .unwrap()
            .incr("count", 1)
            .await,
        Ok(2)
    );
}

#[tokio::test]
async fn paused_traffic_arrives_after_the_resume() {
    let (redis, proxy, mut connection) = proxied().await;
    proxy.pause();
    let mut request = connection.incr("count", 1);
    assert!(
        timeout(Duration::from_millis(100), &mut request)
            .await
            .is_err()
    );
    assert!(!counted(&redis).await);
    proxy.resume();
    assert_eq!(request.await, Ok(1));
}

#[tokio::test]
async fn a_cut_ends_open_connections_and_a_refusal_new_ones_too() {
    let (redis, proxy, mut connection) = proxied().await;
    proxy.cut();
    assert!(connection.incr("count", 1).await.is_err());
    assert!(connect(&redis, &proxy).await.is_ok());
    proxy.refuse();
    assert!(connect(&redis, &proxy).await.is_err());
    proxy.resume();
    assert!(connect(&redis, &proxy).await.is_ok());
}

/// Only the lower bound is a promise: a busy machine may always be slower.
#[tokio::test]
async fn a_delay_applies_in_both_directions_and_outlasts_a_resume() {
    let (_redis, proxy, mut connection) = proxied().await;
    let one_way = Duration::from_millis(100);
    proxy.delay(one_way);
    proxy.resume();
    let sent = Instant::now();
    assert_eq!(connection.incr("count", 1).await, Ok(1));
    assert!(sent.elapsed() >= 2 * one_way);

    proxy.delay(Duration::from_secs(3600));
    proxy.delay(Duration::ZERO);
    assert_eq!(connection.incr("count", 1).await, Ok(2));
}

#[tokio::test]
async fn a_delayed_link_carries_much_at_once_in_order_and_then_its_end() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = Proxy::start(server.local_addr().unwrap()).await.unwrap();
    proxy.delay(Duration::from_millis(200));
    let mut client = TcpStream::connect(proxy.address()).await.unwrap();
    let sent = Vec::from_iter((0..4_000_000u32).flat_map(u32::to_le_bytes));

    let send = async {
        let (early, late) = sent.split_at(sent.len() / 4 * 3);
        client.write_all(early).await.unwrap();
        // Bytes that are not delayed must not overtake those that are still on their way.
        proxy.delay(Duration::ZERO);
        client.write_all(late).await.unwrap();
        client.shutdown().await.unwrap();
    };
    let mut received = Vec::new();
    let receive = async {
        let (mut stream, _) = server.accept().await.unwrap();
        stream.read_to_end(&mut received).await.unwrap();
    };
    // With one delay after another for each chunk, this would take minutes.
    let both = async { tokio::join!(send, receive) };
    timeout(Duration::from_secs(60), both).await.unwrap();
    assert!(received == sent);
}
