//! A lab on its own Redis and Postgres, with no web server.

use seckill::{
    connection::Connection,
    internal::lab::{Lab, Lesson, PlayMode, PlayResult, Side},
    internal::stack::{Postgres, Redis},
};

pub struct Bench {
    pub lab: Lab,
    pub redis: Redis,
    pub postgres: Postgres,
}

impl Bench {
    pub async fn start() -> Self {
        let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
        Self {
            lab: lab_on(redis.url(), &postgres).await,
            redis,
            postgres,
        }
    }

    pub async fn play(&self, name: &str, side: Side, moves: &str, mode: PlayMode) -> PlayResult {
        let play = self
            .lab
            .play(lesson(name), side, moves.parse().unwrap(), mode);
        play.await.unwrap()
    }

    pub async fn assert_nothing_is_left(&self) {
        assert_nothing_is_left(&self.redis, &self.postgres).await;
    }
}

pub async fn lab_on(redis_url: &str, postgres: &Postgres) -> Lab {
    let redis = Connection::open(&redis_url.parse().unwrap()).await.unwrap();
    Lab::new(redis, postgres.url())
}

pub fn lesson(name: &str) -> &'static Lesson {
    Lesson::named(name).unwrap()
}

pub async fn assert_nothing_is_left(redis: &Redis, postgres: &Postgres) {
    let keys: Vec<String> = redis.query(&["KEYS", "*"]).await.unwrap();
    assert_eq!(keys, [""; 0]);
    assert_eq!(rows_of_the_lab(postgres).await, 0);
}

pub async fn rows_of_the_lab(postgres: &Postgres) -> i64 {
    let rows = "select (select count(*) from seckill_lab.sales) + (select count(*) from seckill_lab.orders)";
    let mut sql = postgres.connect().await.unwrap();
    sqlx::query_scalar(rows).fetch_one(&mut sql).await.unwrap()
}
