//! Lets the writes of many sales share a commit, in such a way that a stuck sale harms no other.
//!
//! The shared commit never waits for a sale's row. It skips a sale that is locked, and that sale's
//! writes then try alone, in a queue of their own.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use tokio::time::Instant;

use super::{
    Ledger,
    row_lock::{TRY_TIMEOUT, until_unlocked},
};
use crate::{
    batch::{Batcher, Limits},
    domain::{Problem, SaleId},
};

/// A kind of write that needs its sale's row.
pub trait SaleWrite: Send + Sync + Sized + 'static {
    type Done: Send;

    /// How many writes share a commit, and how many such commits run at once.
    const LIMITS: Limits;

    /// Commits the writes with one statement, and answers for each. If the statement may `wait` for
    /// a row, all the writes are of one sale.
    fn commit(
        ledger: &Ledger,
        writes: &[Arc<Self>],
        wait: bool,
    ) -> impl Future<Output = Result<Vec<Tried<Self::Done>>, Problem>> + Send;
}

#[derive(Debug)]
pub enum Tried<T> {
    Done(T),
    /// Nothing was done for this write of this sale.
    Skipped(SaleId),
}

type Queue<W> = Batcher<Arc<W>, Tried<<W as SaleWrite>::Done>>;

pub struct SharedCommits<W: SaleWrite> {
    ledger: Ledger,
    shared: Queue<W>,
    /// A sale's own queue lasts while a write is in it.
    alone: Mutex<HashMap<SaleId, Weak<Queue<W>>>>,
}

impl<W: SaleWrite> SharedCommits<W> {
    pub fn new(ledger: &Ledger) -> Self {
        Self {
            shared: queue(ledger, W::LIMITS, None),
            ledger: ledger.clone(),
            alone: Mutex::default(),
        }
    }

    pub async fn commit(&self, write: W) -> Result<W::Done, Problem> {
        let write = Arc::new(write);
        let own_queue = match self.shared.ask(write.clone()).await? {
            Tried::Done(done) => return Ok(done),
            Tried::Skipped(sale) => self.own_queue(sale),
        };
        let deadline = Instant::now() + TRY_TIMEOUT;
        until_unlocked(|| async {
            Ok(match own_queue.ask_until(deadline, write.clone()).await? {
                Tried::Done(done) => Some(done),
                Tried::Skipped(_) => None,
            })
        })
        .await
    }

    fn own_queue(&self, sale: SaleId) -> Arc<Queue<W>> {
        let mut alone = self.alone.lock().unwrap();
        if let Some(queue) = alone.get(&sale).and_then(Weak::upgrade) {
            return queue;
        }
        let limits = Limits {
            at_once: 1,
            ..W::LIMITS
        };
        let new = Arc::new(queue(&self.ledger, limits, Some(sale.clone())));
        alone.retain(|_, queue| queue.strong_count() > 0);
        alone.insert(sale, Arc::downgrade(&new));
        new
    }
}

fn queue<W: SaleWrite>(ledger: &Ledger, limits: Limits, only_sale: Option<SaleId>) -> Queue<W> {
    let (runtime, ledger) = (&ledger.writing.runtime, ledger.clone());
    Batcher::spawn(runtime, limits, move |writes: Vec<Arc<W>>| {
        let (ledger, only_sale) = (ledger.clone(), only_sale.clone());
        async move {
            let waiter = only_sale
                .as_ref()
                .and_then(|sale| ledger.waiters.join(sale));
            W::commit(&ledger, &writes, waiter.is_some()).await
        }
    })
}
