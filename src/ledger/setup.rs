//! What happens once, at the start: refuse a Postgres that would sell badly, and bring the tables
//! and functions up to date.

use std::{collections::HashSet, time::Duration};

use sqlx::{
    AssertSqlSafe, Connection, PgConnection, Row,
    migrate::{MigrateError, Migrator},
    query, query_as, query_scalar, raw_sql,
};
use tokio::time::timeout;

use super::{
    address::AddressError,
    connector::{Access, Connector, Session, Unreachable},
    statement::scratch_settings,
};

/// The first version with function bodies in standard SQL.
const OLDEST_POSTGRES: u32 = 14;
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

static MIGRATIONS: Migrator = sqlx::migrate!();
const FUNCTIONS: &str = concat!(
    include_str!("sql/next_epoch.sql"),
    include_str!("sql/sale_exists.sql"),
    include_str!("sql/lock_sale.sql"),
    include_str!("sql/record_orders.sql"),
    include_str!("sql/close_orders.sql"),
    include_str!("sql/expire_holds.sql"),
    include_str!("sql/raise_epoch.sql"),
    include_str!("sql/change_sale.sql"),
    include_str!("sql/delete_sale.sql"),
);

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error("cannot reach Postgres {0}. Start it, or correct DATABASE_URL")]
    Unreachable(Unreachable),
    #[error("Postgres let us log in, and then gave no answer")]
    Silent,
    #[error("Postgres is version {0}, and seckill needs version {OLDEST_POSTGRES} or later")]
    TooOld(u32),
    #[error(
        "the database's encoding is {0}, which cannot store every name. Use a database that was \
         created with ENCODING 'UTF8'; pg_dump can move the data there"
    )]
    Encoding(String),
    #[error(
        "DATABASE_URL leads to a pooler in transaction or statement mode, where a session's time \
         limits and prepared statements are lost. Use session mode (pool_mode = session in \
         PgBouncer), or connect to Postgres directly"
    )]
    TransactionPooling,
    #[error(
        "the database was upgraded by a newer seckill: it has migration {0}, which this older one \
         ({version}) does not know. Run the newer seckill",
        version = env!("CARGO_PKG_VERSION")
    )]
    NewerDatabase(i64),
    #[error("cannot set up the tables in Postgres: {0}")]
    Migration(MigrateError),
    #[error("cannot use the database in Postgres: {0}")]
    Sql(sqlx::Error),
}

// Written out, because `#[from]` would print each cause twice.
impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

/// Returns a session on a Postgres that suits the shop.
pub async fn check(connector: &Connector, access: Access) -> Result<Session, OpenError> {
    let connect = async || {
        let session = connector.connect_plainly(access).await;
        session.map_err(OpenError::Unreachable)
    };
    let (mut session, mut second) = (connect().await?, connect().await?);
    let checks = async {
        check_pooling([&mut session, &mut second]).await?;
        check_server(&mut session.connection).await
    };
    let checked = timeout(CHECK_TIMEOUT, checks).await;
    checked.map_err(|_| OpenError::Silent)??;
    Ok(session)
}

/// Two real sessions have two backends, and keep them.
async fn check_pooling(mut sessions: [&mut Session; 2]) -> Result<(), OpenError> {
    let mut backends = HashSet::from(sessions.each_ref().map(|session| session.backend));
    for _ in 0..2 {
        for session in &mut sessions {
            let rows = raw_sql("select pg_backend_pid()").fetch_all(&mut session.connection);
            if rows.await?[0].try_get::<i32, _>(0)? != session.backend {
                backends.clear();
            }
        }
    }
    match backends.len() {
        2 => Ok(()),
        _ => Err(OpenError::TransactionPooling),
    }
}

async fn check_server(connection: &mut PgConnection) -> Result<(), OpenError> {
    let facts = query_as(
        "select current_setting('server_version_num')::int, current_setting('server_encoding')",
    );
    let (version, encoding): (i32, String) = facts.fetch_one(connection).await?;
    match (version.unsigned_abs() / 10_000, encoding.as_str()) {
        (major @ ..OLDEST_POSTGRES, _) => Err(OpenError::TooOld(major)),
        // SQL_ASCII stores whatever bytes it is given.
        (_, "UTF8" | "SQL_ASCII") => Ok(()),
        _ => Err(OpenError::Encoding(encoding)),
    }
}

/// Refuses tables that this version does not understand.
pub async fn check_not_newer(connection: &mut PgConnection) -> Result<(), OpenError> {
    let newest = query_scalar("select max(version) from _sqlx_migrations");
    match newest.fetch_one(connection).await? {
        Some(version) if !MIGRATIONS.version_exists(version) => {
            Err(OpenError::NewerDatabase(version))
        }
        _ => Ok(()),
    }
}

/// All in one transaction, so that a running server never meets tables and functions that disagree.
pub async fn migrate(connection: &mut PgConnection, schema: Option<&str>) -> Result<(), OpenError> {
    let mut transaction = connection
        .begin_with("begin isolation level read committed")
        .await?;
    // Several servers may start at once. They wait for each other, but not for ever for a table.
    let mut prelude = "set local statement_timeout = 0; set local lock_timeout = 0;
                       select pg_advisory_xact_lock(hashtext('seckill'));
                       set local lock_timeout = '10s';"
        .to_owned();
    if let Some(schema) = schema {
        let confine = scratch_settings(schema);
        prelude += &format!("create schema if not exists {schema}; {confine}");
    }
    raw_sql(AssertSqlSafe(prelude))
        .execute(&mut *transaction)
        .await?;

    let migrated = MIGRATIONS.run_direct(None, &mut *transaction, false).await;
    migrated.map_err(|error| match error {
        MigrateError::VersionMissing(version) => OpenError::NewerDatabase(version),
        error => OpenError::Migration(error),
    })?;

    let installed = query("select from installed_functions where source = $1").bind(FUNCTIONS);
    if installed.fetch_optional(&mut *transaction).await?.is_none() {
        raw_sql(FUNCTIONS).execute(&mut *transaction).await?;
        let note = "with old as (delete from installed_functions)
                    insert into installed_functions values ($1)";
        query(note)
            .bind(FUNCTIONS)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}
