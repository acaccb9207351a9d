//! A `seckill serve` process.

use std::{ops::Deref, path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Folder, Port, Service, service::Recipe};

#[derive(Debug)]
pub struct Server(Service);

impl Server {
    /// Runs `seckill serve --lab` from `binary`, with `token` as the operator's.
    pub async fn start(
        binary: impl Into<PathBuf>,
        redis_url: &str,
        database_url: &str,
        token: &str,
    ) -> Result<Self> {
        let lab = |serve: &mut Command| {
            serve.arg("--lab");
        };
        Self::start_with(binary, redis_url, database_url, token, lab).await
    }

    /// Runs `seckill serve` with no lab, and with the flags and variables that `adjust` adds.
    pub async fn start_with(
        binary: impl Into<PathBuf>,
        redis_url: &str,
        database_url: &str,
        token: &str,
        adjust: impl Fn(&mut Command) + Send + Sync + 'static,
    ) -> Result<Self> {
        let port = Port::reserve()?;
        Self::start_on(port, binary, redis_url, database_url, token, adjust).await
    }

    /// The same on a port that was reserved beforehand, so that servers can be told of each other.
    pub async fn start_on(
        port: Port,
        binary: impl Into<PathBuf>,
        redis_url: &str,
        database_url: &str,
        token: &str,
        adjust: impl Fn(&mut Command) + Send + Sync + 'static,
    ) -> Result<Self> {
        let binary = binary.into();
        let settings = [
            ("SECKILL_LISTEN", port.address().to_string()),
            ("REDIS_URL", redis_url.to_owned()),
            ("DATABASE_URL", database_url.to_owned()),
            ("SECKILL_TOKEN", token.to_owned()),
        ];
        let recipe = Recipe {
            name: "the server",
            url: format!("http://{}", port.address()),
            command: Box::new(move || {
                let mut serve = Command::new(&binary);
                serve.arg("serve").envs(settings.clone());
                // Like the other stores, the one in the environment is not ours to use.
                serve.env_remove("ZOOKEEPER_URL");
                adjust(&mut serve);
                serve
            }),
            probe: |service| Box::pin(probe(service)),
            crash: Signal::SIGKILL,
            stop: Signal::SIGKILL,
        };
        Ok(Self(
            Service::start(recipe, port, Folder::throwaway()?).await?,
        ))
    }
}

async fn probe(service: &Service) -> Result<()> {
    let mut stream = TcpStream::connect(service.address()).await?;
    stream
        .write_all(b"GET /readyz HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        .await?;
    let mut status = [0; 12];
    stream.read_exact(&mut status).await?;
    ensure!(&status == b"HTTP/1.1 200", "not ready");
    Ok(())
}

impl Deref for Server {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.0
    }
}
