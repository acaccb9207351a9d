//! What every server does once a second, with no leader: expire holds, and check the gates.

use std::{collections::HashMap, time::Duration};

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::{Shop, Stores};
use crate::{
    domain::{Books, Problem, SaleId},
    gate::Reading,
};

/// Units that left the gate this long ago, and are not in the ledger yet, will never get there.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(2);

/// For each sale with claims on their way: how many units had ever left its gate, and when.
type Marks = HashMap<SaleId, Mark>;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Mark {
    epoch: i64,
    taken: i64,
    at: Instant,
}

#[derive(Debug, PartialEq)]
enum Finding {
    Agrees,
    /// The gate is short of units, as it is whenever claims are on their way.
    Short(Mark),
    Wrong,
}

impl Shop {
    /// Runs for ever. A sweep that fails has logged why, and the next one tries again.
    pub async fn sweep(&self) {
        let holds = async {
            loop {
                if self.stores.expire_holds().await != Ok(true) {
                    sleep(Duration::from_secs(1)).await;
                }
            }
        };
        let gates = async {
            let mut marks = Marks::new();
            loop {
                sleep(Duration::from_secs(1)).await;
                marks = self.stores.check_gates(&marks).await.unwrap_or_default();
            }
        };
        let lanes = async {
            loop {
                sleep(Duration::from_secs(30)).await;
                self.close_idle_lanes();
            }
        };
        tokio::join!(holds, gates, lanes, self.keep_stats());
    }
}

impl Stores {
    /// Returns whether there may be more to do at once.
    async fn expire_holds(&self) -> Result<bool, Problem> {
        let sales = self.ledger.sales_with_expired_holds().await?;
        let mut more = sales.len() > 1;
        for sale in &sales {
            more |= self.ledger.expire_holds(sale).await.unwrap_or(false);
        }
        if !sales.is_empty() {
            self.give_back(&sales).await;
        }
        Ok(more)
    }

    async fn check_gates(&self, marks: &Marks) -> Result<Marks, Problem> {
        let mut new_marks = Marks::new();
        let mut quiet_sales = Vec::new();
        let watched = self.ledger.watched_books().await?;
        for some in watched.chunks(100) {
            let checks = some
                .iter()
                .map(|(books, _)| self.check_gate(books, marks.get(&books.id)));
            for ((books, quiet), finding) in some.iter().zip(join_all(checks).await) {
                match finding {
                    Ok(Finding::Short(mark)) => _ = new_marks.insert(books.id.clone(), mark),
                    // One that is still wrong when quiet has no guard, and is never repaired.
                    Ok(_) if *quiet => quiet_sales.push(books.id.clone()),
                    _ => {}
                }
            }
        }
        if !quiet_sales.is_empty() {
            self.ledger.unwatch(&quiet_sales).await?;
        }
        Ok(new_marks)
    }

    async fn check_gate(&self, books: &Books, mark: Option<&Mark>) -> Result<Finding, Problem> {
        let gate = self
            .gate(&books.id)
            .give_back(books.epoch, books.returned)
            .await?;
        let finding = compare(books, gate, mark, Instant::now());
        if finding == Finding::Wrong {
            self.rebuild(&books.id, books.epoch, gate.is_none()).await?;
        }
        Ok(finding)
    }
}

/// The books were read before the gate, so a healthy gate has given out at least what they show.
fn compare(books: &Books, gate: Option<Reading>, mark: Option<&Mark>, now: Instant) -> Finding {
    let Some(gate) = gate.filter(|gate| gate.epoch == books.epoch) else {
        return Finding::Wrong;
    };
    let taken = books.stock + gate.returned - gate.left;
    let recorded = books.sold + books.returned;

    match mark.filter(|mark| mark.epoch == books.epoch && mark.taken > recorded) {
        _ if taken == recorded => Finding::Agrees,
        _ if taken < recorded => Finding::Wrong,
        Some(mark) if now - mark.at >= CLAIM_TIMEOUT => Finding::Wrong,
        Some(mark) => Finding::Short(*mark),
        None => Finding::Short(Mark {
            epoch: books.epoch,
            taken,
            at: now,
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The findings of sweeps a second apart, given what the ledger had sold and the gate had left.
    fn wrong_at(sweeps: &[(i64, i64)]) -> Option<usize> {
        let (start, mut mark) = (Instant::now(), None);
        (0..).zip(sweeps).position(|(second, &(sold, left))| {
            let books = Books {
                id: SaleId::random(),
                epoch: 1,
                stock: 100,
                sold,
                returned: 0,
            };
            let gate = Reading {
                epoch: 1,
                left,
                returned: 0,
            };
            let finding = compare(
                &books,
                Some(gate),
                mark.as_ref(),
                start + Duration::from_secs(second),
            );
            mark = if let Finding::Short(mark) = finding {
                Some(mark)
            } else {
                None
            };
            finding == Finding::Wrong
        })
    }

    #[test]
    fn a_steady_gap_under_load_is_no_fault() {
        assert_eq!(wrong_at(&[(10, 85), (20, 75), (30, 65), (40, 55)]), None);
    }

    #[test]
    fn units_that_never_reach_the_ledger_call_for_a_rebuild() {
        assert_eq!(wrong_at(&[(10, 85), (12, 83), (12, 83), (12, 83)]), Some(2));
    }

    #[test]
    fn a_gate_with_units_that_are_sold_is_wrong_at_once() {
        assert_eq!(wrong_at(&[(10, 91)]), Some(0));
    }
}
