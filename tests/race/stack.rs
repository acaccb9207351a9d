use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use seckill::internal::stack::{Folder, Port, Postgres, Redis, RedisSettings};
use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use crate::eventually;

const MOMENT: Duration = Duration::from_millis(200);

/// The given processes that still run, and their children.
pub fn running(pids: &[u32]) -> Vec<u32> {
    let listing = Command::new("ps")
        .args(["-A", "-o", "pid=,ppid=,stat="])
        .output()
        .unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    let rows = listing
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| !row[2].starts_with('Z'))
        .map(|row| (row[0].parse().unwrap(), row[1].parse().unwrap()))
        .filter_map(|(pid, parent)| (pids.contains(&pid) || pids.contains(&parent)).then_some(pid))
        .collect()
}

pub async fn sql(postgres: &Postgres, query: &'static str) -> String {
    let mut connection = postgres.connect().await.unwrap();
    sqlx::query_scalar(query)
        .fetch_optional(&mut connection)
        .await
        .unwrap()
        .unwrap_or_default()
}

#[tokio::test]
async fn redis_restarts_on_its_port_from_its_last_snapshot() {
    let redis = Redis::start().await.unwrap();
    redis.query::<()>(&["SET", "stock", "5"]).await.unwrap();
    redis.query::<()>(&["SAVE"]).await.unwrap();
    redis.query::<()>(&["SET", "stock", "0"]).await.unwrap();
    redis.kill();
    assert!(redis.connect().await.is_err());
    redis.restart().await.unwrap();
    assert_eq!(redis.query::<u32>(&["GET", "stock"]).await.unwrap(), 5);
}

#[tokio::test]
async fn both_services_ask_for_their_password() {
    let both = tokio::spawn(async { tokio::try_join!(Redis::start(), Postgres::start()) });
    let (redis, postgres) = both.await.unwrap().unwrap();
    let stranger = redis::Client::open(format!("redis://{}", redis.address())).unwrap();
    let refusal = redis::cmd("DBSIZE")
        .exec(&mut stranger.get_connection().unwrap())
        .unwrap_err();
    assert_eq!(refusal.code(), Some("NOAUTH"));
    let refusal = PgConnection::connect(&postgres.url().replace("seckill:", "seckill:x"))
        .await
        .unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("password authentication failed"),
        "{refusal}"
    );
}

#[tokio::test]
async fn postgres_keeps_its_commits_through_a_crash() {
    let postgres = Postgres::start().await.unwrap();
    assert_eq!(sql(&postgres, "SHOW fsync").await, "on");
    sql(&postgres, "CREATE TABLE notes AS SELECT 'kept' AS note").await;
    postgres.restart().await.unwrap();
    assert!(
        postgres.log().contains("automatic recovery"),
        "{}",
        postgres.log()
    );
    assert_eq!(sql(&postgres, "SELECT note FROM notes").await, "kept");
}

#[tokio::test]
async fn kept_data_is_there_next_time_and_has_one_user_at_a_time() {
    let parent = Folder::throwaway().unwrap();
    let folder = parent.path().join("my data");
    let postgres = Postgres::start_in(&folder).await.unwrap();
    sql(&postgres, "CREATE TABLE notes AS SELECT 'kept' AS note").await;
    let refusal = Postgres::start_in(&folder).await.unwrap_err().to_string();
    assert!(refusal.contains("in use by another seckill"), "{refusal}");
    drop(postgres);

    let postgres = Postgres::start_in(&folder).await.unwrap();
    assert_eq!(sql(&postgres, "SELECT note FROM notes").await, "kept");
}

#[tokio::test]
async fn a_frozen_postgres_answers_an_open_connection_only_after_the_thaw() {
    let postgres = Postgres::start().await.unwrap();
    let mut connection = postgres.connect().await.unwrap();
    postgres.freeze().unwrap();
    let mut ping = Box::pin(connection.ping());
    assert!(timeout(MOMENT, &mut ping).await.is_err());
    postgres.thaw();
    ping.await.unwrap();
}

#[tokio::test]
async fn dropping_a_frozen_service_ends_it_and_removes_its_data() {
    let redis = Redis::start().await.unwrap();
    let (pid, folder) = (redis.pid().unwrap(), redis.folder().path().to_owned());
    redis.freeze();
    assert!(timeout(MOMENT, redis.query::<()>(&["PING"])).await.is_err());
    drop(redis);
    assert!(running(&[pid]).is_empty());
    assert!(!folder.exists());
}

#[tokio::test]
async fn a_service_that_cannot_start_says_why() {
    let settings = RedisSettings {
        config: "no-such-setting 1".into(),
        ..Default::default()
    };
    let error = Redis::start_with(settings).await.unwrap_err().to_string();
    assert!(error.contains("no-such-setting"), "{error}");
}

#[test]
fn a_folder_that_only_begins_like_a_throwaway_one_is_never_removed() {
    let named_by_a_person = tempfile::Builder::new()
        .prefix("seckill-throwaway-notes")
        .tempdir()
        .unwrap();
    drop(Folder::throwaway().unwrap());
    assert!(named_by_a_person.path().exists());
}

#[test]
fn reserved_ports_are_all_different() {
    let ports: Vec<_> = (0..200).map(|_| Port::reserve().unwrap()).collect();
    let addresses: std::collections::HashSet<_> = ports.iter().map(Port::address).collect();
    assert_eq!(addresses.len(), ports.len());
}

/// Runs twice: as the test, and as the parent that the test kills.
#[tokio::test]
async fn frozen_services_die_with_a_killed_parent_and_the_next_run_removes_their_data() {
    if std::env::var_os("BE_THE_PARENT").is_some() {
        let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start()).unwrap();
        redis.freeze();
        postgres.freeze().unwrap();
        println!(
            "\nfrozen {} {} {}",
            redis.pid().unwrap(),
            postgres.pid().unwrap(),
            postgres.folder().path().display()
        );
        return tokio::time::sleep(Duration::from_secs(60)).await;
    }
    let mut parent = Command::new(std::env::current_exe().unwrap())
        .args(["frozen_services_die_with_a_killed_parent", "--nocapture"])
        .env("BE_THE_PARENT", "1")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let line = lines.find(|line| line.starts_with("frozen ")).unwrap();
    let words: Vec<_> = line.splitn(4, ' ').collect();
    let family = running(&[
        parent.id(),
        words[1].parse().unwrap(),
        words[2].parse().unwrap(),
    ]);
    assert!(family.len() > 5, "{family:?}");

    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually("the services end", async || running(&family).is_empty()).await;
    eventually("the data is removed", async || {
        drop(Folder::throwaway().unwrap());
        !Path::new(words[3]).exists()
    })
    .await;
}
