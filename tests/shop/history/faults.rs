//! What goes wrong in the middle of an episode.

use std::time::Duration;

use tokio::time::sleep;

use super::{World, clients::History};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    RollbackRedis,
    FlushRedis,
    KillServer,
    FreezeServer,
    DropRedisReplies,
    DropPostgresReplies,
    RestartPostgres,
    SlowLink,
    LockRow,
    ReadOnly,
    FailoverPostgres,
}

impl Fault {
    pub const ALL: [Self; 12] = [
        Self::None,
        Self::RollbackRedis,
        Self::FlushRedis,
        Self::KillServer,
        Self::FreezeServer,
        Self::DropRedisReplies,
        Self::DropPostgresReplies,
        Self::RestartPostgres,
        Self::SlowLink,
        Self::LockRow,
        Self::ReadOnly,
        Self::FailoverPostgres,
    ];

    pub async fn inflict(self, world: &World, history: &History) {
        if self == Self::RollbackRedis {
            world.run_redis(&["SAVE"]).await;
        }
        history.until_percent_done(40).await;
        match self {
            Self::None => {}
            Self::RollbackRedis => world.redis.restart().await.unwrap(),
            Self::FlushRedis => world.run_redis(&["FLUSHALL"]).await,
            Self::KillServer => world.servers[1].restart().await.unwrap(),
            Self::RestartPostgres => world.postgres.primary().restart().await.unwrap(),
            Self::FailoverPostgres => world.fail_over().await,
            Self::SlowLink => {
                let links = [&world.redis_link, &world.postgres_link];
                links
                    .iter()
                    .for_each(|link| link.delay(Duration::from_millis(100)));
                sleep(Duration::from_secs(2)).await;
                links.iter().for_each(|link| link.delay(Duration::ZERO));
            }
            Self::LockRow => {
                // One of the two that no restock mends. The time is past the shop's wait for a row.
                let _blocker = world.lock_row(history.sales.last().unwrap()).await;
                sleep(Duration::from_millis(2500)).await;
            }
            Self::ReadOnly => {
                world.begin_read_only().await;
                sleep(Duration::from_millis(1500)).await;
                world.end_read_only().await;
            }
            Self::FreezeServer => {
                world.servers[1].freeze();
                // Past the lock's lease.
                sleep(Duration::from_millis(3200)).await;
                world.servers[1].thaw();
            }
            Self::DropRedisReplies | Self::DropPostgresReplies => {
                let link = if self == Self::DropRedisReplies {
                    &world.redis_link
                } else {
                    &world.postgres_link
                };
                link.drop_replies();
                sleep(Duration::from_millis(200)).await;
                link.cut();
                link.resume();
            }
        }
    }
}

/// Makes the first Postgres the primary again, since that is where server A's link leads.
pub async fn fail_back(world: &World) {
    world.postgres.mend().await.unwrap();
    world.fail_over().await;
    world.postgres.mend().await.unwrap();
}
