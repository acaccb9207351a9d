//! A Postgres primary and its synchronous replica, which can take its place.

use std::{
    fs::File,
    io::Write,
    net::SocketAddr,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use anyhow::{Context, Result, ensure};
use sqlx::{Executor, PgConnection, query_scalar};

use super::{Folder, Postgres, postgres_tools::Tools, replication::until};

/// A commit returns only once both servers have it, so a failover loses none.
#[derive(Debug)]
pub struct ReplicatedPostgres {
    servers: [Postgres; 2],
    /// Its index in `servers`.
    primary: AtomicUsize,
    url: String,
    password: String,
    tools: Tools,
}

impl ReplicatedPostgres {
    /// Returns once a failover is possible. The data is removed on drop.
    pub async fn start() -> Result<Self> {
        let tools = Tools::find().await?;
        let (first, second) = (Folder::throwaway()?, Folder::throwaway()?);
        let password = tools.prepare(&first).await?;
        let append = |name| File::options().append(true).open(first.path().join(name));
        let rule = "host replication all 127.0.0.1/32 password";
        writeln!(append("data/pg_hba.conf")?, "{rule}")?;
        // By default a replica looks for a restarted primary only every 5 s, and commits wait for it.
        let retry = "wal_retrieve_retry_interval = 100ms";
        writeln!(append("data/postgresql.conf")?, "{retry}")?;
        let primary = Postgres::serve(tools.clone(), &password, first).await?;

        let data = second.path().join("data");
        tools
            .copy_as_replica(primary.address(), &password, &data)
            .await?;
        let replica = Postgres::serve(tools.clone(), &password, second).await?;

        let mut pair = Self {
            servers: [primary, replica],
            primary: 0.into(),
            url: String::new(),
            password,
            tools,
        };
        pair.url = pair.url_via(pair.servers.each_ref().map(|server| server.address()));
        pair.make_synchronous().await?;
        Ok(pair)
    }

    /// It names both servers, and has the password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The same URL with other addresses in it, such as those of two [`Proxy`](super::Proxy)s.
    pub fn url_via(&self, [first, second]: [SocketAddr; 2]) -> String {
        let server = &self.servers[0];
        let hosts = format!("{first},{second}");
        server.url().replace(&server.address().to_string(), &hosts)
    }

    /// In the order of the URL, whichever is the primary.
    pub fn servers(&self) -> &[Postgres; 2] {
        &self.servers
    }

    pub fn primary(&self) -> &Postgres {
        &self.servers[self.primary.load(SeqCst)]
    }

    /// While it is killed or frozen, the primary's commits wait. After a failover this is the dead
    /// primary, which only [`mend`](Self::mend) may start again.
    pub fn replica(&self) -> &Postgres {
        &self.servers[1 - self.primary.load(SeqCst)]
    }

    /// Kills the primary, and returns once the replica has taken its place and takes commits.
    pub async fn fail_over(&self) -> Result<()> {
        let replica = self.replica().connect().await;
        let mut replica = replica.context("there is no replica to promote")?;
        self.primary().kill();
        // It has no replica of its own yet, so its commits must not wait for one.
        let alone = "ALTER SYSTEM RESET synchronous_standby_names";
        change_setting(&mut replica, alone).await?;
        let promote = query_scalar("SELECT pg_promote()");
        let is_promoted: bool = promote.fetch_one(&mut replica).await?;
        ensure!(is_promoted, "the replica was not promoted in a minute");
        self.primary.fetch_xor(1, SeqCst);
        Ok(())
    }

    /// Brings back a dead server as the replica, and returns once another failover is possible.
    pub async fn mend(&self) -> Result<()> {
        let (primary, replica) = (self.primary(), self.replica());
        if replica.pid().is_none() {
            // A dead primary may have writes that its successor never saw, so it starts from a new copy.
            let data = replica.folder().path().join("data");
            self.tools
                .copy_as_replica(primary.address(), &self.password, &data)
                .await?;
            replica.restart().await?;
        }
        self.make_synchronous().await
    }

    async fn make_synchronous(&self) -> Result<()> {
        let mut primary = self.primary().connect().await?;
        let wait_for_it = "ALTER SYSTEM SET synchronous_standby_names = '*'";
        change_setting(&mut primary, wait_for_it).await?;
        self.until_replica_has("0/0").await?;
        // Commits begin to wait only when the checkpointer has read the setting. This makes sure that
        // it has. Earlier commits did not wait, so the replica must then catch up with them.
        primary.execute("CHECKPOINT").await?;
        let position = query_scalar("SELECT pg_current_wal_flush_lsn()::text");
        let position: String = position.fetch_one(&mut primary).await?;
        self.until_replica_has(&position).await
    }

    /// Waits until the replica is synchronous, and has stored the primary's log up to `position`.
    async fn until_replica_has(&self, position: &str) -> Result<()> {
        until("the replica of Postgres is synchronous", || async {
            let has_it = query_scalar(
                "SELECT EXISTS (SELECT FROM pg_stat_replication
                                WHERE sync_state = 'sync' AND flush_lsn >= $1::pg_lsn)",
            );
            let mut primary = self.primary().connect().await?;
            Ok(has_it.bind(position).fetch_one(&mut primary).await?)
        })
        .await
    }
}

async fn change_setting(server: &mut PgConnection, statement: &'static str) -> Result<()> {
    server.execute(statement).await?;
    server.execute("SELECT pg_reload_conf()").await?;
    Ok(())
}
