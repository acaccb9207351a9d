//! What every server does once a second, with no leader: expire holds, and have the gates checked.

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::Shop;
use crate::{
    domain::SaleId,
    ledger::{Expiry, Ledger, SharedCommits},
};

const EVERY: Duration = Duration::from_secs(1);
const FORGET_SELLERS_EVERY: Duration = Duration::from_secs(30);

impl Shop {
    /// Runs for ever. A step that fails has logged why, and the next second tries again.
    pub async fn sweep(&self) {
        let ledger = &self.stores.ledger.for_selling();
        let sellers = async {
            loop {
                sleep(FORGET_SELLERS_EVERY).await;
                self.sellers.forget_idle();
            }
        };
        tokio::join!(
            self.expire_holds(ledger),
            self.watch_gates(ledger),
            sellers,
            self.keep_stats()
        );
    }

    /// Each sale goes at its own pace, so one that is locked or has a million holds delays no other.
    async fn expire_holds(&self, ledger: &Ledger) {
        let commits = &SharedCommits::new(ledger);
        let expire_all = async |sale: SaleId| {
            while let Ok(more) = commits.commit(Expiry(sale.clone())).await {
                self.keepers.wake(&sale);
                if !more {
                    break;
                }
            }
            sale
        };
        let (mut running, mut expiring) = (FuturesUnordered::new(), HashSet::new());
        let mut seconds = interval(EVERY);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(sale) = running.next() => { expiring.remove(&sale); }
                _ = seconds.tick() => {
                    let except = Vec::from_iter(expiring.iter().cloned());
                    for sale in ledger.sales_with_expired_holds(&except).await.into_iter().flatten() {
                        expiring.insert(sale.clone());
                        running.push(expire_all(sale));
                    }
                }
            }
        }
    }

    /// A server that died, or a Redis that lost data, wakes no keeper by itself.
    async fn watch_gates(&self, ledger: &Ledger) {
        loop {
            sleep(EVERY).await;
            let quiet = self.keepers.take_quiet_sales();
            if !quiet.is_empty() {
                _ = ledger.unwatch(&quiet).await;
            }
            for sale in ledger.watched_sales().await.into_iter().flatten() {
                self.keepers.wake(&sale);
            }
        }
    }
}
