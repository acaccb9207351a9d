//! `race --url` against shops that only create a sale and sell.

use seckill::internal::stack::{Folder, Port};
use serde_json::json;

use crate::{
    command::{Ended, assert_has, command, finish, race},
    stand_in::{self, Flaw},
};

async fn race_against(flaw: Flaw, flags: &str) -> Ended {
    let url = stand_in::start(flaw);
    race(&format!(
        "--url {url} --stock 20 --buyers 60 --rounds 2 {flags}"
    ))
    .await
}

#[tokio::test]
async fn a_sound_shop_passes_on_its_receipts_alone_and_the_table_says_so() {
    let ended = race_against(Flaw::None, "--quantity 1-3").await;
    assert_eq!(ended.status, 0, "{ended:?}");
    for words in [
        "this shop",
        "0 of 2",
        "exact",
        "only the clients' receipts",
        "Passed",
    ] {
        assert!(ended.stdout.contains(words), "{words}: {}", ended.stdout);
    }
}

#[tokio::test]
async fn a_shop_that_oversells_by_three_fails() {
    let runs = race_against(Flaw::OversellsByThree, "--json").await.runs(1);
    assert_eq!(runs.len(), 1);
    assert_has(
        &runs[0],
        json!({
            "verdict": "oversold", "oversold": 3, "units_sold": 23, "rounds": 2, "rounds_oversold": 2,
            "confirmed": 23, "refused": 37, "busy": 0, "unknown": 0, "phantom_orders": 3, "gate_stock": null,
        }),
    );
}

#[tokio::test]
async fn a_shop_that_never_sells_its_last_unit_fails() {
    let runs = race_against(Flaw::KeepsTheLastUnit, "--json").await.runs(1);
    assert_has(&runs[0], json!({"verdict": "undersold", "units_sold": 19}));
}

#[tokio::test]
async fn a_shop_that_answers_a_repeated_key_with_a_second_order_fails() {
    let runs = race_against(Flaw::IgnoresKeys, "--json --connections 1")
        .await
        .runs(1);
    assert_has(
        &runs[0],
        json!({"verdict": "oversold", "oversold": 0, "duplicates": 2}),
    );
}

#[tokio::test]
async fn a_shop_that_tells_a_returning_winner_sold_out_fails() {
    let runs = race_against(Flaw::ForgetsKeysOnceSoldOut, "--json --connections 1")
        .await
        .runs(1);
    assert_has(
        &runs[0],
        json!({"verdict": "lost-orders", "units_sold": 20}),
    );
}

#[tokio::test]
async fn a_shop_that_is_only_ever_busy_proves_nothing() {
    let runs = race_against(Flaw::AlwaysBusy, "--json --patience 1")
        .await
        .runs(2);
    assert_has(
        &runs[0],
        json!({"verdict": "inconclusive", "confirmed": 0, "refused": 0, "rounds": 1}),
    );
}

#[tokio::test]
async fn a_crowd_too_small_for_the_stock_proves_nothing_unless_that_was_expected() {
    let flags = format!(
        "--url {} --stock 9 --buyers 8 --rounds 1 --json",
        stand_in::start(Flaw::None)
    );
    assert_eq!(race(&flags).await.runs(2)[0]["verdict"], "inconclusive");
    race(&format!("{flags} --expect lua=exact")).await.runs(2);
    race(&format!("{flags} --expect lua=inconclusive"))
        .await
        .runs(0);
}

#[tokio::test]
async fn an_expectation_decides_the_exit_status() {
    race_against(Flaw::OversellsByThree, "--json --expect LUA=Oversold")
        .await
        .runs(0);
    let lucky = race_against(Flaw::None, "--strategy no-lock --expect no-lock=oversold").await;
    assert_eq!(lucky.status, 1);
    assert!(
        lucky.stdout.contains("not caught this time"),
        "{}",
        lucky.stdout
    );
}

#[tokio::test]
async fn at_a_fixed_rate_a_stall_counts_against_every_click_that_it_delays() {
    let url = stand_in::start(Flaw::Stalls);
    let flags = format!(
        "--url {url} --stock 20 --buyers 40 --repeats 0 --rounds 1 --connections 1 --rate 100 --json"
    );
    // Only the first click is slow to answer, but half were due within 200 ms of it.
    assert!(race(&flags).await.runs(0)[0]["p50_ms"].as_f64().unwrap() > 790.0);
}

#[tokio::test]
async fn a_shop_that_is_down_refuses_the_token_or_talks_nonsense_is_never_a_pass() {
    let unused = Port::reserve().unwrap();
    let sound = stand_in::start(Flaw::None);
    race(&format!("--url {sound} --url {}", unused.address()))
        .await
        .assert_refused("Connection refused");
    finish(command(&format!("--url {sound}")).env("SECKILL_TOKEN", "wrong"))
        .await
        .assert_refused("refused the token");
    let nonsense = race_against(Flaw::AnswersNonsense, "--json").await;
    nonsense.assert_refused("not an order");
    assert!(!nonsense.stderr.contains('\x1b'));
}

#[tokio::test]
async fn a_strategy_that_only_the_shop_knows_must_be_exact_too() {
    let ended = race_against(Flaw::OversellsByThree, "--json --strategy my-queue").await;
    assert_eq!(ended.runs(1)[0]["strategy"], "my-queue");
}

#[tokio::test]
async fn a_stranger_is_sent_the_batch_field_only_when_the_user_asks() {
    let runs = race_against(Flaw::None, "--json").await.runs(0);
    assert_has(&runs[0], json!({"verdict": "exact", "batches": null}));
    let asked = race_against(Flaw::None, "--batch off").await;
    asked.assert_refused("no field batch");
}

#[tokio::test]
async fn a_sale_that_the_shop_already_had_is_never_deleted() {
    let url = stand_in::start(Flaw::OffersAnOldSale);
    let flags = format!("--url {url} --strategy lua --stock 20 --buyers 60 --rounds 1 --json");
    // Once deleted, the sale would have no audit for the race to read.
    let runs = race(&flags).await.runs(0);
    assert_has(&runs[0], json!({"sale": "an-old-sale", "lowest_stock": 0}));
}

#[tokio::test]
async fn orders_a_second_are_shown_only_for_a_sale_that_lasted() {
    let stalled = race_against(Flaw::Stalls, "--connections 1 --repeats 0").await;
    assert!(stalled.stdout.contains("orders/s"), "{stalled:?}");
    // With no stock, no time at all passes until the last order.
    let url = stand_in::start(Flaw::None);
    let burst = race(&format!("--url {url} --stock 0 --buyers 5 --rounds 1")).await;
    let has = |words| burst.stdout.contains(words);
    assert!(has("round time") && !has("orders/s"), "{burst:?}");
}

async fn report_on(flaw: Flaw) -> String {
    let folder = Folder::throwaway().unwrap();
    let file = folder.path().join("report.html");
    race_against(
        flaw,
        &format!("--connections 1 --report {}", file.display()),
    )
    .await;
    std::fs::read_to_string(file).unwrap()
}

#[tokio::test]
async fn the_report_of_an_oversell_names_the_buyers_and_needs_no_other_file() {
    let report = report_on(Flaw::OversellsByThree).await;
    for words in [
        "Failed",
        "oversold by 3",
        "buyer-20",
        "buyer-22",
        "class=\"line line1\" d=\"M0 ",
        "sold_out",
        "seckill race --url",
    ] {
        assert!(report.contains(words), "{words}");
    }
    for absent in [
        "buyer-19",
        "buyer-23",
        "src=",
        "href=\"http",
        "NaN",
        crate::command::TOKEN,
    ] {
        assert!(!report.contains(absent), "{absent}");
    }
}

#[tokio::test]
async fn a_race_that_could_not_run_still_gets_a_report_where_the_shops_words_stay_text() {
    let report = report_on(Flaw::AnswersNonsense).await;
    assert!(report.contains("Nothing proved") && report.contains("alert(1)"));
    assert!(!report.contains("<script>"));
}
