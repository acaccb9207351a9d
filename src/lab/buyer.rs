//! What a lesson's buyer can do. Each command to Redis, and each call to Postgres, is one step.

use std::sync::Arc;

use redis::Script;
use tokio::time::Instant;

use super::{
    Answer, Lesson, Source, Store, Who,
    sandbox::{LEASE, Sandbox},
    turn::{Seat, Stepped},
};
use crate::{
    domain::{Books, Claim, Problem, Purchase},
    gate::Gate,
    ledger::{Allowance, Batch, Decision, Recorded, SharedCommits},
    lock::steps::{self, Attempt},
};

pub type Done = Result<(), Problem>;

pub struct Buyer {
    pub who: Who,
    /// Also its id as the lock's owner.
    pub name: &'static str,
    pub wanted: [i64; 1],
    pub gate: Gate<Stepped>,
    pub seat: Seat,
    pub sandbox: Arc<Sandbox>,
    server: usize,
    redis: Stepped,
}

impl Buyer {
    pub fn new(who: Who, lesson: &Lesson, sandbox: Arc<Sandbox>, seat: Seat) -> Self {
        let redis = Stepped {
            redis: sandbox.redis.clone(),
            seat: seat.clone(),
        };
        Self {
            who,
            name: who.name(),
            wanted: [lesson.quantity],
            gate: Gate::new(redis.clone(), &sandbox.id),
            server: lesson.servers[who as usize],
            seat,
            sandbox,
            redis,
        }
    }

    pub fn redis(&self) -> Stepped {
        self.redis.clone()
    }

    pub fn lock_name(&self) -> &str {
        self.gate.lock_name()
    }

    /// Answers the buyer with what the gate gave.
    pub fn sell(&self, claim: Option<Claim>) {
        let answer = claim.map_or(Answer::Refused, |claim| Answer::Bought(claim.units));
        self.seat.tell(answer);
    }

    /// Notes whether the buyer now believes that it has the lock.
    pub fn holds(&self, lock: bool) -> bool {
        self.seat.notes().state.holds_lock = lock;
        lock
    }

    /// From now on a tick renews the lease, unless this buyer is frozen or gone.
    pub fn start_watchdog(&self) {
        self.seat.notes().state.has_watchdog = true;
    }

    /// One try at the shop's own lock.
    pub async fn try_lock(&self) -> Result<bool, Problem> {
        let attempt =
            steps::try_acquire(&mut self.redis(), self.lock_name(), self.name, LEASE).await?;
        Ok(self.holds(matches!(attempt, Attempt::Acquired { .. })))
    }

    pub async fn lock(&self) -> Done {
        while !self.try_lock().await? {
            self.seat.wait();
        }
        Ok(())
    }

    pub async fn unlock(&self) -> Done {
        let pub_sub = self.sandbox.redis.pub_sub();
        steps::release(&mut self.redis(), self.lock_name(), self.name, pub_sub).await?;
        Ok(())
    }

    /// One try at the textbook lock: a string with an expiry.
    pub async fn set_nx(&self, owner: &str) -> Result<bool, Problem> {
        let mut set = redis::cmd("SET");
        set.arg(self.lock_name()).arg(owner);
        set.arg("NX").arg("PX").arg(LEASE.as_millis() as u64);
        Ok(self.holds(set.query_async(&mut self.redis()).await?))
    }

    /// Runs one of the lab's scripts on the lock.
    pub async fn run(
        &self,
        script: Source,
        arguments: impl redis::ToRedisArgs,
    ) -> Result<bool, Problem> {
        let script = Script::new(script.text);
        let mut call = script.key(self.lock_name());
        Ok(call.arg(arguments).invoke_async(&mut self.redis()).await?)
    }

    /// Its server's mutex, once that is free. Waiting inside the mutex would stall the play.
    pub async fn free_mutex(&self) -> &tokio::sync::Mutex<()> {
        let mutex = &self.sandbox.mutexes[self.server - 1];
        let command = format!("Mutex::lock on server {}", self.server);
        loop {
            self.seat.turn("Mutex::lock").await;
            if self.holds(mutex.try_lock().is_ok()) {
                self.seat
                    .note(Store::Memory.exchange(command, "ready", "got the mutex"));
                return mutex;
            }
            self.seat
                .note(Store::Memory.exchange(&command, "pending", "mutex is taken"));
            self.seat.wait();
        }
    }

    /// Calls `record_orders`, and answers the buyer unless it says to retry.
    pub async fn record(&self, allowance: Allowance) -> Result<Recorded, Problem> {
        let (ledger, sale) = self.sandbox.books();
        let purchase = Purchase {
            buyer: self.name.parse().expect("a letter is a name"),
            quantity: self.wanted[0]
                .try_into()
                .expect("a lesson's quantity is small"),
            key: None,
        };
        self.seat.turn("record_orders").await;
        let batch = Batch::new(sale, allowance, vec![purchase], Instant::now() + LEASE);
        let recorded = SharedCommits::new(ledger).commit(batch).await?;

        let (outcome, meaning) = match &recorded.decisions[0] {
            Decision::Created(_) => ("created", "order written"),
            _ if recorded.guard_refusals > 0 => ("sold_out", "the guard refuses"),
            Decision::Refused(problem) => (problem.code(), "no unit is left"),
            _ if recorded.outdated => ("retry", "out of date"),
            _ => ("retry", "a unit is unsold"),
        };
        match &recorded.decisions[0] {
            Decision::Created(order) => self.seat.tell(Answer::Bought(order.quantity.get())),
            Decision::Refused(_) => self.seat.tell(Answer::SoldOut),
            _ => {}
        }
        let grounds = match allowance {
            Allowance::Claimed(claim) => format!("{} at epoch {}", claim.units, claim.epoch),
            Allowance::AtVersion { units, version } => format!("{units} at version {version}"),
            _ => "0".into(),
        };
        let epoch = recorded.epoch.map(|epoch| format!(", epoch {epoch}"));
        let reply = format!("{outcome}{}", epoch.unwrap_or_default());
        self.seat.note(Store::Postgres.exchange(
            format!("record_orders {grounds}"),
            reply,
            meaning,
        ));
        Ok(recorded)
    }

    /// Records what the gate gave, or asks why it gave nothing.
    pub async fn record_claim(&self, claim: Option<Claim>) -> Result<Recorded, Problem> {
        self.record(claim.into()).await
    }

    pub async fn version_and_stock(&self) -> Result<(i64, i64), Problem> {
        let (ledger, sale) = self.sandbox.books();
        self.seat.turn("SELECT").await;
        let (version, left) = ledger.version_and_stock(&sale.id).await?;
        self.seat.note(Store::Postgres.exchange(
            "SELECT version, stock - sold",
            format!("{version} {left}"),
            format!("left = {left}, v = {version}"),
        ));
        Ok((version, left))
    }

    /// The two steps of the keeper's `rebuild`.
    pub async fn rebuild(&self, seen: i64) -> Done {
        let (ledger, sale) = self.sandbox.books();
        let command = format!("raise_epoch {seen}");
        self.seat.turn("raise_epoch").await;
        let Some(raised) = ledger.raise_epoch(&sale.id, seen, false).await? else {
            self.seat
                .note(Store::Postgres.exchange(command, "no row", "already raised"));
            return Ok(());
        };
        let books = Books {
            epoch: seen + 1,
            ..raised.books
        };
        self.sandbox.number_epoch(books.epoch).await?;
        let reply = format!("epoch {}, sold {}", books.epoch, books.sold);
        self.seat
            .note(Store::Postgres.exchange(command, reply, "old claims are void"));
        Ok(self.gate.install(&books).await?)
    }
}

/// Whether the ledger left the purchase undecided.
pub fn must_retry(recorded: &Recorded) -> bool {
    recorded.decisions[0] == Decision::Retry
}
