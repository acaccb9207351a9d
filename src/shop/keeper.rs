//! Keeps each sale's gate in step with the ledger.
//!
//! A sale has at most one keeper on a server. Once woken, it gives returned units back and compares
//! the gate with the books, again and again until they agree. One repair serves every fault: build
//! the gate anew. It goes by elapsed time only, so a slow network makes it late, and never stops it.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::FutureExt;
use tokio::{
    runtime::Handle,
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{
    Stores,
    comparison::{Comparison, Shortfall, compare},
    sales::in_order_of,
};
use crate::{
    batch::{Batcher, Limits},
    domain::{Books, Problem, SaleId},
    ledger::{GateCheck, NewEpoch, SharedCommits},
    metrics::METRICS,
};

const PAUSE: Duration = Duration::from_millis(500);

pub struct Keepers {
    stores: Stores,
    /// The keepers that are at work, each with its alarm.
    awake: Mutex<HashMap<SaleId, Arc<Alarm>>>,
    /// Keepers who look at the same moment share a query.
    checks: Batcher<SaleId, Option<GateCheck>>,
    epochs: SharedCommits<NewEpoch>,
    /// Sales whose gates are right and unused, which the sweeper may stop watching.
    quiet: Mutex<Vec<SaleId>>,
    runtime: Handle,
}

#[derive(Default)]
struct Alarm {
    bell: Notify,
    is_starved: AtomicBool,
}

impl Keepers {
    pub fn new(stores: Stores) -> Arc<Self> {
        let (runtime, ledger) = (Handle::current(), stores.ledger.clone());
        let read = move |ids: Vec<SaleId>| {
            let ledger = ledger.clone();
            async move {
                let checks = ledger.gate_checks(&ids).await?;
                Ok(in_order_of(&ids, checks, |check| &check.books.id))
            }
        };
        Arc::new(Self {
            checks: Batcher::spawn(&runtime, Limits::BATCHED, read),
            epochs: SharedCommits::new(&stores.ledger),
            awake: Mutex::default(),
            quiet: Mutex::default(),
            stores,
            runtime,
        })
    }

    /// Has the sale's keeper take a fresh look, and returns at once.
    pub fn wake(self: &Arc<Self>, sale: &SaleId) {
        self.ring(sale, false);
    }

    /// The same for a buyer who has waited long for units that only the ledger has. The keeper then
    /// takes any shortfall for a loss, since other buyers' claims can hide a loss for ever.
    pub fn wake_for_starved_buyer(self: &Arc<Self>, sale: &SaleId) {
        self.ring(sale, true);
    }

    fn ring(self: &Arc<Self>, sale: &SaleId, is_starved: bool) {
        let mut awake = self.awake.lock().unwrap();
        let alarm = awake.entry(sale.clone()).or_insert_with(|| {
            let alarm = Arc::<Alarm>::default();
            self.runtime
                .spawn(self.clone().keep(sale.clone(), alarm.clone()));
            alarm
        });
        alarm.is_starved.fetch_or(is_starved, Relaxed);
        alarm.bell.notify_one();
    }

    /// Builds the gate for the epoch that creating or restocking a sale has just begun.
    ///
    /// That change is committed, so a failure here is not the caller's. The sweeper finds it.
    pub async fn open_gate(&self, sale: &SaleId) {
        if let Ok(Some(check)) = self.checks.ask(sale.clone()).await {
            _ = self.stores.gate(sale).install(&check.books).await;
        }
    }

    pub fn take_quiet_sales(&self) -> Vec<SaleId> {
        std::mem::take(&mut self.quiet.lock().unwrap())
    }

    #[tracing::instrument(name = "keeper", parent = None, skip_all, fields(%sale))]
    async fn keep(self: Arc<Self>, sale: SaleId, alarm: Arc<Alarm>) {
        let mut shortfall = None;
        alarm.bell.notified().await;
        loop {
            let is_starved = alarm.is_starved.swap(false, Relaxed);
            match self.look(&sale, shortfall, is_starved).await {
                Ok(Comparison::Agree) => {
                    // Under the lock, so that a wake-up at this very moment is not lost.
                    let mut awake = self.awake.lock().unwrap();
                    if alarm.bell.notified().now_or_never().is_none() {
                        awake.remove(&sale);
                        return;
                    }
                    shortfall = None;
                }
                Ok(comparison) => {
                    shortfall = comparison.shortfall();
                    _ = timeout(PAUSE, alarm.bell.notified()).await;
                }
                // No wake-up ends this pause, or a crowd would drive us against a store that is down.
                Err(_) => sleep(PAUSE).await,
            }
        }
    }

    async fn look(
        &self,
        sale: &SaleId,
        earlier: Option<Shortfall>,
        is_starved: bool,
    ) -> Result<Comparison, Problem> {
        let Some(check) = self.checks.ask(sale.clone()).await? else {
            return Ok(Comparison::Agree);
        };
        let (books, gate) = (&check.books, self.stores.gate(sale));
        let state = gate.give_back(books.epoch, books.returned).await?;
        let comparison = match compare(books, state, earlier, Instant::now()) {
            Comparison::GateIsShort(_) if is_starved => Comparison::GateIsWrong,
            comparison => comparison,
        };

        // Without the guard, a wrong gate is an experiment's evidence, and stays as it is.
        if comparison == Comparison::GateIsWrong && (check.guard || state.is_none()) {
            self.rebuild(books, state.is_none()).await?;
        }
        if check.guard && comparison != Comparison::Agree {
            return Ok(comparison);
        }
        if check.has_gone_quiet {
            self.quiet.lock().unwrap().push(sale.clone());
        }
        Ok(Comparison::Agree)
    }

    /// Starts a new epoch, which voids the claims that are still on their way. The units in the new
    /// gate are then exactly those that no order has.
    async fn rebuild(&self, seen: &Books, gate_missing: bool) -> Result<(), Problem> {
        let new_epoch = NewEpoch {
            sale: seen.id.clone(),
            seen: seen.epoch,
            gate_missing,
        };
        let Some(raised) = self.epochs.commit(new_epoch).await? else {
            return Ok(());
        };
        if raised.is_repair {
            METRICS.rebuilds.inc();
            tracing::warn!(sale = %seen.id, gate_missing, "rebuilding the gate");
        }
        Ok(self.stores.gate(&seen.id).replace(&raised.books).await?)
    }
}
