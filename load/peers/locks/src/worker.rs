//! The worker for the Rust libraries. `peer.rs` lists its orders; `Worker.java` is its twin.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use redis::AsyncCommands;
use seckill::{
    connection::Connection,
    lock::{Guard, Lease, Lock, Locks},
};

const LOCK: &str = "peers:lock";
pub const COUNTER: &str = "peers:counter";
const LEASE: Duration = Duration::from_secs(30);

#[derive(Clone)]
enum Library {
    /// Drops its guard, which allows a hand-over, or else awaits a release in Redis.
    Seckill {
        lock: Lock,
        drops: bool,
    },
    Rslock(rslock::LockManager),
}

enum Held {
    Dropped(#[allow(dead_code, reason = "held until dropped")] Guard),
    Released(Guard),
    Rslock(rslock::LockGuard),
}

#[derive(Clone, Copy)]
enum Work {
    RepeatUntil(Instant),
    CountTo(u64),
}

pub fn run(library: &str, url: &str) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let redis = runtime.block_on(Connection::open(&url.parse()?))?;
    let library = match library.split_once(' ') {
        Some(("rslock", delay)) => {
            let mut manager = rslock::LockManager::new(vec![url]);
            let delay = Duration::from_millis(delay.trim_end_matches(" ms").parse()?);
            manager.set_retry(u32::MAX, delay);
            Library::Rslock(manager)
        }
        variant => {
            let locks = match variant {
                Some((_, "for spring")) => Locks::for_spring_registry(redis.clone(), "spring"),
                _ => Locks::new(redis.clone()),
            };
            Library::Seckill {
                lock: locks.lock(LOCK, Lease::Watchdog(LEASE))?,
                drops: library != "seckill release()",
            }
        }
    };
    println!();

    let mut held = None;
    for order in std::io::stdin().lines() {
        let contend = |contenders: &str, work| -> Result<String> {
            let spawn = |_| runtime.spawn(contend(library.clone(), redis.clone(), work));
            let mut waits = Vec::new();
            for task in (0..contenders.parse::<u32>()?)
                .map(spawn)
                .collect::<Vec<_>>()
            {
                waits.extend(runtime.block_on(task)??.iter().map(u128::to_string));
            }
            Ok(waits.join(" "))
        };
        let mut answer = String::new();
        match order?.split(' ').collect::<Vec<_>>()[..] {
            ["acquire"] => held = Some(runtime.block_on(library.acquire())?),
            ["release"] if let Some(held) = held.take() => runtime.block_on(held.release())?,
            ["repeat", contenders, millis] => {
                let end = Instant::now() + Duration::from_millis(millis.parse()?);
                answer = contend(contenders, Work::RepeatUntil(end))?;
            }
            ["count", contenders, total] => {
                answer = contend(contenders, Work::CountTo(total.parse()?))?;
            }
            _ => bail!("unknown order"),
        }
        println!("{answer}");
    }
    Ok(())
}

async fn contend(library: Library, mut redis: Connection, work: Work) -> Result<Vec<u128>> {
    let mut waits = Vec::new();
    loop {
        let asked = Instant::now();
        if matches!(work, Work::RepeatUntil(end) if asked >= end) {
            return Ok(waits);
        }
        let held = library.acquire().await?;
        let wait = asked.elapsed();
        let count = redis.get::<_, Option<u64>>(COUNTER).await?.unwrap_or(0);
        match work {
            Work::CountTo(total) if count >= total => return held.release().await.map(|()| waits),
            Work::CountTo(_) => redis.set(COUNTER, count + 1).await?,
            Work::RepeatUntil(_) => {}
        }
        held.release().await?;
        waits.push(wait.as_micros());
    }
}

impl Library {
    async fn acquire(&self) -> Result<Held> {
        Ok(match self {
            Self::Seckill { lock, drops: true } => Held::Dropped(lock.acquire().await?),
            Self::Seckill { lock, .. } => Held::Released(lock.acquire().await?),
            Self::Rslock(manager) => Held::Rslock(manager.acquire(LOCK, LEASE).await?),
        })
    }
}

impl Held {
    async fn release(self) -> Result<()> {
        match self {
            Self::Dropped(_) => {}
            Self::Released(guard) => guard.release().await?,
            Self::Rslock(guard) => guard.release().await,
        }
        Ok(())
    }
}
