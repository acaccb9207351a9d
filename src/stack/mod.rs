//! Starts real Redis, Postgres and shop server processes on loopback, and breaks them on request.
//!
//! Dropping one stops the process and removes its throwaway data. The processes
//! also end when this one is killed. None is tied to a Tokio runtime, so tests may share one.

mod cluster;
mod delay;
#[cfg(feature = "download")]
mod download;
mod folder;
mod port;
mod postgres;
mod postgres_tools;
mod process;
mod programs;
mod proxy;
mod redis;
mod replicated_postgres;
mod replication;
mod sentinel;
mod server;
mod service;
mod zookeeper;

pub use self::{
    cluster::Cluster,
    folder::Folder,
    port::Port,
    postgres::Postgres,
    programs::Programs,
    proxy::Proxy,
    redis::{Redis, RedisSettings, Route},
    replicated_postgres::ReplicatedPostgres,
    sentinel::Sentinel,
    server::Server,
    service::Service,
    zookeeper::ZooKeeper,
};

/// A random password or token that is safe in a URL, a header and a configuration file.
pub fn secret() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
