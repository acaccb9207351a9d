//! Running Postgres's own programs, to make a database or to copy one.

use std::{
    fs::{self, DirBuilder},
    io::{Seek, Write},
    net::SocketAddr,
    os::unix::{
        fs::{DirBuilderExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use nix::unistd::{User, geteuid};

use super::{Folder, Programs, programs::prepare_once, secret};

/// Postgres's programs, and the user to run them as: they refuse to run as root.
#[derive(Clone, Debug)]
pub(super) struct Tools {
    postgres: PathBuf,
    initdb: PathBuf,
    user: Option<User>,
}

impl Tools {
    pub async fn find() -> Result<Self> {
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

    /// Refuses a path that leads through a folder which Postgres's user cannot enter. Opening that
    /// folder to others is for its owner to decide.
    pub fn check_reach(&self, path: &Path) -> Result<()> {
        if self.user.is_none() {
            return Ok(());
        }
        let path = std::path::absolute(path)?;
        let folders = path.ancestors().filter_map(|it| it.canonicalize().ok());
        for folder in Vec::from_iter(folders).iter().rev() {
            ensure!(
                self.command("test")
                    .arg("-x")
                    .arg(folder)
                    .status()?
                    .success(),
                "Postgres will not run as root, and the user `nobody` cannot enter {0}: choose \
                 another folder, run as another user, or let others pass with `chmod o+x {0}`",
                folder.display()
            );
        }
        Ok(())
    }

    /// Makes sure that `folder` contains a database, and returns its password.
    pub async fn prepare(&self, folder: &Folder) -> Result<String> {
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

    /// The command that serves the database in `data`.
    pub fn server(&self, data: &Path, port: u16) -> Command {
        let mut command = self.command(&self.postgres);
        command.arg("-D").arg(data);
        command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", ""]);
        command
    }

    /// Replaces `data` with a copy of the running `primary`, set up to follow it as a replica.
    pub async fn copy_as_replica(
        &self,
        primary: SocketAddr,
        password: &str,
        data: &Path,
    ) -> Result<()> {
        self.make_folder(data)?;
        let mut copy = self.command(self.base_backup()?);
        copy.arg(format!(
            "--dbname=postgres://seckill@{primary}/postgres?sslmode=disable"
        ));
        copy.args(["--checkpoint=fast", "--no-sync", "--no-manifest"]);
        copy.args(["--write-recovery-conf", "--pgdata"]).arg(data);
        self.run(copy.env("PGPASSWORD", password)).await.map(drop)
    }

    /// A user's folder may contain only a link to `postgres`, so we also look where that leads.
    fn base_backup(&self) -> Result<PathBuf> {
        let places = [&self.postgres, &fs::canonicalize(&self.postgres)?];
        let paths = places.map(|postgres| postgres.with_file_name("pg_basebackup"));
        paths.into_iter().find(|path| path.is_file()).context(
            "a replica of Postgres needs pg_basebackup: put it in the folder that SECKILL_PROGRAMS names",
        )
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
