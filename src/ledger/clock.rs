//! Postgres's clock as a server knows it, so that Postgres can enforce that server's deadlines.

use std::sync::Mutex;

use jiff::Timestamp;
use sqlx::{PgConnection, query_scalar};
use tokio::time::Instant;

use crate::domain::Time;

/// A time that Postgres reported, and when the report arrived. The report is a little old by then,
/// so a deadline that is worked out from it is a little early, and never late.
pub struct Clock(Mutex<(Timestamp, Instant)>);

impl Clock {
    pub async fn read(connection: &mut PgConnection) -> sqlx::Result<Self> {
        let now: Time = query_scalar("select now()").fetch_one(connection).await?;
        Ok(Self(Mutex::new((now.get(), Instant::now()))))
    }

    /// Takes a time that Postgres has just reported.
    pub fn set(&self, reported: Time) {
        *self.0.lock().unwrap() = (reported.get(), Instant::now());
    }

    pub fn time_of(&self, moment: Instant) -> jiff_sqlx::Timestamp {
        let (reported, arrived) = *self.0.lock().unwrap();
        (reported + (moment - arrived) - (arrived - moment)).into()
    }
}
