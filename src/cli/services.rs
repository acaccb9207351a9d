//! The user's own Redis and Postgres, which only `serve` and `audit` ever touch, and ZooKeeper.

use anyhow::Context;

use crate::{
    connection::{Address, Connection},
    shop::check_redis,
};

/// Both are kept as text here, because clap would repeat a malformed one, password and all.
#[derive(clap::Args)]
pub struct Services {
    /// redis://, rediss://, redis+sentinel:// or redis+cluster://
    #[arg(long, env = "REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: Option<String>,
    /// postgres://USER:PASSWORD@HOST:PORT/DATABASE
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

impl Services {
    pub async fn redis(&self) -> anyhow::Result<Connection> {
        let url = self
            .redis_url
            .as_deref()
            .context("set REDIS_URL or pass --redis-url")?;
        let redis = Connection::open(&url.parse::<Address>()?).await?;
        check_redis(&redis).await?;
        Ok(redis)
    }

    pub fn database_url(&self) -> anyhow::Result<&str> {
        self.database_url
            .as_deref()
            .context("set DATABASE_URL or pass --database-url")
    }
}

#[derive(clap::Args)]
pub struct ZooKeeperAddress {
    /// Your own ZooKeeper, which adds the strategy zookeeper-lock
    #[arg(long, env = "ZOOKEEPER_URL", value_name = "HOST:PORT,...")]
    zookeeper: Option<String>,
}

impl ZooKeeperAddress {
    /// An empty variable names none.
    pub fn get(&self) -> Option<&str> {
        let address = self.zookeeper.as_deref().map(str::trim);
        address.filter(|address| !address.is_empty())
    }
}
