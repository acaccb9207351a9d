//! The names of the ways to take stock, and what is claimed for each.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize};

use super::{Invalid, invalid::deserialize_parsed};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, sqlx::Type, utoipa::ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[sqlx(type_name = "text", rename_all = "kebab-case")]
pub enum Strategy {
    NoLock,
    LostUpdate,
    ProcessMutex,
    RedisLock,
    ZookeeperLock,
    #[default]
    Lua,
    DbOptimistic,
    DbRowLock,
}

impl Strategy {
    pub const ALL: [Self; 8] = [
        Self::NoLock,
        Self::LostUpdate,
        Self::ProcessMutex,
        Self::RedisLock,
        Self::ZookeeperLock,
        Self::Lua,
        Self::DbOptimistic,
        Self::DbRowLock,
    ];

    /// Those to show and to choose from. Without ZooKeeper, its strategy stays out of sight.
    pub fn offered(has_zookeeper: bool) -> impl Iterator<Item = Self> {
        let all = Self::ALL.into_iter();
        all.filter(move |&strategy| has_zookeeper || strategy != Self::ZookeeperLock)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NoLock => "no-lock",
            Self::LostUpdate => "lost-update",
            Self::ProcessMutex => "process-mutex",
            Self::RedisLock => "redis-lock",
            Self::ZookeeperLock => "zookeeper-lock",
            Self::Lua => "lua",
            Self::DbOptimistic => "db-optimistic",
            Self::DbRowLock => "db-row-lock",
        }
    }

    /// How it takes stock, in a few words.
    pub fn summary(self) -> &'static str {
        match self {
            Self::NoLock => "read, check, decrement",
            Self::LostUpdate => "read, check, write the computed value",
            Self::ProcessMutex => "read, check, decrement under an in-process mutex",
            Self::RedisLock => "read, check, decrement under the Redis lock",
            Self::ZookeeperLock => "read, check, decrement under a ZooKeeper lock",
            Self::Lua => "one decrement-if-enough script",
            Self::DbOptimistic => "a version column in Postgres, retried",
            Self::DbRowLock => "the sale's row lock in Postgres",
        }
    }

    /// Whether it claims never to oversell. The others exist only in the lab.
    pub fn is_safe(self) -> bool {
        !matches!(self, Self::NoLock | Self::LostUpdate | Self::ProcessMutex)
    }

    /// A sale's `batch` when it is left out. Batching lines up one server's buyers, which would hide
    /// what these two are there to show.
    pub fn batches_by_default(self) -> bool {
        !matches!(self, Self::NoLock | Self::LostUpdate)
    }

    /// Whether it counts the stock in Redis.
    pub fn has_gate(self) -> bool {
        !matches!(self, Self::DbOptimistic | Self::DbRowLock)
    }
}

impl FromStr for Strategy {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = text.trim().to_lowercase().replace(['_', ' '], "-");
        let known = Self::ALL
            .into_iter()
            .find(|strategy| strategy.name() == name);
        known.ok_or_else(|| Invalid::NotOneOf(Self::offered(false).map(Self::name).collect()))
    }
}

impl<'de> Deserialize<'de> for Strategy {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        deserialize_parsed(input)
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
