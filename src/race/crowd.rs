//! The crowd: its connections, the clicks that they share out, and when it gives up.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use futures_util::future::join_all;
use serde::Serialize;
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Plan, Target, answer::Click, buyer::Connection};
use crate::domain::Strategy;

/// Where a race has got to, for a progress display.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Progress {
    pub strategy: Strategy,
    /// Counted from 1; 0 before the race starts.
    pub round: u32,
    pub clicks: u32,
    /// Clicks that have had a yes or a no.
    pub answered: u32,
    /// Units in the orders that the shop has said it created.
    pub units_sold: i64,
}

/// The clicks that the crowd sends at one sale.
pub(super) struct Load {
    pub plan: Arc<Plan>,
    pub target: Arc<Target>,
    pub sale: String,
    pub source: Source,
    pub progress: watch::Sender<Progress>,
    /// Each click takes a permit. Faults hand them out slowly, so that each comes in mid-sale.
    pub permits: Semaphore,
    pub started: Instant,
    pub next_click: AtomicU32,
}

/// Whose clicks they are.
pub(super) enum Source {
    Planned,
    /// One more click by each of these buyers.
    Again(Vec<u32>),
}

/// What the shop answered to a load.
#[derive(Default)]
pub(super) struct Replies {
    pub receipts: Vec<Click>,
    /// Every reply by its code, those to retries included.
    pub codes: BTreeMap<String, u64>,
    pub gave_up: bool,
}

impl Replies {
    pub fn add(&mut self, mut more: Self) {
        self.receipts.append(&mut more.receipts);
        more.codes
            .iter()
            .for_each(|(code, times)| self.count(code, *times));
        self.gave_up |= more.gave_up;
    }

    pub fn count(&mut self, code: &str, times: u64) {
        match self.codes.get_mut(code) {
            Some(count) => *count += times,
            None => drop(self.codes.insert(code.to_owned(), times)),
        }
    }
}

/// The connections, dealt out evenly over the servers and kept from round to round.
pub(super) struct Crowd(Vec<Connection>);

impl Crowd {
    pub fn new(plan: &Plan, target: &Target) -> Self {
        let servers = 0..plan.connections.min(plan.clicks()) as usize;
        Self(
            servers
                .map(|server| Connection {
                    server,
                    client: target.client(server),
                })
                .collect(),
        )
    }

    /// Connects beforehand, so that the first clicks leave together. A server that is slow to
    /// accept is not waited for.
    pub async fn connect(&mut self) {
        let connecting = join_all(
            self.0
                .iter_mut()
                .map(|connection| connection.client.connect()),
        );
        let _ = timeout(Duration::from_millis(500), connecting).await;
    }

    pub async fn send(&mut self, load: &Arc<Load>) -> Result<Replies> {
        let give_up = CancellationToken::new();
        let mut tasks = JoinSet::new();
        for mut connection in self.0.drain(..) {
            let (load, give_up) = (load.clone(), give_up.child_token());
            tasks.spawn(async move {
                let mut replies = Replies::default();
                let ended = give_up
                    .run_until_cancelled(connection.click_on(&load, &mut replies))
                    .await;
                replies.gave_up = ended.is_none();
                ended.transpose().map(|_| (connection, replies))
            });
        }

        let mut all = Replies::default();
        let mut stalled = std::pin::pin!(load.stalled());
        loop {
            tokio::select! {
                () = &mut stalled, if !give_up.is_cancelled() => give_up.cancel(),
                task = tasks.join_next() => {
                    let Some(task) = task else { break };
                    let (connection, replies) = task??;
                    self.0.push(connection);
                    all.add(replies);
                }
            }
        }
        self.0.sort_by_key(|connection| connection.server);
        Ok(all)
    }
}

impl Load {
    /// Lets every remaining click leave.
    pub fn allow_all(&self) {
        self.permits.add_permits(Semaphore::MAX_PERMITS / 2);
    }

    /// The next click's buyer, and when it is or was due.
    pub async fn next(&self) -> Option<(u32, Instant)> {
        self.permits.acquire().await.ok()?.forget();
        let click = self.next_click.fetch_add(1, Ordering::Relaxed);
        let (buyer, rate) = match &self.source {
            Source::Planned if click < self.plan.clicks() => {
                (self.plan.buyer_of(click), self.plan.rate)
            }
            Source::Planned => return None,
            Source::Again(buyers) => (*buyers.get(click as usize)?, None),
        };
        // A click that finds no free connection is late, and its wait counts against the shop.
        let Some(rate) = rate else {
            return Some((buyer, Instant::now()));
        };
        let due = self.started + Duration::from_secs(click.into()) / rate;
        if due > Instant::now() {
            sleep_until(due).await;
        }
        Some((buyer, due))
    }

    async fn stalled(&self) {
        let mut progress = self.progress.subscribe();
        while timeout(self.plan.patience, progress.changed())
            .await
            .is_ok()
        {
            sleep(Duration::from_millis(100)).await;
        }
    }

    pub fn micros(&self, at: Instant) -> u64 {
        (at - self.started).as_micros() as u64
    }
}
