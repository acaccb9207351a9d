//! A shop of two real servers on its own Redis and Postgres, and a client for its API.

// Each test binary uses a part of this.
#![allow(dead_code)]

pub mod browser;
pub mod certificate;
mod client;

use std::time::{Duration, Instant};

pub use client::{Client, Reply};
use seckill::internal::stack::{Postgres, Proxy, Redis, Shop};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_seckill");
pub const TOKEN: &str = "the-token-of-the-tests";
pub const SAFE: [&str; 4] = ["redis-lock", "lua", "db-optimistic", "db-row-lock"];

pub struct World {
    /// The operator's clients, one for each server.
    pub a: Client,
    pub b: Client,
    pub servers: [Shop; 2],
    /// Server A reaches Redis and Postgres through these, so that a test can break its links alone.
    pub redis_link: Proxy,
    pub postgres_link: Proxy,
    pub redis: Redis,
    pub postgres: Postgres,
    pub sql: sqlx::PgPool,
}

impl World {
    pub async fn start() -> Self {
        let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
        let redis_link = Proxy::start(redis.address()).await.unwrap();
        let postgres_link = Proxy::start(postgres.address()).await.unwrap();
        let via = (
            redis.url_via(redis_link.address()),
            postgres.url_via(postgres_link.address()),
        );
        let (a, b) = tokio::try_join!(
            Shop::start(BINARY, &via.0, &via.1, TOKEN),
            Shop::start(BINARY, redis.url(), postgres.url(), TOKEN),
        )
        .unwrap();
        Self {
            a: Client::new(a.url()),
            b: Client::new(b.url()),
            sql: sqlx::PgPool::connect_lazy(postgres.url()).unwrap(),
            servers: [a, b],
            redis_link,
            postgres_link,
            redis,
            postgres,
        }
    }

    /// Server A for even numbers, and B for odd ones.
    pub fn either(&self, number: usize) -> &Client {
        [&self.a, &self.b][number % 2]
    }

    /// Creates a sale on server A, and returns its id.
    pub async fn sale(&self, mut terms: Value) -> String {
        terms["name"] = json!("Test");
        let created = self.a.post("/api/sales", terms).await;
        assert_eq!(created.status, 201, "{created:?}");
        created.id().into()
    }

    /// Units in live orders, as Postgres itself counts them.
    pub async fn units_sold(&self, sale: &str) -> i64 {
        let sum = "select coalesce(sum(quantity), 0)::bigint from orders
                   where sale_id = $1 and status in ('reserved', 'paid')";
        sqlx::query_scalar(sum)
            .bind(sale)
            .fetch_one(&self.sql)
            .await
            .unwrap()
    }

    pub async fn gate_stock(&self, sale: &str) -> Option<i64> {
        self.redis.query(&["GET", &stock_key(sale)]).await.unwrap()
    }

    pub async fn run_sql(&self, statements: &'static str) {
        sqlx::raw_sql(statements).execute(&self.sql).await.unwrap();
    }

    pub async fn run_redis(&self, words: &[&str]) {
        self.redis.query::<()>(words).await.unwrap();
    }

    /// Locks every sale's row until the transaction ends.
    pub async fn block_writes(&self) -> sqlx::PgTransaction<'static> {
        let mut blocker = self.sql.begin().await.unwrap();
        sqlx::query("select from sales for update")
            .execute(&mut *blocker)
            .await
            .unwrap();
        blocker
    }

    /// Locks one sale's row until the transaction ends.
    pub async fn lock_row(&self, sale: &str) -> sqlx::PgTransaction<'static> {
        let mut blocker = self.sql.begin().await.unwrap();
        let lock = sqlx::query("select from sales where id = $1 for update").bind(sale);
        lock.execute(&mut *blocker).await.unwrap();
        blocker
    }

    pub async fn until_writes_wait(&self, count: i64) {
        let waiting = "select count(*) from pg_stat_activity
                       where wait_event_type = 'Lock' and query like '%record_orders%'";
        let check = async || {
            (sqlx::query_scalar(waiting).fetch_one(&self.sql).await.ok() == Some(count))
                .then_some(())
        };
        eventually("the writes wait for the sale's row", check).await;
    }

    /// Waits for the audit to say `exact`, and returns it.
    pub async fn settled(&self, sale: &str) -> Value {
        eventually("the books agree", async || {
            let audit = self.b.audit(sale).await;
            assert_ne!(audit["verdict"], "oversold", "{audit}");
            (audit["verdict"] == "exact").then_some(audit)
        })
        .await
    }
}

pub fn stock_key(sale: &str) -> String {
    format!("seckill:{{{sale}}}:stock")
}

/// Asks until `check` gives something. The limit only keeps a failing test from hanging.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
