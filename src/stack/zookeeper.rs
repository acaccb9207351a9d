//! A throwaway ZooKeeper server, run from a copy that is installed on this machine.

use std::{env, fs, io::Write, ops::Deref, path::Path, process::Command};

use anyhow::Result;
use nix::sys::signal::Signal;
use zookeeper_client::Client;

use super::{Folder, Port, Service, service::Recipe};

/// Where Debian's package `zookeeper` puts it.
const DEBIAN_JAR: &str = "/usr/share/java/zookeeper.jar";

/// Its URL is `HOST:PORT`. A restart finds its nodes and sessions as they were.
#[derive(Debug)]
pub struct ZooKeeper(Service);

impl ZooKeeper {
    /// `None` unless Debian's is installed, or `SECKILL_ZOOKEEPER_CLASSPATH` names another's jars.
    pub async fn start() -> Result<Option<Self>> {
        let debian = Path::new(DEBIAN_JAR).exists().then(|| DEBIAN_JAR.into());
        let Some(classpath) = env::var_os("SECKILL_ZOOKEEPER_CLASSPATH").or(debian) else {
            return Ok(None);
        };
        let (port, folder) = (Port::reserve()?, Folder::throwaway()?);
        // A short tick makes it notice sooner that a session has run out.
        writeln!(
            folder.private_file("zoo.cfg")?,
            "clientPortAddress=127.0.0.1\nclientPort={port}\nadmin.enableServer=false\n\
             dataDir=data\ntickTime=250\npreAllocSize=1024"
        )?;
        let path = folder.path().to_owned();
        let recipe = Recipe {
            name: "ZooKeeper",
            url: port.address().to_string(),
            command: Box::new(move || {
                let mut java = Command::new("java");
                java.current_dir(&path).arg("-cp").arg(&classpath);
                java.args(["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
                java.arg("org.apache.zookeeper.server.ZooKeeperServerMain");
                java.arg(path.join("zoo.cfg"));
                java
            }),
            probe: |service| {
                let connect = Client::connector().with_fail_eagerly();
                Box::pin(async { Ok(connect.connect(service.url()).await.map(drop)?) })
            },
            crash: Signal::SIGKILL,
            stop: Signal::SIGKILL,
        };
        Ok(Some(Self(Service::start(recipe, port, folder).await?)))
    }

    /// Crashes it, and starts it again with no data.
    pub async fn reset(&self) -> Result<()> {
        self.kill();
        fs::remove_dir_all(self.folder().path().join("data"))?;
        self.restart().await
    }
}

impl Deref for ZooKeeper {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.0
    }
}
