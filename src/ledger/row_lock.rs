//! Getting a sale's row when another transaction has it, without harm to other sales.
//!
//! A statement that waits for a row keeps its connection all that time. So only a few may wait at
//! once, and only one for each sale. The others skip the row, and try again after a pause.

use std::{collections::HashSet, sync::Mutex, time::Duration};

use tokio::time::{Instant, sleep};

use super::Ledger;
use crate::domain::{Busy, Problem, SaleId};

const MAX_WAITERS: usize = 4;
/// No new try starts later than this after the first.
pub const TRY_TIMEOUT: Duration = Duration::from_secs(1);

/// The sales for whose rows this server has a statement waiting.
#[derive(Default)]
pub struct RowWaiters(Mutex<HashSet<SaleId>>);

/// The right to wait for one sale's row, until it is dropped.
pub struct RowWaiter<'a>(&'a RowWaiters, &'a SaleId);

impl RowWaiters {
    pub fn join<'a>(&'a self, sale: &'a SaleId) -> Option<RowWaiter<'a>> {
        let mut sales = self.0.lock().unwrap();
        (sales.len() < MAX_WAITERS && sales.insert(sale.clone())).then(|| RowWaiter(self, sale))
    }
}

impl Drop for RowWaiter<'_> {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().remove(self.1);
    }
}

impl Ledger {
    /// Runs a statement that needs the sale's row. `statement` is told whether it may wait for the
    /// row, and gives `None` if it skipped it.
    pub(super) async fn with_row<T, F>(
        &self,
        sale: &SaleId,
        statement: impl Fn(bool) -> F,
    ) -> Result<T, Problem>
    where
        F: Future<Output = Result<Option<T>, Problem>>,
    {
        until_unlocked(|| async {
            let waiter = self.waiters.join(sale);
            statement(waiter.is_some()).await
        })
        .await
    }
}

/// Repeats `attempt` while it gives `None`, with longer and longer pauses.
pub async fn until_unlocked<T, F>(attempt: impl Fn() -> F) -> Result<T, Problem>
where
    F: Future<Output = Result<Option<T>, Problem>>,
{
    let (deadline, mut pause) = (Instant::now() + TRY_TIMEOUT, Duration::from_millis(1));
    loop {
        if let Some(done) = attempt().await? {
            return Ok(done);
        }
        if Instant::now() + pause > deadline {
            return Err(Problem::Busy(Busy::SaleLocked));
        }
        sleep(pause).await;
        pause = (pause * 3 / 2).min(Duration::from_millis(100));
    }
}
