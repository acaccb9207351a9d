//! The queue for one lock within this process. Only whoever is at its front talks to Redis.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, timeout_at},
};

use super::{hold::Hold, listener::Listener};
use crate::connection::TIMEOUT;

/// The lines that somebody stands in. A line goes when its last member does.
#[derive(Default)]
pub(super) struct Lines(Mutex<HashMap<Arc<str>, Weak<Line>>>);

pub(super) struct Line {
    name: Arc<str>,
    lines: Arc<Lines>,
    /// Tokio's mutex serves its waiters in the order they came.
    front: Arc<tokio::sync::Mutex<Front>>,
    waiting: AtomicUsize,
    releasing: AtomicBool,
}

/// What each turn leaves for the next.
#[derive(Default)]
pub(super) struct Front {
    /// The lock, still held in Redis. If every waiter gives up, it is dropped with the line.
    pub handed_over: Option<Hold>,
    pub listener: Listener,
    pub failing_since: Option<Instant>,
}

/// The right to hold the lock, or to ask Redis for it, on behalf of this process.
pub(super) struct Turn {
    pub line: Arc<Line>,
    pub front: OwnedMutexGuard<Front>,
}

impl Lines {
    /// Queues for a turn. `None` if it has not come by the deadline.
    pub async fn turn(self: &Arc<Self>, name: &Arc<str>, until: Option<Instant>) -> Option<Turn> {
        let line = self.join(name);
        if let Ok(front) = line.front.clone().try_lock_owned() {
            return Some(Turn::begin(line, front));
        }
        let front = {
            let (_waiting, ahead) = Waiting::count(&line);
            let queued = line.front.clone().lock_owned();
            match until {
                None => queued.await,
                // A guard that was just dropped must not make even the shortest wait fail.
                Some(until) if ahead == 0 && line.releasing.load(SeqCst) => {
                    let until = until.max(Instant::now() + TIMEOUT);
                    timeout_at(until, queued).await.ok()?
                }
                Some(until) if until <= Instant::now() => {
                    line.front.clone().try_lock_owned().ok()?
                }
                Some(until) => timeout_at(until, queued).await.ok()?,
            }
        };
        Some(Turn::begin(line, front))
    }

    pub fn len(&self) -> usize {
        self.map().len()
    }

    fn join(self: &Arc<Self>, name: &Arc<str>) -> Arc<Line> {
        let mut lines = self.map();
        lines.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let line = Arc::new(Line {
                name: name.clone(),
                lines: self.clone(),
                front: Arc::default(),
                waiting: AtomicUsize::new(0),
                releasing: AtomicBool::new(false),
            });
            lines.insert(name.clone(), Arc::downgrade(&line));
            line
        })
    }

    fn map(&self) -> MutexGuard<'_, HashMap<Arc<str>, Weak<Line>>> {
        self.0.lock().expect("no panic under this mutex")
    }
}

impl Turn {
    fn begin(line: Arc<Line>, front: OwnedMutexGuard<Front>) -> Self {
        line.releasing.store(false, SeqCst);
        Self { line, front }
    }
}

impl Line {
    pub fn has_waiters(&self) -> bool {
        self.waiting.load(SeqCst) > 0
    }

    /// Says that the turn's owner is done, and only letting go.
    pub fn mark_releasing(&self) {
        self.releasing.store(true, SeqCst);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let mut lines = self.lines.map();
        // A newcomer may have started a new line under this name already.
        if (lines.get(&self.name)).is_some_and(|line| line.strong_count() == 0) {
            lines.remove(&self.name);
        }
    }
}

/// Counts a waiter for as long as it waits, however the wait ends.
struct Waiting<'a>(&'a Line);

impl<'a> Waiting<'a> {
    fn count(line: &'a Line) -> (Self, usize) {
        (Self(line), line.waiting.fetch_add(1, SeqCst))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, SeqCst);
    }
}
