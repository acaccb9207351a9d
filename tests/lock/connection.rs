//! Logging in, and getting a connection back.

use redis::{AsyncCommands, ErrorKind};
use seckill::{
    connection::Connection,
    internal::stack::{Port, Redis, RedisSettings},
};

use crate::rig::*;

async fn until_it_writes(connection: &mut Connection) {
    eventually("a write succeeds", async || {
        connection.set::<_, _, ()>("key", 1).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn an_absent_redis_is_named_in_one_line_without_the_password() {
    let port = Port::reserve().unwrap();
    for (scheme, path) in [("", ""), ("+cluster", ""), ("+sentinel", "/main")] {
        let place = format!("{}{path}", port.address());
        let error = refusal(&format!("redis{scheme}://:hunter2@{place}")).await;
        let expected = format!("cannot connect to Redis at redis{scheme}://{place}: ");
        assert!(error.starts_with(&expected), "{error}");
        assert!(error.contains("refused"), "{error}");
    }
}

#[tokio::test]
async fn a_wrong_or_missing_password_is_named() {
    let redis = redis().await;
    for scheme in ["redis", "redis+cluster"] {
        for login in [":hunter2@", "nobody:hunter2@", ""] {
            let url = format!("{scheme}://{login}{}", redis.address());
            let error = refusal(&url).await;
            assert!(error.contains("password"), "{error}");
            let cause = Connection::open(&url.parse().unwrap())
                .await
                .unwrap_err()
                .cause;
            assert_eq!(cause.kind(), ErrorKind::AuthenticationFailed, "{error}");
        }
    }
}

#[tokio::test]
async fn a_user_with_an_odd_password_and_no_channels_can_lock_in_its_own_database() {
    let redis = redis_with("user ann on >p@ss/w:rd% ~* resetchannels +@all".into()).await;
    let url = format!("redis://ann:p@ss/w:rd%25@{}/5", redis.address());
    let guard = door(&url, LONG).await.acquire().await.unwrap();
    let keyspace: String = redis.query(&["INFO", "keyspace"]).await.unwrap();
    assert!(keyspace.contains("db5:keys=1"), "{keyspace}");

    let waiter = waiter(&door(&url, LONG).await).await;
    eventually("the waiter has tried", async || {
        calls(&redis, "pttl").await >= 3
    })
    .await;
    guard.release().await.unwrap();
    soon(waiter).await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn sentinels_may_have_a_password_of_their_own_or_none() {
    let redis = redis().await;
    let (port, password) = (redis.address().port(), redis.password());
    let sentinel = Redis::start_with(RedisSettings {
        password: "hunter2".into(),
        config: format!(
            "sentinel monitor main 127.0.0.1 {port} 1\nsentinel auth-pass main {password}"
        ),
        sentinel: true,
    });
    let (sentinel, dead) = (sentinel.await.unwrap(), Port::reserve().unwrap());
    let at = sentinel.address();
    let url = format!("redis+sentinel://:{password}@{},{at}", dead.address());

    until_it_writes(&mut connect(&format!("{url}/main?sentinel_password=hunter2")).await).await;
    let error = refusal(&format!("redis+sentinel://:{password}@{at}/main")).await;
    assert!(error.contains(&format!("sentinel {at}")), "{error}");
    let error = refusal(&format!("redis+sentinel://:hunter2@{at}/mian")).await;
    assert!(error.contains("knows no master \"mian\""), "{error}");

    let no_password = ["ACL", "SETUSER", "default", "nopass"];
    sentinel.query::<()>(&no_password).await.unwrap();
    until_it_writes(&mut connect(&format!("{url}/main")).await).await;
}

#[tokio::test]
async fn it_reconnects_after_a_restart() {
    let redis = redis().await;
    let mut connection = connect(redis.url()).await;
    redis.kill();
    assert!(connection.set::<_, _, ()>("key", 1).await.is_err());
    redis.restart().await.unwrap();
    until_it_writes(&mut connection).await;
}

#[tokio::test]
async fn the_first_command_after_redis_closed_an_idle_socket_succeeds() {
    let redis = redis_with("timeout 1".into()).await;
    let lock = door(redis.url(), LONG).await;
    eventually("only the asker is connected", async || {
        let clients: String = redis.query(&["CLIENT", "LIST"]).await.unwrap();
        clients.lines().count() == 1
    })
    .await;
    // A single try, because a wait would hide a failure by trying again.
    assert!(lock.try_acquire().await.unwrap().is_some());
}

#[tokio::test]
async fn a_command_times_out_and_the_next_one_takes_a_new_socket() {
    let redis = redis().await;
    let mut connection = connect(redis.url()).await;
    let never = connection.blpop::<_, ()>("nothing", 0.0);
    assert!(soon(never).await.unwrap_err().is_timeout());
    until_it_writes(&mut connection).await;
}

/// A managed Redis moves its name to the new primary, and leaves old sockets on the replica.
#[tokio::test]
async fn it_dials_again_when_its_primary_became_a_replica() {
    let (redis, nobody) = (redis().await, Port::reserve().unwrap());
    let connection = connect(redis.url()).await;
    let socket_id = async || -> u64 {
        let id = redis::cmd("CLIENT").arg("ID").clone();
        id.query_async(&mut connection.clone()).await.unwrap()
    };
    let before = socket_id().await;
    let demote = ["REPLICAOF", "127.0.0.1", &nobody.to_string()];
    redis.query::<()>(&demote).await.unwrap();

    let refused = connection.clone().set::<_, _, ()>("key", 1).await;
    assert_eq!(refused.unwrap_err().code(), Some("READONLY"));
    assert_ne!(socket_id().await, before);
}
