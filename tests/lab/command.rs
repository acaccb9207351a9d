//! `seckill lesson`.

use serde_json::Value;
use tokio::process::Command;

use crate::{searches::SOLUTIONS, support::BINARY};

/// The exit status, standard output and standard error.
async fn lesson(arguments: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(BINARY);
    // It starts its own services, whatever the environment names.
    command.env("REDIS_URL", "none").env("DATABASE_URL", "none");
    let ended = command
        .arg("lesson")
        .args(arguments)
        .output()
        .await
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        ended.status.code().unwrap(),
        text(ended.stdout),
        text(ended.stderr),
    )
}

#[tokio::test]
async fn with_no_name_it_lists_the_lessons() {
    let listed: Value = serde_json::from_str(&lesson(&["--json"]).await.1).unwrap();
    let names = listed["lessons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap());
    assert!(
        names.eq(SOLUTIONS.iter().map(|(name, ..)| *name)),
        "{listed}"
    );
    assert!(lesson(&[]).await.1.contains(" 1  minus-eight"));
}

#[tokio::test]
async fn a_lesson_prints_its_breaking_schedule_in_columns_and_the_search_of_its_fix() {
    let (status, text, _) = lesson(&[" Minus_Eight "]).await;
    assert_eq!(status, 0);
    let column = |words| text.lines().find_map(|line| line.find(words)).unwrap();
    assert_eq!(column("Buyer A"), column("→ stock is now 1"));
    assert_eq!(column("Buyer B"), column("→ stock is now -8"));
    assert!(
        text.contains("Oversold: 18 units") && text.contains("No violation in"),
        "{text}"
    );
}

#[tokio::test]
async fn json_holds_both_searches() {
    let found: Value = serde_json::from_str(&lesson(&["2", "--json"]).await.1).unwrap();
    assert!(found["broken"]["violations"].as_u64() > Some(0));
    assert!(found["fixed"]["schedules_tried"].as_u64() > Some(10));
    assert_eq!(found["fixed"]["violations"], 0);
    assert_eq!(found["fixed"]["exhaustive"], true);
}

#[tokio::test]
async fn a_schedule_of_ones_own_is_played_on_both_variants() {
    let (status, text, _) = lesson(&["minus-eight", "--schedule", "B A B A"]).await;
    assert_eq!(status, 0);
    assert!(
        text.contains("Oversold: 18") && text.contains("Nothing is broken: 9 sold"),
        "{text}"
    );
}

#[tokio::test]
async fn an_unknown_lesson_or_move_is_named_with_the_choices() {
    for (arguments, words) in [
        (&["deadlock"][..], "must be one of minus-eight, lost-update"),
        (&["1", "--schedule", "a jump"], "`jump` is not a move"),
    ] {
        let (status, text, error) = lesson(arguments).await;
        assert_eq!((status, text.as_str()), (2, ""));
        assert!(error.contains(words), "{error}");
    }
}
