//! `race` on the servers that it starts itself.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use seckill::internal::stack::Folder;
use serde_json::json;

use crate::{
    command::{assert_has, command, finish, race},
    eventually,
    stack::running,
};

const SAFE: &str = "--strategy redis-lock,lua,db-optimistic,db-row-lock";

#[tokio::test]
async fn without_a_lock_it_oversells_and_the_safe_strategies_are_exact_unaided() {
    let runs = race("--json --stock 20 --buyers 256 --rounds 5")
        .await
        .runs(0);
    assert_eq!(runs.len(), 7);
    assert_has(
        &runs[0],
        json!({"strategy": "no-lock", "verdict": "oversold", "batches": false}),
    );
    assert!(runs[0]["lowest_stock"].as_i64().unwrap() < 0);
    assert_eq!(runs[0]["phantom_orders"], runs[0]["oversold"]);
    assert_has(
        &runs[1],
        json!({"strategy": "lost-update", "verdict": "oversold"}),
    );
    assert!(runs[1]["lowest_stock"].as_i64().unwrap() >= 0);
    for safe in &runs[3..] {
        assert_has(
            safe,
            json!({
                "verdict": "exact", "batches": false, "rounds": 5, "rounds_oversold": 0, "guard": false, "guard_refusals": 0, "rebuilds": 0,
                "units_sold": 20, "orders_listed": 20, "lowest_stock": 0, "confirmed": 20, "refused": 236, "busy": 0, "unknown": 0,
            }),
        );
    }
}

#[tokio::test]
async fn of_two_buyers_of_nine_from_a_stock_of_ten_one_is_served() {
    for run in race(&format!(
        "--json {SAFE} --stock 10 --buyers 2 --quantity 9 --rounds 5"
    ))
    .await
    .runs(0)
    {
        assert_has(
            &run,
            json!({"verdict": "exact", "units_sold": 9, "confirmed": 1, "refused": 1, "batches": true}),
        );
    }
}

#[tokio::test]
async fn the_batch_flag_overrides_the_default_either_way() {
    let sale = "--json --stock 5 --buyers 20 --rounds 1 --servers 1";
    let mutex = "--strategy process-mutex,lua --expect process-mutex=exact --batch on";
    for (flags, batches) in [(mutex, true), ("--strategy lua --batch off", false)] {
        for run in race(&format!("{sale} {flags}")).await.runs(0) {
            assert_has(&run, json!({"batches": batches}));
        }
    }
}

#[tokio::test]
async fn a_mutex_is_caught_on_two_servers() {
    let flags = "--strategy process-mutex --stock 20 --buyers 100 --rounds 60 --json";
    let runs = race(&format!("{flags} --expect process-mutex=oversold"))
        .await
        .runs(0);
    assert!(runs[0]["lowest_stock"].as_i64().unwrap() < 0);
}

#[tokio::test]
async fn a_mutex_on_one_server_is_not_caught_so_the_race_proves_nothing() {
    let ended = race("--strategy process-mutex --servers 1 --buyers 200 --rounds 2").await;
    assert_eq!(ended.status, 2, "{ended:?}");
    assert!(ended.stdout.contains("no unsafe strategy was caught"));
    assert!(ended.stdout.contains("Batching was off"));
    assert!(
        ended.stdout.contains("not caught this time") && !ended.stdout.contains("exact"),
        "{}",
        ended.stdout
    );
}

#[tokio::test]
async fn an_interrupted_race_leaves_no_process_and_no_data() {
    let temp = Folder::throwaway().unwrap();
    let racing = command("--rounds 100000")
        .env("TMPDIR", temp.path())
        .spawn()
        .unwrap();
    let pid = racing.id().unwrap();
    // Itself, and a watcher beside each of Redis, Postgres and two shops.
    let folders = || std::fs::read_dir(temp.path()).unwrap().count();
    eventually("the servers start", async || {
        folders() == 4 && running(&[pid]).len() == 9
    })
    .await;
    let family = running(&running(&[pid]));

    kill(Pid::from_raw(pid as i32), Signal::SIGINT).unwrap();
    assert_eq!(
        racing.wait_with_output().await.unwrap().status.code(),
        Some(2)
    );
    eventually("the servers end", async || running(&family).is_empty()).await;
    assert_eq!(folders(), 0);
}

#[tokio::test]
async fn a_wrong_flag_gets_one_line_that_names_the_cause() {
    for (flags, cause) in [
        ("--strategy redlock", "must be one of no-lock"),
        ("--fault meteor", "must be one of kill-server"),
        ("--stock -1", "whole number from 0"),
        ("--stock 1,5", "whole number from 0"),
        ("--buyers 99999999999", "whole number from 1 to 10,000,000"),
        ("--connections 0", "whole number from 1"),
        ("--rounds -1", "whole number from 1"),
        ("--guard maybe", "must be on or off"),
        ("--batch 64", "must be on or off"),
        ("--distance far", "whole number from 0 to 1,000"),
        ("--stok 5", "; a similar argument exists: '--stock'"),
        ("--quantity 3-1", "smaller number first"),
        ("--expect lua", "must look like"),
        ("--expect lua=fine", "must be one of exact"),
        (
            "--expect lua=exact --expect lua=oversold",
            "two different verdicts",
        ),
        (
            "--strategy lua --expect no-lock=oversold",
            "add --strategy no-lock",
        ),
        (
            "--url shop.invalid --fault kill-server",
            "cannot be used with",
        ),
        ("--url ftp://shop.invalid", "must begin with http"),
        ("--redis single --fault failover-redis", "needs a replica"),
        ("--stock 1 --fault flush-redis", "too short for a fault"),
        (
            "--report /no/such/folder/report.html",
            "cannot write the report",
        ),
    ] {
        race(flags).await.assert_refused(cause);
    }
}

#[tokio::test]
async fn a_folder_without_the_programs_is_named() {
    let empty = Folder::throwaway().unwrap();
    finish(command("").env("SECKILL_PROGRAMS", empty.path()))
        .await
        .assert_refused("is missing: SECKILL_PROGRAMS");
}

#[cfg(feature = "download")]
#[tokio::test]
async fn a_failed_download_says_what_to_do() {
    let (cache, unused) = (
        Folder::throwaway().unwrap(),
        seckill::internal::stack::Port::reserve().unwrap(),
    );
    let mut offline = command("");
    offline
        .env_clear()
        .env("SECKILL_CACHE", cache.path())
        .env("HTTPS_PROXY", format!("http://{}", unused.address()));
    let ended = finish(&mut offline).await;
    assert_eq!(ended.status, 2);
    let last_line = ended.stderr.lines().last().unwrap();
    assert!(
        last_line.contains("cannot download") && last_line.contains("SECKILL_PROGRAMS"),
        "{last_line}"
    );
}
