//! `race --fault`. These mostly wait, so each test runs its races side by side.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::command::{assert_has, race};

const SALE: &str = "--json --stock 200 --buyers 300 --connections 32 --patience 60";

fn assert_survived(run: &Value) {
    assert_has(
        run,
        json!({"verdict": "exact", "guard": true, "units_sold": 200, "confirmed": 200, "lost_orders": 0, "duplicates": 0}),
    );
    for event in run["faults"].as_array().unwrap() {
        assert!(
            (1..200).contains(&event["units_sold_before"].as_i64().unwrap()),
            "not in mid-sale: {event}"
        );
        assert!(event["last_order_ms"].is_number(), "{event}");
    }
}

#[tokio::test]
async fn every_fault_fires_in_mid_sale_leaves_its_mark_and_costs_no_order() {
    type Mark = fn(&Value) -> bool;
    let felt: [(&str, Mark); 8] = [
        ("kill-server", |run| run["answers"]["no_answer"].is_number()),
        ("freeze-server", |run| {
            run["max_ms"].as_f64() > Some(3_000.0)
        }),
        ("flush-redis", |run| run["rebuilds"].as_i64() > Some(0)),
        ("rollback-redis", |run| run["rebuilds"].as_i64() > Some(0)),
        ("restart-postgres", |run| {
            run["max_ms"].as_f64() > Some(400.0)
        }),
        ("failover-postgres", |run| {
            run["faults"][0]["recovery_ms"].is_number()
        }),
        ("slow-link", |run| run["max_ms"].as_f64() > Some(500.0)),
        ("drop-replies", |run| {
            run["answers"]["no_answer"].is_number()
        }),
    ];
    let races = felt
        .into_iter()
        .zip(["lua", "redis-lock"].into_iter().cycle())
        .map(async |((fault, felt), strategy)| {
            let run = &race(&format!("{SALE} --strategy {strategy} --fault {fault}"))
                .await
                .runs(0)[0];
            assert_survived(run);
            assert_eq!(run["faults"][0]["fault"], fault);
            assert!(felt(run), "{fault} left no mark: {}", run["answers"]);
        });
    join_all(races).await;
}

#[tokio::test]
async fn a_sale_stays_exact_through_a_failover_of_sentinel_and_of_a_cluster() {
    let races = ["--strategy lua", "--strategy redis-lock --redis cluster"].map(async |flags| {
        let run = &race(&format!("{SALE} {flags} --fault failover-redis"))
            .await
            .runs(0)[0];
        assert_survived(run);
        assert_eq!(run["faults"][0]["fault"], "failover-redis");
    });
    join_all(races).await;
}

#[tokio::test]
async fn at_a_distance_no_answer_is_quicker_than_a_round_trip_to_each_store() {
    let races = ["single", "sentinel", "cluster"].map(async |redis| {
        let sale =
            "--json --strategy lua --stock 5 --buyers 5 --repeats 0 --connections 1 --rounds 1";
        let ended = race(&format!("{sale} --redis {redis} --distance 100")).await;
        let run = &ended.runs(0)[0];
        assert!(run["p50_ms"].as_f64() >= Some(199.0), "{redis}: {run}");
    });
    join_all(races).await;
}

#[tokio::test]
async fn without_the_guard_a_rollback_makes_even_a_safe_strategy_oversell() {
    let runs = race(&format!(
        "{SALE} --strategy lua --fault rollback-redis --guard off"
    ))
    .await
    .runs(1);
    assert_has(
        &runs[0],
        json!({"verdict": "oversold", "guard": false, "rebuilds": 0}),
    );
}
