//! A real PgBouncer in front of a Postgres.
//!
//! Without `pgbouncer` on the `PATH`, a test says that it was left out and passes, unless
//! `SECKILL_PGBOUNCER=required`.

use std::{
    fs,
    net::TcpStream,
    process::{Child, Command, Stdio},
};

use nix::unistd::geteuid;
use seckill::internal::stack::{Folder, Port, Postgres};

use super::{eventually, is_installed};

pub struct PgBouncer {
    pub url: String,
    process: Child,
    _place: (Port, Folder),
}

impl PgBouncer {
    /// With its default settings, but for the lines in `settings`.
    pub async fn start(postgres: &Postgres, settings: &str) -> Option<Self> {
        if !is_installed("pgbouncer", "SECKILL_PGBOUNCER") {
            return None;
        }
        let (port, folder) = (Port::reserve().unwrap(), Folder::throwaway().unwrap());
        let login = reqwest::Url::parse(postgres.url()).unwrap();
        let config = format!(
            "[databases]\n\
             postgres = host=127.0.0.1 port={} user=seckill password={}\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\n\
             listen_port = {port}\n\
             unix_socket_dir =\n\
             auth_type = any\n\
             {settings}\n",
            postgres.address().port(),
            login.password().unwrap(),
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::write(&file, config).unwrap();

        let mut command = Command::new("pgbouncer");
        // It refuses to run as root.
        command.args(geteuid().is_root().then_some("--user=nobody"));
        let started = Self {
            url: postgres.url_via(port.address()),
            process: command.arg(file).stderr(Stdio::null()).spawn().unwrap(),
            _place: (port, folder),
        };
        let address = started._place.0.address();
        eventually("PgBouncer listens", async || {
            TcpStream::connect(address).ok()
        })
        .await;
        Some(started)
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
