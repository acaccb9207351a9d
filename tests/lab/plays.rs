//! Single plays: what they show, what they refuse, and what they leave alone.

use futures_util::future::join_all;
use seckill::{
    internal::domain::Problem,
    internal::lab::{Answer, LESSONS, Life, PlayMode, PlayResult, Schedule, Side},
};

use crate::{
    bench::{Bench, lesson},
    searches::SOLUTIONS,
};

fn meanings(outcome: &PlayResult) -> Vec<&str> {
    let exchanges = outcome
        .timeline
        .iter()
        .filter_map(|event| event.exchange.as_ref());
    exchanges
        .map(|exchange| exchange.meaning.as_str())
        .collect()
}

#[tokio::test]
async fn the_timeline_shows_the_commands_that_redis_got_and_its_replies() {
    let bench = Bench::start().await;
    let outcome = bench
        .play("minus-eight", Side::Broken, "a b a b", PlayMode::Exact)
        .await;
    let exchanges = outcome
        .timeline
        .iter()
        .map(|event| event.exchange.as_ref().unwrap());
    assert_eq!(
        Vec::from_iter(exchanges.map(|it| format!("{} -> {}", it.command, it.reply))),
        [
            "read.lua -> 1 10 0",
            "read.lua -> 1 10 0",
            "decrement.lua 1 9 -> 1 9 1",
            "decrement.lua 1 9 -> 1 9 -8"
        ]
    );
    assert_eq!(outcome.scene.redis.gate_stock, Some(-8));
}

#[tokio::test]
async fn the_same_schedule_gives_the_same_timeline_100_times_of_100() {
    let bench = Bench::start().await;
    // The replays have what could differ: a lease's remainder, an epoch, a script that Redis forgot.
    for (name, moves, _) in [SOLUTIONS[1], SOLUTIONS[6], SOLUTIONS[9]] {
        let play = || bench.play(name, Side::Fixed, moves, PlayMode::Adapted);
        let first = play().await;
        for _ in 0..10 {
            bench.redis.query::<()>(&["SCRIPT", "FLUSH"]).await.unwrap();
            for again in join_all((0..10).map(|_| play())).await {
                assert_eq!(again, first);
            }
        }
    }
    bench.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_solution_replayed_on_the_fix_ends_with_the_stock_sold_once() {
    let bench = Bench::start().await;
    for &(name, moves, _) in SOLUTIONS {
        let outcome = bench
            .play(name, Side::Fixed, moves, PlayMode::Adapted)
            .await;
        assert!(
            outcome.violation.is_none() && outcome.scene.is_over(),
            "{outcome:#?}"
        );
        assert_eq!(outcome.scene.units_sold(), lesson(name).quantity, "{name}");
    }
}

#[tokio::test]
async fn a_watchdog_renews_only_while_its_buyer_runs() {
    let bench = Bench::start().await;
    let moves = "a tick freeze-a tick";
    let outcome = bench
        .play("frozen-holder", Side::Fixed, moves, PlayMode::Exact)
        .await;
    assert_eq!(
        meanings(&outcome),
        [
            "got the lock",
            "A’s watchdog renews the lease",
            "the lease ends, and the lock is free"
        ]
    );
    assert_eq!(outcome.scene.buyers[0].life, Life::Frozen);
}

#[tokio::test]
async fn a_buyer_waits_for_its_own_servers_mutex_only() {
    let bench = Bench::start().await;
    let outcome = bench
        .play("two-servers", Side::Broken, "a b c", PlayMode::Exact)
        .await;
    assert_eq!(
        meanings(&outcome),
        ["got the mutex", "mutex is taken", "got the mutex"]
    );
}

#[tokio::test]
async fn a_replica_that_has_caught_up_loses_nothing() {
    let bench = Bench::start().await;
    let moves = "a a sync promote b b";
    let outcome = bench
        .play("failover", Side::Broken, moves, PlayMode::Exact)
        .await;
    assert_eq!(outcome.scene.buyers[1].answer, Some(Answer::SoldOut));
}

#[tokio::test]
async fn an_impossible_move_is_refused_with_its_place_and_reason() {
    let bench = Bench::start().await;
    for (name, moves, reason) in [
        (
            "lost-update",
            "a c",
            "move 2 (`c`) is impossible, because this lesson has no buyer C",
        ),
        (
            "lost-update",
            "b a a a",
            "move 4 (`a`) is impossible, because A has finished",
        ),
        ("minus-eight", "tick", "allows no more faults of that kind"),
        ("minus-eight", "sync", "there is no replica"),
        ("minus-eight", "a b a b a", "already broken"),
        ("lost-unit", "crash-a a", "A has crashed"),
        (
            "lost-unit",
            "crash-a crash-b",
            "allows no more faults of that kind",
        ),
    ] {
        let play = bench.lab.play(
            lesson(name),
            Side::Broken,
            moves.parse().unwrap(),
            PlayMode::Exact,
        );
        let refusal = play.await.unwrap_err();
        assert!(
            matches!(&refusal, Problem::InvalidRequest(why) if why.to_string().contains(reason)),
            "{refusal}"
        );
    }
    bench.assert_nothing_is_left().await;
}

#[tokio::test]
async fn equal_scenes_have_equal_futures_on_random_walks() {
    let bench = Bench::start().await;
    let mut random = fastrand::Rng::with_seed(6);
    for (lesson, side) in LESSONS
        .iter()
        .flat_map(|lesson| Side::BOTH.map(|side| (lesson, side)))
    {
        let mut futures = std::collections::HashMap::new();
        let play = async |schedule| {
            bench
                .lab
                .play(lesson, side, schedule, PlayMode::Exact)
                .await
                .unwrap()
        };
        for _ in 0..5 {
            let mut now = play(Schedule::default()).await;
            while let Some(next) = random.choice(Vec::from_iter(now.possible_moves())) {
                let then = play(now.schedule().then(next)).await;
                let known = futures
                    .entry((now.scene, next))
                    .or_insert(then.scene.clone());
                assert_eq!(
                    *known,
                    then.scene,
                    "{} {side}: {}",
                    lesson.name,
                    then.schedule()
                );
                now = then;
            }
        }
    }
}

#[test]
fn every_lesson_has_all_its_words_and_shows_the_function_that_runs() {
    for lesson in LESSONS {
        let text = lesson.text();
        for words in [
            text.goal(),
            text.set_up(),
            text.hint(),
            text.explanation(),
            text.remedy(),
        ] {
            assert!(
                words.len() > 20 && words.matches('`').count() % 2 == 0,
                "{}",
                lesson.name
            );
        }
        for side in Side::BOTH {
            let own = lesson.sources(side)[0].text;
            assert!(own.starts_with(&format!("async fn {side}(")) && own.ends_with("\n}\n"));
            assert!(!lesson.listing(side).title.is_empty());
        }
    }
}
