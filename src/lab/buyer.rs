//! What a lesson's buyer can do. Each command to Redis, and each call to Postgres, is one step.

use std::sync::Arc;

use redis::Script;
use tokio::time::Instant;

use super::{
    Answer, Destination, Lesson, SourceFile, Who,
    sandbox::{LEASE, Sandbox},
    stepper::{SteppedRedis, Stepper},
};
use crate::{
    domain::{Books, Claim, Problem, Purchase},
    gate::Gate,
    ledger::{Allowance, Batch, Decision, NewEpoch, Recorded, SharedCommits},
    lock::steps::{self, Attempt},
};

pub type Done = Result<(), Problem>;

pub struct LabBuyer {
    pub who: Who,
    /// The buyer also uses this as the lock's owner id.
    pub name: &'static str,
    pub wanted: [i64; 1],
    pub gate: Gate<SteppedRedis>,
    pub stepper: Stepper,
    pub sandbox: Arc<Sandbox>,
    server: usize,
    redis: SteppedRedis,
}

impl LabBuyer {
    pub fn new(who: Who, lesson: &Lesson, sandbox: Arc<Sandbox>, stepper: Stepper) -> Self {
        let redis = SteppedRedis {
            redis: sandbox.redis.clone(),
            stepper: stepper.clone(),
        };
        Self {
            who,
            name: who.name(),
            wanted: [lesson.quantity],
            gate: Gate::new(redis.clone(), &sandbox.id),
            server: lesson.servers[who as usize],
            stepper,
            sandbox,
            redis,
        }
    }

    pub fn redis(&self) -> SteppedRedis {
        self.redis.clone()
    }

    pub fn lock_name(&self) -> &str {
        self.gate.lock_name()
    }

    /// Answers the buyer with what the gate gave.
    pub fn sell(&self, claim: Option<Claim>) {
        let answer = claim.map_or(Answer::Refused, |claim| Answer::Bought(claim.units));
        self.stepper.tell(answer);
    }

    /// StepperNotes whether the buyer now believes that it holds the lock, and returns that.
    pub fn set_holds_lock(&self, lock: bool) -> bool {
        self.stepper.notes().state.holds_lock = lock;
        lock
    }

    /// From now on a tick renews the lease, unless this buyer is frozen or gone.
    pub fn start_watchdog(&self) {
        self.stepper.notes().state.has_watchdog = true;
    }

    /// One try at the shop's own lock.
    pub async fn try_lock(&self) -> Result<bool, Problem> {
        let attempt =
            steps::try_acquire(&mut self.redis(), self.lock_name(), self.name, LEASE).await?;
        Ok(self.set_holds_lock(matches!(attempt, Attempt::Acquired { .. })))
    }

    pub async fn lock(&self) -> Done {
        while !self.try_lock().await? {
            self.stepper.wait();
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
        Ok(self.set_holds_lock(set.query_async(&mut self.redis()).await?))
    }

    /// Runs one of the lab's scripts on the lock.
    pub async fn run(
        &self,
        script: SourceFile,
        arguments: impl redis::ToRedisArgs,
    ) -> Result<bool, Problem> {
        let script = Script::new(script.text);
        let mut call = script.key(self.lock_name());
        Ok(call.arg(arguments).invoke_async(&mut self.redis()).await?)
    }

    /// Returns its server's mutex once that is free. The buyer waits here, in steps, because
    /// waiting inside the mutex would block the whole play.
    pub async fn free_mutex(&self) -> &tokio::sync::Mutex<()> {
        let mutex = &self.sandbox.mutexes[self.server - 1];
        let command = format!("Mutex::lock on server {}", self.server);
        loop {
            self.stepper.pause_before("Mutex::lock").await;
            if self.set_holds_lock(mutex.try_lock().is_ok()) {
                self.stepper
                    .note(Destination::Memory.exchange(command, "ready", "got the mutex"));
                return mutex;
            }
            self.stepper
                .note(Destination::Memory.exchange(&command, "pending", "mutex is taken"));
            self.stepper.wait();
        }
    }

    /// Calls `record_orders`, and answers the buyer unless it says to retry.
    pub async fn record(&self, allowance: Allowance) -> Result<Recorded, Problem> {
        let (ledger, sale) = self.sandbox.ledger_and_sale();
        let purchase = Purchase {
            buyer: self.name.parse().expect("a letter is a name"),
            quantity: self.wanted[0]
                .try_into()
                .expect("a lesson's quantity is small"),
            key: None,
        };
        self.stepper.pause_before("record_orders").await;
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
            Decision::Created(order) => self.stepper.tell(Answer::Bought(order.quantity.get())),
            Decision::Refused(_) => self.stepper.tell(Answer::SoldOut),
            _ => {}
        }
        let grounds = match allowance {
            Allowance::Claimed(claim) => format!("{} at epoch {}", claim.units, claim.epoch),
            Allowance::AtVersion { units, version } => format!("{units} at version {version}"),
            _ => "0".into(),
        };
        let epoch = recorded.epoch.map(|epoch| format!(", epoch {epoch}"));
        let reply = format!("{outcome}{}", epoch.unwrap_or_default());
        self.stepper.note(Destination::Postgres.exchange(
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
        let (ledger, sale) = self.sandbox.ledger_and_sale();
        self.stepper.pause_before("SELECT").await;
        let (version, left) = ledger.version_and_stock(&sale.id).await?;
        self.stepper.note(Destination::Postgres.exchange(
            "SELECT version, stock - sold",
            format!("{version} {left}"),
            format!("left = {left}, v = {version}"),
        ));
        Ok((version, left))
    }

    /// The two steps of the keeper's `rebuild`.
    pub async fn rebuild(&self, seen: i64) -> Done {
        let (ledger, sale) = self.sandbox.ledger_and_sale();
        let command = format!("raise_epoch {seen}");
        self.stepper.pause_before("raise_epoch").await;
        let new_epoch = NewEpoch {
            sale: sale.id.clone(),
            seen,
            gate_missing: false,
        };
        let Some(raised) = SharedCommits::new(ledger).commit(new_epoch).await? else {
            self.stepper
                .note(Destination::Postgres.exchange(command, "no row", "already raised"));
            return Ok(());
        };
        let books = Books {
            epoch: seen + 1,
            ..raised.books
        };
        self.sandbox.number_epoch(books.epoch).await?;
        let reply = format!("epoch {}, sold {}", books.epoch, books.sold);
        self.stepper
            .note(Destination::Postgres.exchange(command, reply, "old claims are void"));
        Ok(self.gate.install(&books).await?)
    }
}

/// Whether the ledger left the purchase undecided.
pub fn must_retry(recorded: &Recorded) -> bool {
    recorded.decisions[0] == Decision::Retry
}
