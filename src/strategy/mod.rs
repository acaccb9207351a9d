//! The ways of taking stock, one in each file.
//!
//! Five of them claim units at the gate, and the ledger then sells those units and no more. The
//! other two use Postgres alone. Keys, limits and sale times are the ledger's job in all seven.

pub mod db_optimistic;
pub mod db_row_lock;
pub mod lost_update;
pub mod lua;
pub mod no_lock;
pub mod process_mutex;
pub mod redis_lock;

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::{
    batch::Batcher,
    domain::{Busy, Claim, Problem, Purchase, Sale, Strategy},
    gate::Gate,
    ledger::{Allowance, Entry, Ledger, Receipt},
    lock::{self, Locks},
};

/// The units that a batch got, if any.
pub type Taken = Result<Option<Claim>, Problem>;

/// The way into the ledger that a server's sales share, so that they can share commits.
pub type Commits = Arc<Batcher<Entry, Result<Receipt, Problem>>>;

/// A sale, with the means to sell it.
pub struct Till {
    /// Only its fixed terms are kept current: strategy, guard and limit.
    pub sale: Sale,
    pub gate: Gate,
    pub locks: Locks,
    pub mutex: Mutex<()>,
    pub ledger: Ledger,
    pub commits: Commits,
}

/// What came of one turn.
pub struct Sold {
    pub receipt: Receipt,
    /// Why the gate could not be asked, if it could not.
    pub obstacle: Option<Problem>,
}

impl Till {
    /// Takes stock for the purchases by the sale's strategy, and records the orders.
    pub async fn sell(&self, purchases: &[Purchase]) -> Result<Sold, Problem> {
        let wanted = self.wanted(purchases);
        let alone = |receipt| Sold {
            receipt,
            obstacle: None,
        };
        let taken = match self.sale.strategy {
            Strategy::NoLock => no_lock::take(&self.gate, &wanted).await,
            Strategy::LostUpdate => lost_update::take(&self.gate, &wanted).await,
            Strategy::ProcessMutex => process_mutex::take(&self.gate, &self.mutex, &wanted).await,
            Strategy::RedisLock => redis_lock::take(&self.gate, &self.locks, &wanted).await,
            Strategy::Lua => lua::take(&self.gate, &wanted).await,
            Strategy::DbOptimistic => return db_optimistic::sell(self, purchases).await.map(alone),
            Strategy::DbRowLock => return db_row_lock::sell(self, purchases).await.map(alone),
        };

        // Those who got nothing go to the ledger too: one of them may be a winner asking again.
        let allowance = match taken {
            Ok(Some(claim)) => Allowance::Claimed(claim),
            _ => Allowance::Nothing,
        };
        let receipt = self.record(allowance, purchases).await?;
        Ok(Sold {
            receipt,
            obstacle: taken.err(),
        })
    }

    pub async fn record(
        &self,
        allowance: Allowance,
        purchases: &[Purchase],
    ) -> Result<Receipt, Problem> {
        let entry = Entry::new(&self.sale, allowance, purchases);
        self.commits.ask(entry).await?
    }

    /// The quantities to ask for. One that is over the limit by itself has no chance.
    fn wanted(&self, purchases: &[Purchase]) -> Vec<i64> {
        let quantities = purchases.iter().map(|purchase| purchase.quantity);
        let allowed = quantities.filter(|&quantity| {
            self.sale
                .per_buyer_limit
                .is_none_or(|limit| quantity <= limit)
        });
        allowed.map(|quantity| quantity.get()).collect()
    }
}

/// The check: first come, first served, skipping whoever wants more than is left by then.
pub fn units_that_fit(wanted: &[i64], left: i64) -> i64 {
    wanted.iter().fold(0, |units, quantity| {
        if units + quantity <= left {
            units + quantity
        } else {
            units
        }
    })
}

impl From<redis::RedisError> for Problem {
    fn from(error: redis::RedisError) -> Self {
        redis_failed(&error)
    }
}

impl From<lock::Error> for Problem {
    fn from(error: lock::Error) -> Self {
        redis_failed(&error)
    }
}

fn redis_failed(error: &dyn std::error::Error) -> Problem {
    tracing::warn!(%error, "a Redis command failed");
    Problem::Busy(Busy::Redis)
}
