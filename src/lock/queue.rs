//! The queue of this process's tasks for one name. Only whoever is at its front talks to Redis.
//!
//! A queue keeps a `T`, which each task at the front may change and leaves for the next.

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

use crate::connection::TIMEOUT;

/// The queues that somebody stands in. A queue goes when its last member does.
#[derive(Default)]
pub(super) struct Queues<T>(Mutex<HashMap<Arc<str>, Weak<Queue<T>>>>);

pub(super) struct Queue<T> {
    name: Arc<str>,
    queues: Arc<Queues<T>>,
    /// Tokio's mutex serves its waiters in the order they came.
    state: Arc<tokio::sync::Mutex<T>>,
    waiting: AtomicUsize,
    releasing: AtomicBool,
}

/// The right to hold the lock, or to ask Redis for it, on behalf of this process.
pub(super) struct Front<T> {
    pub queue: Arc<Queue<T>>,
    pub state: OwnedMutexGuard<T>,
}

impl<T: Default> Queues<T> {
    /// Waits in the queue for `name`. `None` if its front is not reached by the deadline.
    pub async fn wait(
        self: &Arc<Self>,
        name: &Arc<str>,
        deadline: Option<Instant>,
    ) -> Option<Front<T>> {
        let queue = self.join(name);
        let state = match queue.state.clone().try_lock_owned() {
            Ok(state) => state,
            Err(_) => queue.wait(deadline).await?,
        };
        queue.releasing.store(false, SeqCst);
        Some(Front { queue, state })
    }

    fn join(self: &Arc<Self>, name: &Arc<str>) -> Arc<Queue<T>> {
        let mut queues = self.map();
        queues.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::new(Queue {
                name: name.clone(),
                queues: self.clone(),
                state: Arc::default(),
                waiting: AtomicUsize::new(0),
                releasing: AtomicBool::new(false),
            });
            queues.insert(name.clone(), Arc::downgrade(&queue));
            queue
        })
    }
}

impl<T> Queues<T> {
    pub fn len(&self) -> usize {
        self.map().len()
    }

    fn map(&self) -> MutexGuard<'_, HashMap<Arc<str>, Weak<Queue<T>>>> {
        self.0.lock().expect("no panic under this mutex")
    }
}

impl<T> Queue<T> {
    pub fn has_waiters(&self) -> bool {
        self.waiting.load(SeqCst) > 0
    }

    /// Says that the task at the front is done, and only letting go.
    pub fn mark_releasing(&self) {
        self.releasing.store(true, SeqCst);
    }

    async fn wait(&self, deadline: Option<Instant>) -> Option<OwnedMutexGuard<T>> {
        let (_waiting, ahead) = Waiting::count(&self.waiting);
        let queued = self.state.clone().lock_owned();
        match deadline {
            None => Some(queued.await),
            // A guard that was just dropped must not make even the shortest wait fail.
            Some(deadline) if ahead == 0 && self.releasing.load(SeqCst) => {
                let deadline = deadline.max(Instant::now() + TIMEOUT);
                timeout_at(deadline, queued).await.ok()
            }
            Some(deadline) if deadline <= Instant::now() => {
                self.state.clone().try_lock_owned().ok()
            }
            Some(deadline) => timeout_at(deadline, queued).await.ok(),
        }
    }
}

impl<T> Drop for Queue<T> {
    fn drop(&mut self) {
        let mut queues = self.queues.map();
        // A newcomer may have started a new queue under this name already.
        if (queues.get(&self.name)).is_some_and(|queue| queue.strong_count() == 0) {
            queues.remove(&self.name);
        }
    }
}

/// Counts a waiter for as long as it waits, however the wait ends.
struct Waiting<'a>(&'a AtomicUsize);

impl<'a> Waiting<'a> {
    fn count(waiting: &'a AtomicUsize) -> (Self, usize) {
        (Self(waiting), waiting.fetch_add(1, SeqCst))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
