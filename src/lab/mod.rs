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
mod stepper;
mod text;

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    runtime::Handle,
    sync::{OnceCell, Semaphore},
    time::timeout,
};

pub use class::{Class, ClassRushState, Learner, Position};
pub use exchange::{Destination, Exchange};
pub use lesson::{Faults, Lesson, Side, Variant};
pub use lessons::LESSONS;
pub use play::{PlayMode, PlayResult, TimelineEntry};
pub use rush::{ClassRush, ClassRushResult, Tap};
pub use scene::{Answer, BuyerState, Life, Scene};
pub use schedule::{Move, Schedule, Who};
pub use search::SearchResult;
pub use source::SourceFile;
pub use text::{LessonText, Listing, ListingLine};

use crate::{
    connection::Connection,
    domain::{Busy, Problem},
    ledger::Ledger,
};
use sandbox::Sandbox;
use search::Search;

/// More would not be faster: a class's first steps would wait for more new connections to Postgres.
const PLAYS_AT_ONCE: usize = 2;
const SLOT_TIMEOUT: Duration = Duration::from_secs(5);

/// Its clones share one lab.
#[derive(Clone)]
pub struct Lab(Arc<Shared>);

struct Shared {
    redis: Connection,
    database_url: String,
    /// Made on first use, because most servers with a lab only ever run races.
    ledger: OnceCell<Ledger>,
    runtime: Handle,
    slots: Semaphore,
    searches: HashMap<(&'static str, Side), Search>,
}

impl Lab {
    pub fn new(redis: Connection, database_url: &str) -> Self {
        let searches = LESSONS
            .iter()
            .flat_map(|lesson| Side::BOTH.map(|side| ((lesson.name, side), Search::default())));
        Self(Arc::new(Shared {
            redis,
            database_url: database_url.into(),
            ledger: OnceCell::new(),
            runtime: Handle::current(),
            slots: Semaphore::new(PLAYS_AT_ONCE),
            searches: searches.collect(),
        }))
    }

    /// Plays a schedule from the start.
    pub async fn play(
        &self,
        lesson: &'static Lesson,
        side: Side,
        schedule: Schedule,
        mode: PlayMode,
    ) -> Result<PlayResult, Problem> {
        let redis = self.0.redis.clone();
        let ledger = match lesson.variant(side).ledger {
            Some(_) => Some(self.ledger().await?.clone()),
            None => None,
        };
        self.run_to_completion(async move {
            let sandbox = Sandbox::open(redis, ledger, lesson, side).await?;
            play::run(sandbox, lesson, side, &schedule, mode).await
        })
        .await
    }

    pub fn class(&self) -> Class {
        Class::new(self.0.redis.clone())
    }

    /// Runs `work` once a slot is free. It runs in a task of its own, so that it finishes and cleans
    /// up even if the caller stops waiting.
    async fn run_to_completion<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Problem>> + Send + 'static,
    ) -> Result<T, Problem> {
        let lab = self.clone();
        let task = self.0.runtime.spawn(async move {
            let slot = timeout(SLOT_TIMEOUT, lab.0.slots.acquire()).await;
            let _slot = slot.map_err(|_| Problem::Busy(Busy::LabFull))?;
            work.await
        });
        task.await.expect("the lab's work does not panic")
    }

    async fn ledger(&self) -> Result<&Ledger, Problem> {
        let open = || schema::open(&self.0.database_url);
        self.0.ledger.get_or_try_init(open).await
    }
}
