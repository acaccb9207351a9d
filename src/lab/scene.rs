//! The state of a play: everything that decides what can happen next. If two schedules reach equal
//! scenes, the same things can follow both, so the search continues only one of them.

use std::fmt;

use serde::Serialize;

use super::{Faults, Move, Who};
use crate::domain::Obstacle;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Scene {
    /// All units, sold or not.
    pub stock: i64,
    #[serde(flatten)]
    pub redis: InRedis,
    pub ledger: Option<InLedger>,
    pub buyers: Vec<BuyerState>,
    pub faults_left: Faults,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct InRedis {
    pub gate_stock: Option<i64>,
    pub gate_epoch: Option<i64>,
    pub replica_stock: Option<i64>,
    pub lock: Option<LockState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct LockState {
    pub owner: String,
    pub expires: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, sqlx::FromRow)]
pub struct InLedger {
    /// According to the sale's row.
    pub available: i64,
    /// According to the sale's orders.
    pub units_sold: i64,
    pub version: i64,
    pub epoch: Option<i64>,
    pub returned: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct BuyerState {
    pub life: Life,
    /// The command that it is about to send.
    pub next: Option<String>,
    /// These stand for its variables, because its code depends on nothing else.
    pub replies: Vec<String>,
    /// Whether it believes that it holds the lock. The lease may have run out since.
    pub holds_lock: bool,
    pub has_watchdog: bool,
    pub answer: Option<Answer>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Life {
    #[default]
    Running,
    Frozen,
    Crashed,
    Finished,
}

/// What the shop told a buyer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Bought(i64),
    /// The gate gave nothing.
    Refused,
    SoldOut,
    Busy,
}

impl Scene {
    /// Counts the orders in Postgres. A lesson without Postgres counts what the buyers were told.
    pub fn units_sold(&self) -> i64 {
        let told = || self.buyers.iter().map(BuyerState::units).sum();
        self.ledger.as_ref().map_or_else(told, |it| it.units_sold)
    }

    pub fn oversold(&self) -> Option<String> {
        let (sold, stock) = (self.units_sold(), self.stock);
        (sold > stock).then(|| format!("Oversold: {sold} units sold, of a stock of {stock}."))
    }

    pub fn each_buyer(&self) -> impl Iterator<Item = (Who, &BuyerState)> {
        Who::ALL.into_iter().zip(&self.buyers)
    }

    /// The buyer whose name is on the lock in Redis.
    pub fn holder(&self) -> Option<(Who, &BuyerState)> {
        let lock = self.redis.lock.as_ref()?;
        self.each_buyer().find(|(who, _)| who.name() == lock.owner)
    }

    pub fn is_over(&self) -> bool {
        !self.buyers.iter().any(BuyerState::is_alive)
    }

    /// Why a move cannot be made now, if it cannot.
    pub(super) fn obstacle(&self, next: Move) -> Option<Obstacle> {
        if let Some(who) = next.who() {
            match (self.buyers.get(who as usize).map(|it| it.life), next) {
                (None, _) => return Some(Obstacle::NoSuchBuyer(who.name())),
                (Some(Life::Finished), _) => return Some(Obstacle::Finished(who.name())),
                (Some(Life::Crashed), _) => return Some(Obstacle::Crashed(who.name())),
                (Some(Life::Frozen), Move::Freeze(_)) => return Some(Obstacle::Frozen(who.name())),
                _ => {}
            }
        }
        let mut left = self.faults_left;
        match next {
            _ if left.spent_by(next).is_some_and(|count| *count == 0) => {
                Some(Obstacle::NoFaultsLeft)
            }
            Move::Sync if left.failovers == 0 => Some(Obstacle::NoReplica),
            Move::Sync if self.redis.replica_stock == self.redis.gate_stock => {
                Some(Obstacle::ReplicaUpToDate)
            }
            _ => None,
        }
    }
}

impl BuyerState {
    pub fn is_alive(&self) -> bool {
        matches!(self.life, Life::Running | Life::Frozen)
    }

    /// Whether it would renew its lease now.
    pub fn renews(&self) -> bool {
        self.has_watchdog && self.life == Life::Running
    }

    pub fn units(&self) -> i64 {
        match self.answer {
            Some(Answer::Bought(units)) => units,
            _ => 0,
        }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bought(units) => write!(f, "bought {units}"),
            Self::Refused => f.write_str("turned away"),
            Self::SoldOut => f.write_str("told “sold out”"),
            Self::Busy => f.write_str("told “busy”"),
        }
    }
}
