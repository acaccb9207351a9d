//! The search breaks every broken variant, and no fixed one.

use std::collections::HashSet;

use futures_util::FutureExt;
use seckill::internal::lab::{LESSONS, Lesson, PlayMode, Schedule, Side};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy},
    net::{TcpListener, TcpStream},
};

use crate::bench::{Bench, lab_on, lesson};

/// Each lesson with the shortest schedule that breaks it, and how.
pub const SOLUTIONS: &[(&str, &str, &str)] = &[
    ("minus-eight", "a,b,a,b", "Oversold: 18 units"),
    ("lost-update", "a,b,a,b", "Oversold: 2 units"),
    ("two-servers", "a,a,c,c,a,c", "Oversold: 2 units"),
    ("immortal-lock", "a,crash-a,tick", "Locked for ever"),
    ("same-owner", "a,a,b,b,c,c,a,c", "Oversold: 2 units"),
    ("wrong-unlock", "a,a,a,tick,b,a", "Wrong unlock: A"),
    ("slow-holder", "a,a,tick,b,b,a,b", "Oversold: 2 units"),
    (
        "frozen-holder",
        "a,a,freeze-a,tick,b,b,a,b",
        "Oversold: 2 units",
    ),
    ("failover", "a,a,promote,b,b", "Oversold: 2 units"),
    ("lost-unit", "a,b,crash-a", "Lost unit: B"),
];

#[tokio::test]
async fn every_lesson_breaks_and_its_fix_survives_every_schedule() {
    let bench = Bench::start().await;
    assert_eq!(LESSONS.len(), SOLUTIONS.len());
    for &(name, moves, violation) in SOLUTIONS {
        let broken = bench.lab.search(lesson(name), Side::Broken).await.unwrap();
        let shortest = broken.shortest.as_ref().map(Schedule::to_string);
        assert_eq!(shortest.as_deref(), Some(moves), "{name}");
        assert!(broken.exhaustive && broken.violations > 0, "{name}");
        let outcome = bench.play(name, Side::Broken, moves, PlayMode::Exact).await;
        assert!(outcome.violation.unwrap().starts_with(violation), "{name}");

        let fixed = bench.lab.search(lesson(name), Side::Fixed).await.unwrap();
        assert!(fixed.exhaustive && fixed.states > 2, "{name}: {fixed:?}");
        assert_eq!((fixed.violations, &fixed.shortest), (0, &None), "{name}");
    }
    bench.assert_nothing_is_left().await;
}

#[tokio::test]
async fn merging_equal_scenes_hides_no_scene_from_the_search() {
    let bench = Bench::start().await;
    // Neither has a buyer that waits, so their schedules can be listed without merging.
    for lesson in ["minus-eight", "failover"].map(lesson) {
        let merged = bench.lab.search(lesson, Side::Broken).await.unwrap();
        assert_eq!(merged.states, scenes_of_all_schedules(&bench, lesson).await);
    }
}

async fn scenes_of_all_schedules(bench: &Bench, lesson: &'static Lesson) -> usize {
    let (mut scenes, mut schedules) = (HashSet::new(), vec![Schedule::default()]);
    while let Some(schedule) = schedules.pop() {
        let play = bench
            .lab
            .play(lesson, Side::Broken, schedule.clone(), PlayMode::Exact);
        let outcome = play.await.unwrap();
        schedules.extend(outcome.possible_moves().map(|next| schedule.then(next)));
        if outcome.violation.is_none() {
            scenes.insert(outcome.scene);
        }
    }
    scenes.len()
}

#[tokio::test]
async fn without_the_ownership_check_in_the_shops_script_the_frozen_holder_oversells_again() {
    let bench = Bench::start().await;
    let real = include_str!("../../lua/gate/decrement.lua");
    let unchecked = real.replace("if owner and", "if false and");
    assert_ne!(real, unchecked);
    let loaded: String = bench
        .redis
        .query(&["SCRIPT", "LOAD", &unchecked])
        .await
        .unwrap();

    // A relay that sends calls of the shop's script to the unchecked one.
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = bench.redis.url_via(relay.local_addr().unwrap());
    let mut redis = TcpStream::connect(bench.redis.address()).await.unwrap();
    tokio::spawn(async move {
        let (mut client, _) = relay.accept().await.unwrap();
        client
            .set_nodelay(true)
            .and(redis.set_nodelay(true))
            .unwrap();
        let ((mut commands, mut to_client), (mut replies, mut to_redis)) =
            (client.split(), redis.split());
        let swap = async {
            let (hash, mut buffer) = (redis::Script::new(real), vec![0; 1 << 16]);
            while let Ok(length @ 1..) = commands.read(&mut buffer).await {
                let sent = str::from_utf8(&buffer[..length]).unwrap();
                let swapped = sent.replace(hash.get_hash(), &loaded);
                to_redis.write_all(swapped.as_bytes()).await.unwrap();
            }
        };
        _ = tokio::join!(swap, copy(&mut replies, &mut to_client));
    });

    let lab = lab_on(&url, &bench.postgres).await;
    let fixed = lab
        .search(lesson("frozen-holder"), Side::Fixed)
        .await
        .unwrap();
    let shortest = fixed.shortest.as_ref().map(Schedule::to_string);
    assert_eq!(shortest.as_deref(), Some("a,a,freeze-a,tick,b,b,a,b"));
}

#[tokio::test]
async fn a_search_goes_on_when_its_caller_stops_waiting() {
    let bench = Bench::start().await;
    let search = || bench.lab.search(lesson("minus-eight"), Side::Broken);
    assert!(search().now_or_never().is_none());

    let result = crate::support::eventually("the search ends", async || search().now_or_never());
    assert!(result.await.unwrap().exhaustive);
}
