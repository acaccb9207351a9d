//! A shop of two real servers on its own Redis and Postgres, and a client for its API.

// Each test binary uses a part of this.
#![allow(dead_code)]

pub mod browser;
pub mod certificate;
mod client;
mod left_out;
pub mod pgbouncer;
pub mod zookeeper;

use std::{
    process::Command,
    time::{Duration, Instant},
};

pub use client::{Client, Reply};
use seckill::internal::stack::{Postgres, Proxy, Redis, ReplicatedPostgres, Server};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool, postgres::PgConnectOptions};

pub const BINARY: &str = env!("CARGO_BIN_EXE_seckill");
pub const TOKEN: &str = "the-token-of-the-tests";
pub const SAFE: [&str; 4] = ["redis-lock", "lua", "db-optimistic", "db-row-lock"];

pub struct World<P = Postgres> {
    /// The operator's clients, one for each server.
    pub a: Client,
    pub b: Client,
    pub servers: [Server; 2],
    /// Server A reaches Redis and Postgres through these, so that a test can break its links alone.
    pub redis_link: Proxy,
    pub postgres_link: Proxy,
    pub redis: Redis,
    pub postgres: P,
    /// Its `application_name` is `test`.
    pub sql: PgPool,
}

impl World {
    pub async fn start() -> Self {
        let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
        let link = Proxy::start(postgres.address()).await.unwrap();
        let urls = [postgres.url_via(link.address()), postgres.url().into()];
        let sql = sql_options(&postgres);
        Self::on(redis, postgres, link, urls, sql).await
    }
}

impl World<ReplicatedPostgres> {
    /// On a Postgres with a synchronous replica. Server A's link is to the first primary.
    pub async fn start_replicated() -> Self {
        let (redis, pair) = tokio::try_join!(Redis::start(), ReplicatedPostgres::start()).unwrap();
        let link = Proxy::start(pair.primary().address()).await.unwrap();
        let via_link = pair.url_via([link.address(), pair.replica().address()]);
        let (urls, sql) = ([via_link, pair.url().into()], sql_options(pair.primary()));
        Self::on(redis, pair, link, urls, sql).await
    }

    pub async fn fail_over(&self) {
        self.postgres.fail_over().await.unwrap();
        self.sql
            .set_connect_options(sql_options(self.postgres.primary()));
    }
}

fn sql_options(postgres: &Postgres) -> PgConnectOptions {
    let options: PgConnectOptions = postgres.url().parse().unwrap();
    // A test that makes the database read-only must be able to end that.
    let writable = [("default_transaction_read_only", "off")];
    options.application_name("test").options(writable)
}

impl<P> World<P> {
    async fn on(
        redis: Redis,
        postgres: P,
        postgres_link: Proxy,
        [url_of_a, url_of_b]: [String; 2],
        sql: PgConnectOptions,
    ) -> Self {
        let redis_link = Proxy::start(redis.address()).await.unwrap();
        let redis_of_a = redis.url_via(redis_link.address());
        let (a, b) = tokio::try_join!(
            Server::start(BINARY, &redis_of_a, &url_of_a, TOKEN),
            Server::start(BINARY, redis.url(), &url_of_b, TOKEN),
        )
        .unwrap();
        Self {
            a: Client::new(a.url()),
            b: Client::new(b.url()),
            sql: PgPool::connect_lazy_with(sql),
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

    /// Units go back to the gate a moment after the answer that freed them.
    pub async fn until_gate_has(&self, sale: &str, units: i64) {
        let has_them = async || (self.gate_stock(sale).await == Some(units)).then_some(());
        eventually(&format!("the gate has {units} units"), has_them).await;
    }

    /// Makes a sale look as it does when nobody has bought for a while, and no sweeper watches it.
    pub async fn make_quiet(&self, sale: &str) {
        let quiet =
            "update sales set watched = false, active_at = now() - interval '1 min' where id = $1";
        sqlx::query(quiet)
            .bind(sale)
            .execute(&self.sql)
            .await
            .unwrap();
    }

    /// Ends the servers' sessions, and makes new ones read-only, as in the middle of a failover.
    pub async fn begin_read_only(&self) {
        self.run_sql("alter database postgres set default_transaction_read_only = on")
            .await;
        self.run_sql(
            "select pg_terminate_backend(pid) from pg_stat_activity
             where backend_type = 'client backend' and application_name <> 'test'",
        )
        .await;
    }

    /// Sessions that began meanwhile stay read-only.
    pub async fn end_read_only(&self) {
        self.run_sql("alter database postgres reset default_transaction_read_only")
            .await;
    }

    /// Makes commits wait for a synchronous replica of this name, or for none if it is empty.
    pub async fn wait_for_replica(&self, name: &str) {
        let setting = format!("alter system set synchronous_standby_names = '{name}'");
        sqlx::raw_sql(AssertSqlSafe(setting))
            .execute(&self.sql)
            .await
            .unwrap();
        self.run_sql("select pg_reload_conf()").await;
        // The setting takes effect when the checkpointer has read it.
        self.run_sql("checkpoint").await;
    }

    pub async fn count(&self, query: &'static str) -> i64 {
        sqlx::query_scalar(query)
            .fetch_one(&self.sql)
            .await
            .unwrap()
    }

    pub async fn run_sql(&self, statements: &'static str) {
        sqlx::raw_sql(statements).execute(&self.sql).await.unwrap();
    }

    pub async fn run_redis(&self, words: &[&str]) {
        self.redis.query::<()>(words).await.unwrap();
    }

    /// Locks every sale's row until the transaction ends.
    pub async fn block_writes(&self) -> sqlx::PgTransaction<'static> {
        self.begin_with("select from sales for update").await
    }

    /// A transaction that has run these statements, and keeps their locks until it ends.
    pub async fn begin_with(&self, statements: &'static str) -> sqlx::PgTransaction<'static> {
        let mut blocker = self.sql.begin().await.unwrap();
        sqlx::raw_sql(statements)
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

/// Whether a program that is not downloaded is there. If not, the test says that it was left out,
/// unless the variable `setting` is `required`.
pub fn is_installed(program: &str, setting: &str) -> bool {
    let is_there = Command::new(program).arg("--version").output().is_ok();
    if !is_there {
        left_out::leave_out(program, setting);
    }
    is_there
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
