//! The workshop: lessons in which a learner schedules the buyers, one command at a time.
//!
//! A play is a lesson, a variant and a schedule. It is replayed from the start each time, in a
//! sandbox that is then removed, so nothing stays open while somebody thinks.

mod buyer;
mod class;
mod exchange;
mod lesson;
mod lessons;
mod play;
mod rush;
mod sandbox;
mod scene;
mod schedule;
mod schema;
mod search;
mod source;
mod text;
mod turn;

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    runtime::Handle,
    sync::{OnceCell, Semaphore},
    time::timeout,
};

pub use class::{Class, Learner, Position, StartingGate};
pub use exchange::{Exchange, Store};
pub use lesson::{Faults, Lesson, Side, Variant};
pub use lessons::LESSONS;
pub use play::{Event, Outcome, Reading};
pub use rush::{Rush, RushResult, Tap};
pub use scene::{Answer, BuyerState, Life, Scene};
pub use schedule::{Move, Schedule, Who};
pub use search::Findings;
pub use source::Source;
pub use text::{Line, Listing, Text};

use crate::{
    connection::Connection,
    domain::{Busy, Problem},
    ledger::Ledger,
};
use sandbox::Sandbox;

/// With more, a class's first steps would only wait for more new connections to Postgres.
const PLAYS_AT_ONCE: usize = 2;
const WAIT_TIMEOUT: Duration = Duration::from_secs(5);

/// A cheap handle.
#[derive(Clone)]
pub struct Lab(Arc<Shared>);

struct Shared {
    redis: Connection,
    database_url: String,
    /// Made on first use, because most servers with a lab only ever run races.
    ledger: OnceCell<Ledger>,
    runtime: Handle,
    room: Semaphore,
    findings: HashMap<(&'static str, Side), OnceCell<Findings>>,
}

impl Lab {
    pub fn new(redis: Connection, database_url: &str) -> Self {
        let searches = LESSONS
            .iter()
            .flat_map(|lesson| Side::BOTH.map(|side| ((lesson.name, side), OnceCell::new())));
        Self(Arc::new(Shared {
            redis,
            database_url: database_url.into(),
            ledger: OnceCell::new(),
            runtime: Handle::current(),
            room: Semaphore::new(PLAYS_AT_ONCE),
            findings: searches.collect(),
        }))
    }

    /// Plays a schedule from the start.
    pub async fn play(
        &self,
        lesson: &'static Lesson,
        side: Side,
        schedule: Schedule,
        reading: Reading,
    ) -> Result<Outcome, Problem> {
        let redis = self.0.redis.clone();
        let ledger = match lesson.variant(side).ledger {
            Some(_) => Some(self.ledger().await?.clone()),
            None => None,
        };
        self.run_to_completion(async move {
            let sandbox = Sandbox::open(redis, ledger, lesson, side).await?;
            play::run(sandbox, lesson, side, &schedule, reading).await
        })
        .await
    }

    /// Tries every schedule. A server does that once for each variant, however many ask.
    pub async fn search(&self, lesson: &'static Lesson, side: Side) -> Result<&Findings, Problem> {
        self.0.findings[&(lesson.name, side)]
            .get_or_try_init(|| search::run(self, lesson, side))
            .await
    }

    pub fn class(&self) -> Class {
        Class::new(self.0.redis.clone())
    }

    /// Runs work when there is room, and to its end, so that it cleans up even if the caller leaves.
    async fn run_to_completion<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Problem>> + Send + 'static,
    ) -> Result<T, Problem> {
        let lab = self.clone();
        let task = self.0.runtime.spawn(async move {
            let place = timeout(WAIT_TIMEOUT, lab.0.room.acquire()).await;
            let _place = place.map_err(|_| Problem::Busy(Busy::LabFull))?;
            work.await
        });
        task.await.expect("the lab's work does not panic")
    }

    async fn ledger(&self) -> Result<&Ledger, Problem> {
        let open = || schema::open(&self.0.database_url);
        self.0.ledger.get_or_try_init(open).await
    }
}
