//! Races against seckill servers that someone else has started.

use seckill::{
    internal::domain::{Strategy, Verdict},
    internal::race::{Plan, Race, Rounds, Target},
    internal::stack::{Postgres, Redis, Server},
};
use serde_json::json;

use crate::command::{BINARY, TOKEN, assert_has, race};

async fn sales(postgres: &Postgres) -> Vec<String> {
    let mut connection = postgres.connect().await.unwrap();
    sqlx::query_scalar("SELECT id FROM sales ORDER BY id")
        .fetch_all(&mut connection)
        .await
        .unwrap()
}

#[tokio::test]
async fn a_shop_without_a_lab_is_raced_guarded_and_keeps_only_the_worst_rounds() {
    let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
    let server = Server::start_with(BINARY, redis.url(), postgres.url(), TOKEN, |_| {})
        .await
        .unwrap();
    let flags = format!(
        "--url {} --stock 10 --buyers 40 --quantity 1-3 --rounds 2 --json",
        server.url()
    );

    let runs = race(&flags).await.runs(0);
    assert_eq!(runs.len(), 4);
    runs.iter()
        .for_each(|run| assert_has(run, json!({"verdict": "exact", "guard": true})));
    let mut evidence: Vec<_> = runs
        .iter()
        .map(|run| run["sale"].as_str().unwrap())
        .collect();
    evidence.sort_unstable();
    assert_eq!(sales(&postgres).await, evidence);

    race(&format!("{flags} --strategy no-lock"))
        .await
        .assert_refused("--lab");
    race(&format!("{flags} --guard off"))
        .await
        .assert_refused("--lab");
}

#[tokio::test]
async fn as_a_library_it_reports_progress_reads_every_page_and_leaves_no_sale() {
    let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
    let server = Server::start(BINARY, redis.url(), postgres.url(), TOKEN)
        .await
        .unwrap();
    let target = Target::new([server.url()], Some(TOKEN)).unwrap();
    let plan = Plan {
        strategies: vec![Strategy::Lua],
        stock: 1_050,
        buyers: 1_100,
        rounds: Rounds::Exactly(1),
        ..Plan::default()
    };
    let mut race = Race::new(plan);
    let progress = race.progress();

    let results = tokio::spawn(async move { race.run(&target).await.map(|()| race.results()) });
    let run = &results.await.unwrap().unwrap().runs[0];
    assert_eq!(
        (run.verdict(), run.worst.judgement.orders_listed),
        (Verdict::Exact, Some(1_050))
    );
    assert_eq!(run.worst.timeline.last().unwrap().stock_left, 0);
    let progress = *progress.borrow();
    assert_eq!(
        (progress.answered, progress.clicks, progress.units_sold),
        (1_210, 1_210, 1_050)
    );
    assert!(sales(&postgres).await.is_empty());
}
