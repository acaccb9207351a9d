//! `zookeeper-lock` joins a race only when a ZooKeeper is named.

#[path = "../support/zookeeper.rs"]
mod installed;
#[path = "../support/left_out.rs"]
mod left_out;

use serde_json::Value;

use crate::command::{command, finish, race};

#[tokio::test]
async fn asking_for_it_without_a_zookeeper_names_the_flag() {
    for flags in ["--strategy zookeeper-lock", "--expect zookeeper-lock=exact"] {
        let ended = race(flags).await;
        assert_eq!(ended.status, 2);
        assert!(ended.stderr.contains("--zookeeper"), "{ended:?}");
    }
}

#[tokio::test]
async fn it_joins_the_others_and_is_exact_with_the_guard_off() {
    let Some(zookeeper) = installed::start().await else {
        return;
    };
    let mut race = command("--json --rounds 1 --stock 10 --buyers 40");
    let ended = finish(race.env("ZOOKEEPER_URL", zookeeper.url())).await;
    let results: Value = serde_json::from_str(&ended.stdout).expect(&ended.stderr);
    let runs = results["runs"].as_array().unwrap();
    let run = runs.iter().find(|run| run["strategy"] == "zookeeper-lock");
    let run = run.expect(&ended.stdout);
    assert_eq!(run["guard"], false);
    assert_eq!(run["verdict"], "exact", "{run}");
}
