//! A Postgres server, with `fsync` on, on throwaway or kept data.

use std::{ops::Deref, path::Path};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use sqlx::{Connection, PgConnection};

use super::{Folder, Port, Service, postgres_tools::Tools, service::Recipe};

#[derive(Debug)]
pub struct Postgres(Service);

impl Postgres {
    /// Starts on an empty database, which is removed on drop.
    pub async fn start() -> Result<Self> {
        Self::start_on(Tools::find().await?, Folder::throwaway()?).await
    }

    /// Starts on the data kept in `folder`, which is created on first use. Under root, Postgres runs
    /// as `nobody`, who must be able to reach the folder.
    pub async fn start_in(folder: &Path) -> Result<Self> {
        let tools = Tools::find().await?;
        tools.check_reach(folder)?;
        Self::start_on(tools, Folder::kept(folder)?).await
    }

    async fn start_on(tools: Tools, folder: Folder) -> Result<Self> {
        let password = tools.prepare(&folder).await?;
        Self::serve(tools, &password, folder).await
    }

    /// Starts on the database that is already in `folder`.
    pub(super) async fn serve(tools: Tools, password: &str, folder: Folder) -> Result<Self> {
        let port = Port::reserve()?;
        let (data, address) = (folder.path().join("data"), port.address());
        let recipe = Recipe {
            name: "Postgres",
            url: format!("postgres://seckill:{password}@{address}/postgres?sslmode=disable"),
            command: Box::new(move || tools.server(&data, address.port())),
            probe: |service| {
                Box::pin(async { Ok(PgConnection::connect(service.url()).await?.close().await?) })
            },
            // As sudden as SIGKILL for the data, but it also ends the connections' processes and
            // frees the shared memory.
            crash: Signal::SIGQUIT,
            // A checkpoint on the way out spares the next start a recovery.
            stop: if folder.is_kept() {
                Signal::SIGINT
            } else {
                Signal::SIGQUIT
            },
        };
        Ok(Self(Service::start(recipe, port, folder).await?))
    }

    pub async fn connect(&self) -> Result<PgConnection> {
        Ok(PgConnection::connect(self.url()).await?)
    }

    /// Freezes the server and the process behind each connection. Needs `pgrep`.
    pub fn freeze(&self) -> Result<()> {
        if let Some(process) = self.process().as_mut() {
            process.freeze();
            process.freeze_children().context("cannot run pgrep")?;
        }
        Ok(())
    }
}

impl Deref for Postgres {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.0
    }
}
