//! A scheduled job that runs on one of several servers for each tick.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use redis::Script;
use uuid::Uuid;

use super::{Error, Locks, error::RETRY_PAUSE, lease, name};
use crate::connection::Connection;

static CLAIM_TICK: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("../../lua/lock/claim_tick.lua")));
static CLOCK: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("../../lua/lock/clock.lua")));

/// A job whose every tick goes to one server.
///
/// A lock would not do: a short job lets go of it before a server with a slow clock asks, and
/// runs again there. So Redis remembers the latest tick, in one small key that stays.
///
/// ```no_run
/// # async fn example(locks: seckill::lock::Locks) -> Result<(), seckill::lock::Error> {
/// let job = locks.job("send-reminders")?;
/// loop {
///     let tick = job.next_tick(std::time::Duration::from_secs(60)).await?;
///     println!("the minute that began at {tick:?} is ours");
/// }
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Job {
    redis: Connection,
    key: String,
}

impl Locks {
    /// The job called `name`. Jobs and locks do not share names.
    pub fn job(&self, name: &str) -> Result<Job, Error> {
        name::check(name)?;
        Ok(Job {
            redis: self.0.redis.clone(),
            key: format!("seckill_job:{name}"),
        })
    }
}

impl Job {
    /// Waits for a tick that this server wins, and returns its time. Ticks fall on multiples of
    /// `period` since 1970, by Redis's clock. It sits out an outage of Redis, and a tick that
    /// nobody claimed before the next one is skipped. So is one whose winner is cancelled as it wins.
    pub async fn next_tick(&self, period: Duration) -> Result<SystemTime, Error> {
        lease::check("period", period)?;
        let period = period.as_millis() as u64;
        let mut tick = self.next_multiple(period).await?;
        loop {
            let now = self.redis_millis().await?;
            if now < tick {
                // In steps, so that our clock cannot drift far from Redis's over a long period.
                tokio::time::sleep(Duration::from_millis((tick - now).min(60_000))).await;
                continue;
            }
            tick = now - now % period;
            let (time, claimant) = (UNIX_EPOCH + Duration::from_millis(tick), Uuid::new_v4());
            if persist(|| self.claim_as(claimant, time)).await? {
                return Ok(time);
            }
            tick += period;
        }
    }

    /// For a scheduler of your own: whether this server is the one to run `tick`. Pass the time
    /// for which the run was scheduled, not the time now. A tick before the latest is refused.
    pub async fn claim(&self, tick: SystemTime) -> Result<bool, Error> {
        self.claim_as(Uuid::new_v4(), tick).await
    }

    async fn claim_as(&self, claimant: Uuid, tick: SystemTime) -> Result<bool, Error> {
        let tick = tick.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut script = CLAIM_TICK.key(&self.key);
        script.arg(claimant.to_string()).arg(tick.as_millis());
        Ok(script.invoke_async(&mut self.redis.clone()).await?)
    }

    async fn next_multiple(&self, period: u64) -> Result<u64, Error> {
        Ok((self.redis_millis().await? / period + 1) * period)
    }

    async fn redis_millis(&self) -> Result<u64, Error> {
        let script = CLOCK.key(&self.key);
        let read = || async { Ok(script.invoke_async(&mut self.redis.clone()).await?) };
        let (seconds, micros): (u64, u64) = persist(read).await?;
        Ok(seconds * 1000 + micros / 1000)
    }
}

/// Repeats a step for as long as Redis is out of reach.
async fn persist<T, F: Future<Output = Result<T, Error>>>(
    step: impl Fn() -> F,
) -> Result<T, Error> {
    loop {
        match step().await {
            Err(error) if error.is_transient() => tokio::time::sleep(RETRY_PAUSE).await,
            outcome => return outcome,
        }
    }
}
