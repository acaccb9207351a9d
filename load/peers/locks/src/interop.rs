//! Two Rust processes and a Redisson process share one lock.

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

pub fn run(url: &str) -> Result<()> {
    println!("\n{url}");
    let start = |library| Peer::start(library, url);
    let mut peers = [start("seckill")?, start("seckill")?, start("redisson")?];
    count(&mut peers, url)?;
    let [_, rust, java] = &mut peers;
    wake(rust, java)?;
    wake(java, rust)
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
        println!("  {library:<9} made {made:>6}, and waited {longest:.1?} at most");
        let is_served = made >= INCREMENTS / 100 && longest < Duration::from_secs(2);
        ensure!(is_served, "{library} starved");
    }
    Ok(())
}

/// Without a message, we would look again after a second, and Redisson after the 30 s lease.
fn wake(holder: &mut Peer, waiter: &mut Peer) -> Result<()> {
    holder.order("acquire")?;
    holder.answer()?;
    waiter.order("acquire")?;
    std::thread::sleep(Duration::from_millis(300));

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
    ensure!(delay < Duration::from_millis(300), "not by message");
    Ok(())
}
