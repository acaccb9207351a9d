//! Refuses, at the start, a Redis that answers but on which the shop would sell badly or not at all.

use redis::{RedisError, Value};

use crate::{connection::Connection, domain::SaleId, gate::Gate};

/// The first version whose scripts can declare flags, as ours do.
const OLDEST_REDIS: u32 = 7;

#[derive(Debug, thiserror::Error)]
pub enum UnsuitableRedis {
    #[error("Redis is version {0}, and seckill needs version {OLDEST_REDIS} or later, or Valkey")]
    TooOld(String),
    #[error("REDIS_URL names one node of a Redis Cluster. Begin it with redis+cluster:// instead")]
    ClusterNode,
    #[error("REDIS_URL names a sentinel. Begin it with redis+sentinel:// instead")]
    Sentinel,
    #[error("REDIS_URL names a replica, which takes no writes. Name its primary instead")]
    Replica,
    #[error(
        "Redis refuses seckill's scripts. They need version {OLDEST_REDIS} or later, and the right \
         to run on the keys seckill:*. It said: {0}"
    )]
    Scripts(RedisError),
}

pub async fn check_redis(redis: &Connection) -> Result<(), UnsuitableRedis> {
    // Every user may send HELLO. A proxy may not know it, and is then judged by the script alone.
    let hello = redis::cmd("HELLO").query_async(&mut redis.clone()).await;
    let hello: std::collections::HashMap<String, Value> = hello.unwrap_or_default();
    let fact = |name| redis::from_redis_value_ref::<String>(hello.get(name)?).ok();

    let version = fact("version").unwrap_or_default();
    let major = version
        .split('.')
        .next()
        .and_then(|major| major.parse::<u32>().ok());
    let is_cluster = redis.address().is_cluster();
    match (fact("mode").as_deref(), fact("role").as_deref()) {
        _ if major.is_some_and(|major| major < OLDEST_REDIS) => {
            Err(UnsuitableRedis::TooOld(version))
        }
        (Some("cluster"), _) if !is_cluster => Err(UnsuitableRedis::ClusterNode),
        (Some("sentinel"), _) => Err(UnsuitableRedis::Sentinel),
        (_, Some("replica")) if !is_cluster => Err(UnsuitableRedis::Replica),
        _ => {
            let gate = Gate::new(redis.clone(), &SaleId::random());
            gate.try_out().await.map_err(UnsuitableRedis::Scripts)
        }
    }
}
