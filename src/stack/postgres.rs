//! A Postgres server, with `fsync` on, on throwaway or kept data.

use std::{
    fs::{self, DirBuilder},
    io::{Seek, Write},
    ops::Deref,
    os::unix::{
        fs::{DirBuilderExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::Signal,
    unistd::{User, geteuid},
};
use sqlx::{Connection, PgConnection};

use super::{Folder, Port, Programs, Service, programs::prepare_once, secret, service::Recipe};

#[derive(Debug)]
pub struct Postgres(Service);

impl Postgres {
    /// Starts on an empty database, which is removed on drop.
    pub async fn start() -> Result<Self> {
        Self::start_on(Folder::throwaway()?).await
    }

    /// Starts on the data kept in `folder`, which is created on first use. Under root, Postgres runs
    /// as `nobody`, who must be able to reach the folder.
    pub async fn start_in(folder: &Path) -> Result<Self> {
        Self::start_on(Folder::kept(folder)?).await
    }

    async fn start_on(folder: Folder) -> Result<Self> {
        let tools = Tools::find().await?;
        let password = tools.prepare(&folder).await?;
        let port = Port::reserve()?;
        let (data, number) = (folder.path().join("data"), port.to_string());
        let recipe = Recipe {
            name: "Postgres",
            url: format!(
                "postgres://seckill:{password}@{}/postgres?sslmode=disable",
                port.address()
            ),
            command: Box::new(move || {
                let mut command = tools.command(&tools.postgres);
                command
                    .arg("-D")
                    .arg(&data)
                    .args(["-h", "127.0.0.1", "-p", &number, "-k", ""]);
                command
            }),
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

/// Postgres's programs, and the user to run them as: they refuse to run as root.
struct Tools {
    postgres: PathBuf,
    initdb: PathBuf,
    user: Option<User>,
}

impl Tools {
    async fn find() -> Result<Self> {
        let programs = Programs::get().await?;
        let user = match geteuid().is_root() {
            true => Some(
                User::from_name("nobody")?
                    .context("Postgres will not run as root, and there is no user `nobody`")?,
            ),
            false => None,
        };
        Ok(Self {
            postgres: programs.path("postgres")?,
            initdb: programs.path("initdb")?,
            user,
        })
    }

    /// Makes sure that `folder` holds a database, and returns its password.
    async fn prepare(&self, folder: &Folder) -> Result<String> {
        if let Ok(password) = fs::read_to_string(folder.path().join("password")) {
            return Ok(password);
        }
        let data = folder.path().join("data");
        ensure!(
            !data.exists(),
            "{} has no password file beside it: move it away to start afresh",
            data.display()
        );
        let template = self.template().await?;
        let fresh = folder.path().join("unfinished");
        self.make_folder(&fresh)?;
        self.run(
            self.command("cp")
                .arg("-R")
                .arg(template.join("."))
                .arg(&fresh),
        )
        .await?;

        let password = secret();
        let mut script = tempfile::tempfile()?;
        writeln!(script, "ALTER ROLE seckill PASSWORD '{password}'")?;
        script.rewind()?;
        let mut single = self.command(&self.postgres);
        self.run(
            single
                .args(["--single", "-F", "-D"])
                .arg(&fresh)
                .arg("postgres")
                .stdin(script),
        )
        .await?;
        if folder.is_kept() {
            self.run(self.command(&self.initdb).arg("--sync-only").arg(&fresh))
                .await?;
        }

        fs::rename(fresh, data)?;
        let mut file = folder.private_file("password")?;
        file.write_all(password.as_bytes())?;
        if folder.is_kept() {
            file.sync_all()?;
        }
        Ok(password)
    }

    /// An empty database in the cache. Copying it is several times quicker than `initdb`.
    async fn template(&self) -> Result<PathBuf> {
        let version = self
            .run(self.command(&self.postgres).arg("--version"))
            .await?;
        let version: String = version
            .chars()
            .filter(|c| c.is_alphanumeric() || *c == '.')
            .collect();
        prepare_once(&format!("template-{version}"), async |folder| {
            self.make_folder(&folder)?;
            // On loopback, SCRAM would add nothing but time to each connection.
            let settings = [
                "--username=seckill",
                "--auth=trust",
                "--encoding=UTF8",
                "--locale=C",
            ];
            self.run(self.command(&self.initdb).args(settings).arg(&folder))
                .await?;
            Ok(fs::write(
                folder.join("pg_hba.conf"),
                "host all all 127.0.0.1/32 password\n",
            )?)
        })
        .await
    }

    fn make_folder(&self, path: &Path) -> Result<()> {
        let _ = fs::remove_dir_all(path);
        DirBuilder::new().mode(0o700).create(path)?;
        if let Some(user) = &self.user {
            chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        Ok(())
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir("/").env("LC_ALL", "C");
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    /// Runs a command to its end, and returns what it printed.
    async fn run(&self, command: &mut Command) -> Result<String> {
        let mut command = std::mem::replace(command, Command::new(""));
        let program = command.get_program().display().to_string();
        let user = if self.user.is_some() {
            " as `nobody`"
        } else {
            ""
        };
        let output = tokio::task::spawn_blocking(move || command.output()).await?;
        let output = output.with_context(|| format!("cannot run {program}{user}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.lines().next().unwrap_or("no message");
        ensure!(
            output.status.success(),
            "cannot set up Postgres{user}: {complaint}"
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
