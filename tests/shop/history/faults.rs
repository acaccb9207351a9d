//! What goes wrong in the middle of an episode.

use std::time::Duration;

use tokio::time::sleep;

use super::clients::History;
use crate::support::World;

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
}

impl Fault {
    pub const ALL: [Self; 8] = [
        Self::None,
        Self::RollbackRedis,
        Self::FlushRedis,
        Self::KillServer,
        Self::FreezeServer,
        Self::DropRedisReplies,
        Self::DropPostgresReplies,
        Self::RestartPostgres,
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
            Self::RestartPostgres => world.postgres.restart().await.unwrap(),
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
