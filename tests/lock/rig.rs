//! What the lock's tests share. Each `Locks` has its own connection and queue, as a process has.

use std::{collections::HashMap, time::Duration};

use futures_util::future::join_all;
use redis::AsyncCommands;
use seckill::{
    connection::Connection,
    internal::stack::{Proxy, Redis, RedisSettings},
    lock::{Error, Guard, Lease, Lock, Locks},
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};

/// Outlasts any test, so a lock that comes free was released and did not expire.
pub const LONG: Lease = Lease::Watchdog(Duration::from_secs(600));
/// How long a test waits for what must happen, on the busiest machine.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// Where releases of the lock `door` are published.
pub const CHANNEL: &str = "redisson_lock__channel:{door}";

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub async fn redis() -> Redis {
    Redis::start().await.unwrap()
}

pub async fn redis_with(config: String) -> Redis {
    let settings = RedisSettings {
        config,
        ..RedisSettings::default()
    };
    Redis::start_with(settings).await.unwrap()
}

pub async fn connect(url: &str) -> Connection {
    Connection::open(&url.parse().unwrap()).await.unwrap()
}

/// Why `url` cannot be opened: one line, without the password `hunter2`.
pub async fn refusal(url: &str) -> String {
    let opened = Connection::open(&url.parse().unwrap()).await;
    let error = opened.unwrap_err();
    assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    assert_eq!(error.to_string().lines().count(), 1, "{error}");
    error.to_string()
}

pub async fn process(url: &str) -> Locks {
    Locks::new(connect(url).await)
}

/// The lock `door`, as one more process sees it.
pub async fn door(url: &str, lease: Lease) -> Lock {
    process(url).await.lock("door", lease).unwrap()
}

/// A proxy in front of `redis`, and the URL that leads through it.
pub async fn proxied(redis: &Redis) -> (Proxy, String) {
    let proxy = Proxy::start(redis.address()).await.unwrap();
    let url = redis.url_via(proxy.address());
    (proxy, url)
}

/// A URL whose first socket leads through a proxy, and whose later ones go straight to `redis`.
/// So a command that the proxy holds back can be overtaken by those after a reconnection.
pub async fn first_socket_proxied(redis: &Redis) -> (Proxy, String) {
    let proxy = Proxy::start(redis.address()).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = redis.url_via(listener.local_addr().unwrap());
    let (mut next, direct) = (proxy.address(), redis.address());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let target = std::mem::replace(&mut next, direct);
            tokio::spawn(async move {
                let mut server = TcpStream::connect(target).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    (proxy, url)
}

pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(PATIENCE, work).await;
    outcome.expect("it never finished")
}

pub async fn eventually(what: &str, mut happened: impl AsyncFnMut() -> bool) {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while !happened().await {
        assert!(tokio::time::Instant::now() < deadline, "never: {what}");
        tokio::time::sleep(millis(10)).await;
    }
}

/// Starts waiting for `lock`, and returns once the waiter has joined the queue.
pub async fn waiter(lock: &Lock) -> JoinHandle<Guard> {
    let lock = lock.clone();
    let waiter = tokio::spawn(async move { lock.acquire().await.unwrap() });
    tokio::task::yield_now().await;
    waiter
}

/// A replica that has just synced may be fed only after its first acknowledgement, a second later.
pub async fn acquire_replicated(lock: &Lock) -> Guard {
    soon(async {
        loop {
            match lock.acquire().await {
                Err(Error::NotReplicated { .. }) => {}
                outcome => return outcome.unwrap(),
            }
        }
    })
    .await
}

/// The holder's id, read in a way that does not rule out a hand-over as `Guard::owner` does.
pub async fn owner_of(lock: &Lock) -> String {
    lock.inspect().await.unwrap().unwrap().owner
}

pub async fn is_held(redis: &Redis) -> bool {
    redis.query(&["EXISTS", "door"]).await.unwrap()
}

pub async fn until_free(redis: &Redis) {
    eventually("the lock is free", async || !is_held(redis).await).await;
}

pub async fn until_listeners(redis: &Redis, count: u32) {
    eventually("that many processes listen", async || {
        let words = ["PUBSUB", "NUMSUB", CHANNEL];
        let (_, listeners): (String, u32) = redis.query(&words).await.unwrap();
        listeners == count
    })
    .await;
}

/// How often Redis has run `command`, in scripts too.
pub async fn calls(redis: &Redis, command: &str) -> u64 {
    let stats: HashMap<String, String> = (redis.query::<String>(&["INFO", "commandstats"]).await)
        .unwrap()
        .lines()
        .filter_map(|line| line.split_once(":calls="))
        .map(|(name, rest)| (name.to_owned(), rest.split(',').take(1).collect()))
        .collect();
    let count = stats.get(&format!("cmdstat_{command}"));
    count.map_or(0, |count| count.parse().unwrap())
}

/// Has 3 processes of 4 tasks each do 25 read-yield-write increments, under the lock `name` if
/// there is one. Returns the count, which is 300 if none was lost.
pub async fn count_to_300(url: &str, name: Option<&str>) -> u32 {
    let counter = &format!("counter:{}", name.unwrap_or_default());
    let processes = (0..3).map(|_| async {
        let redis = connect(url).await;
        let lock = name.map(|name| Locks::new(redis.clone()).lock(name, LONG).unwrap());
        let task = async |mut redis: Connection| {
            for _ in 0..25 {
                let _guard = match &lock {
                    Some(lock) => Some(lock.acquire().await.unwrap()),
                    None => None,
                };
                let count: Option<u32> = redis.get(counter).await.unwrap();
                tokio::task::yield_now().await;
                let () = redis.set(counter, count.unwrap_or(0) + 1).await.unwrap();
            }
        };
        join_all((0..4).map(|_| task(redis.clone()))).await;
    });
    soon(join_all(processes)).await;
    connect(url).await.get(counter).await.unwrap()
}

/// Proves that `round` ends by a message: a waiter that only looks again needs a whole second.
/// On a busy machine any one round may be slow, so one quick round is enough.
pub async fn ends_by_message(mut round: impl AsyncFnMut()) {
    eventually("a waiter woke before it looked again", async || {
        let start = tokio::time::Instant::now();
        round().await;
        start.elapsed() < millis(900)
    })
    .await;
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
