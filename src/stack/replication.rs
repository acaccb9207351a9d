//! Asking a Redis about its role, and waiting for a topology to settle.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

use super::Redis;

const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn is_primary(redis: &Redis) -> Result<bool> {
    Ok(replication(redis).await?.contains("role:master"))
}

pub(super) async fn is_synced_replica(redis: &Redis) -> Result<bool> {
    Ok(replication(redis).await?.contains("master_link_status:up"))
}

async fn replication(redis: &Redis) -> Result<String> {
    redis.query(&["INFO", "replication"]).await
}

/// An error counts as "not yet", since nodes are down or loading while a topology changes.
pub(super) async fn until<F>(what: &str, has_happened: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = Result<bool>>,
{
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        match has_happened().await {
            Ok(true) => return Ok(()),
            _ if Instant::now() < deadline => sleep(Duration::from_millis(50)).await,
            Ok(false) => bail!("waited {WAIT_TIMEOUT:?} in vain until {what}"),
            Err(error) => bail!("waited {WAIT_TIMEOUT:?} in vain until {what}: {error}"),
        }
    }
}
