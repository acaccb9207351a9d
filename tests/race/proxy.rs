use std::time::Duration;

use redis::{AsyncConnectionConfig, AsyncTypedCommands, RedisResult, aio::MultiplexedConnection};
use seckill::internal::stack::{Proxy, Redis};
use tokio::time::timeout;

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
async fn held_traffic_arrives_after_the_resume() {
    let (redis, proxy, mut connection) = proxied().await;
    proxy.hold();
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
