//! Times each library on one lock, in alternating rounds, and prints its median round.

use std::time::Duration;

use anyhow::Result;

use crate::peer::{Peer, order_all};

/// rslock sleeps for a random time below its retry delay. 200 ms is its default.
const LIBRARIES: [&str; 8] = [
    "seckill",
    "seckill release()",
    "redisson",
    "spring",
    "rslock 2 ms",
    "rslock 10 ms",
    "rslock 50 ms",
    "rslock 200 ms",
];
const ROUNDS: usize = 5;
const JVM_WARM_UP_MS: u64 = 12_000;

/// Each process's waits in one round.
type Round = Vec<Vec<Duration>>;

pub fn run(url: &str) -> Result<()> {
    let mut teams = Vec::new();
    for library in LIBRARIES {
        let mut team = [Peer::start(library, url)?, Peer::start(library, url)?];
        let is_java = matches!(library, "redisson" | "spring");
        let warm_up = if is_java { JVM_WARM_UP_MS } else { 100 };
        order_all(&mut team, &format!("repeat 32 {warm_up}"))?;
        order_all(&mut team[..1], &format!("repeat 1 {}", warm_up / 4))?;
        teams.push(team);
    }
    println!("\n2 processes of 32 contenders");
    compare(&mut teams, 2, 32, 1000)?;
    println!("\n1 contender");
    compare(&mut teams, 1, 1, 400)
}

fn compare(teams: &mut [[Peer; 2]], processes: usize, contenders: u32, millis: u64) -> Result<()> {
    let order = format!("repeat {contenders} {millis}");
    let mut rounds: Vec<Vec<Round>> = vec![Vec::new(); teams.len()];
    for _ in 0..ROUNDS {
        for (team, rounds) in teams.iter_mut().zip(&mut rounds) {
            rounds.push(order_all(&mut team[..processes], &order)?);
        }
    }
    println!(
        "{:<18} {:>8} {:>13} {:>9} {:>9} {:>9}  shares",
        "", "uses/s", "(range)", "p50 wait", "p99 wait", "longest"
    );
    for (library, mut rounds) in LIBRARIES.into_iter().zip(rounds) {
        rounds.sort_by_key(uses);
        let rate = |round: usize| uses(&rounds[round]) as u64 * 1000 / millis;
        let median = &rounds[ROUNDS / 2];
        let mut waits = median.concat();
        waits.sort_unstable();
        let wait = |percent: usize| waits[(waits.len() - 1) * percent / 100];
        let share = |own: &Vec<_>| format!("{:.0}%", 100.0 * own.len() as f64 / waits.len() as f64);
        println!(
            "{library:<18} {:>8} {:>13} {:>9.1?} {:>9.1?} {:>9.1?}  {}",
            rate(ROUNDS / 2),
            format!("({}-{})", rate(0), rate(ROUNDS - 1)),
            wait(50),
            wait(99),
            wait(100),
            median.iter().map(share).collect::<Vec<_>>().join(" "),
        );
    }
    Ok(())
}

fn uses(round: &Round) -> usize {
    round.iter().map(Vec::len).sum()
}
