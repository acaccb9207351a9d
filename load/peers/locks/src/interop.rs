//! Two Rust processes and a Java process share one lock.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis::AsyncCommands;
use seckill::connection::Connection;

use crate::{
    peer::{Peer, order_all},
    worker::COUNTER,
};

const INCREMENTS: usize = 100_000;
const CONTENDERS: usize = 8;
const MIN_SHARE_PERCENT: usize = 15;

/// Each Java library, and our worker that shares its lock.
const PAIRS: [(&str, &str); 3] = [
    ("redisson", "seckill"),
    ("spring", "seckill for spring"),
    ("spring spin", "seckill for spring"),
];

/// Runs the pairs whose Java library is named in `only`, or all of them.
pub fn run(url: &str, only: &[&str]) -> Result<()> {
    for (java, rust) in PAIRS {
        if !only.is_empty() && !only.contains(&java) {
            continue;
        }
        println!("\n{java} on {url}");
        let start = |library| Peer::start(library, url);
        let mut peers = [start(rust)?, start(rust)?, start(java)?];
        count(&mut peers, url)?;
        // In this mode Spring neither sends messages nor hears them.
        if java != "spring spin" {
            let [_, rust, java] = &mut peers;
            wake(rust, java)?;
            wake(java, rust)?;
        }
    }
    Ok(())
}

fn count(peers: &mut [Peer], url: &str) -> Result<()> {
    let waits = order_all(peers, &format!("count {CONTENDERS} {INCREMENTS}"))?;
    let counter: usize = tokio::runtime::Runtime::new()?.block_on(async {
        let mut redis = Connection::open(&url.parse()?).await?;
        anyhow::Ok(redis.get_del(COUNTER).await?)
    })?;
    let made: usize = waits.iter().map(Vec::len).sum();
    println!("  {made} increments made, and the counter is at {counter}");
    ensure!((made, counter) == (INCREMENTS, INCREMENTS), "one was lost");

    for (Peer { library, .. }, waits) in peers.iter().zip(&waits) {
        let longest = waits.iter().max().copied().unwrap_or_default();
        let made = waits.len();
        println!("  {library:<18} made {made:>6}, and waited {longest:.1?} at most");
    }
    let fewest = waits.iter().map(Vec::len).min().unwrap_or(0);
    ensure!(fewest * 100 >= made * MIN_SHARE_PERCENT, "one starved");
    Ok(())
}

/// The release comes just after a look of ours, so only a message can explain a quick wake-up.
fn wake(holder: &mut Peer, waiter: &mut Peer) -> Result<()> {
    holder.order("acquire")?;
    holder.answer()?;
    waiter.order("acquire")?;
    std::thread::sleep(Duration::from_millis(420));

    let released = Instant::now();
    holder.order("release")?;
    waiter.answer()?;
    let delay = released.elapsed();
    holder.answer()?;
    waiter.order("release")?;
    waiter.answer()?;
    println!(
        "  {} woke {} in {delay:.1?}",
        holder.library, waiter.library
    );
    ensure!(delay < Duration::from_millis(150), "not by message");
    Ok(())
}
