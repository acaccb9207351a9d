//! A Postgres with a synchronous replica.

use seckill::internal::stack::{Postgres, ReplicatedPostgres};

use crate::{eventually, stack::sql};

async fn a_commit_waits(postgres: &Postgres) -> bool {
    let waiting = "SELECT count(*)::text FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    sql(postgres, waiting).await == "1"
}

#[tokio::test]
async fn every_commit_survives_one_failover_after_another() {
    let pair = ReplicatedPostgres::start().await.unwrap();
    let [first, second] = pair.servers().each_ref().map(|server| server.address());
    assert!(pair.url().contains(&format!("@{first},{second}/")));
    sql(pair.primary(), "CREATE TABLE notes (note text)").await;

    for next in [second, first, second] {
        sql(pair.primary(), "INSERT INTO notes VALUES ('both')").await;
        pair.fail_over().await.unwrap();
        assert_eq!(pair.primary().address(), next);
        assert!(pair.fail_over().await.is_err(), "no replica is left");
        sql(pair.primary(), "INSERT INTO notes VALUES ('alone')").await;
        pair.mend().await.unwrap();
    }
    pair.fail_over().await.unwrap();
    let notes = sql(pair.primary(), "SELECT count(*)::text FROM notes").await;
    assert_eq!(notes, "6");
}

#[tokio::test]
async fn a_commit_waits_for_as_long_as_the_replica_is_away() {
    let pair = ReplicatedPostgres::start().await.unwrap();
    sql(pair.primary(), "CREATE TABLE notes ()").await;
    for is_mended in [false, true] {
        pair.replica().kill();
        let commit = sql(pair.primary(), "INSERT INTO notes DEFAULT VALUES");
        let bring_back = async {
            eventually("it waits", async || a_commit_waits(pair.primary()).await).await;
            match is_mended {
                true => pair.mend().await.unwrap(),
                false => pair.replica().restart().await.unwrap(),
            }
        };
        tokio::join!(commit, bring_back);
    }
    // This replica was copied from a primary that waits for one. Once promoted, it must not.
    pair.fail_over().await.unwrap();
    sql(pair.primary(), "INSERT INTO notes DEFAULT VALUES").await;
}
