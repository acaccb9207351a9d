//! What Redis, Postgres and a shop server have in common: an address, a log, and ways to break.

use std::{
    fmt,
    fs::{self, File, TryLockError},
    net::SocketAddr,
    process::{Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::BoxFuture;
use nix::sys::signal::Signal;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Folder, Port, process::Process};

/// Long enough for Postgres to recover from a crash on a slow, busy disk.
const START_TIMEOUT: Duration = Duration::from_secs(90);
const LOG: &str = "log";

/// How one kind of service is run.
pub(super) struct Recipe {
    pub name: &'static str,
    pub url: String,
    pub command: Box<dyn Fn() -> Command + Send + Sync>,
    /// Succeeds once the service at this URL takes work.
    pub probe: fn(&Service) -> BoxFuture<'_, Result<()>>,
    /// Ends it at once, with nothing saved.
    pub crash: Signal,
    /// Ends it when we are done with it.
    pub stop: Signal,
}

/// A server process on a loopback port, which it keeps across restarts.
pub struct Service {
    // Declared first, so that it ends before its port and folder are given up.
    process: Mutex<Option<Process>>,
    recipe: Recipe,
    port: Port,
    folder: Folder,
}

impl Service {
    pub(super) async fn start(recipe: Recipe, port: Port, folder: Folder) -> Result<Self> {
        folder.private_file(LOG)?.set_len(0)?;
        let service = Self {
            process: Mutex::default(),
            recipe,
            port,
            folder,
        };
        service.restart().await?;
        Ok(service)
    }

    /// With the password, if the service has one.
    pub fn url(&self) -> &str {
        &self.recipe.url
    }

    /// The same URL with another address in it, such as a [`Proxy`](super::Proxy)'s.
    pub fn url_via(&self, address: SocketAddr) -> String {
        self.url()
            .replace(&self.address().to_string(), &address.to_string())
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// The process id, while it runs.
    pub fn pid(&self) -> Option<u32> {
        let mut process = self.process();
        let process = process.as_mut()?;
        process.exit_status().is_none().then(|| process.id())
    }

    /// Everything it has printed, across restarts.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.folder.path().join(LOG)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Crashes it, and returns once it is gone.
    pub fn kill(&self) {
        if let Some(process) = self.process().take() {
            process.stop_with(self.recipe.crash);
        }
    }

    /// Stops it from running. Its connections stay open and unanswered.
    pub fn freeze(&self) {
        self.process().as_mut().map(Process::freeze);
    }

    pub fn thaw(&self) {
        self.process().as_mut().map(Process::thaw);
    }

    /// Crashes it if it still runs, starts it on the same port and data, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.kill();
        let mut command = (self.recipe.command)();
        let log = self.lock_log().await?;
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let program = command.get_program().display().to_string();
        let process = Process::spawn(command, self.recipe.stop);
        *self.process() = Some(process.with_context(|| format!("cannot run {program}"))?);
        self.ready().await
    }

    /// The service's processes inherit the open log, and with it the lock, which ends with the last of
    /// them. So this waits for an earlier run that is still shutting down, as after a `kill -9` of ours.
    async fn lock_log(&self) -> Result<File> {
        let (log, name) = (self.folder.private_file(LOG)?, self.recipe.name);
        let folder = self.folder.path().display();
        let (started, mut has_told) = (Instant::now(), false);
        while let Err(TryLockError::WouldBlock) = log.try_lock() {
            ensure!(
                started.elapsed() < START_TIMEOUT,
                "an earlier {name} still runs in {folder}: stop it, and try again"
            );
            if !has_told && started.elapsed() > Duration::from_secs(1) {
                eprintln!("Waiting for an earlier {name} in {folder} to stop.");
                has_told = true;
            }
            sleep(Duration::from_millis(10)).await;
        }
        Ok(log)
    }

    async fn ready(&self) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        let mut pause = Duration::from_millis(5);
        loop {
            sleep(pause).await;
            pause = (pause + pause / 4).min(Duration::from_millis(100));
            if self.pid().is_none() {
                bail!(
                    "{} stopped as it started: {}",
                    self.recipe.name,
                    self.end_of_log()
                );
            }
            match timeout_at(deadline, (self.recipe.probe)(self)).await {
                Ok(Ok(())) => return Ok(()),
                _ if Instant::now() < deadline => {}
                _ => bail!(
                    "{} was not ready in {START_TIMEOUT:?}: {}",
                    self.recipe.name,
                    self.end_of_log()
                ),
            }
        }
    }

    fn end_of_log(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        lines[lines.len().saturating_sub(3)..].join(" / ")
    }

    pub(super) fn process(&self) -> MutexGuard<'_, Option<Process>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.recipe.name, self.address())
    }
}
