//! One play's own sale: its keys in Redis and, if the lesson needs them, its rows in Postgres.

use std::{slice, sync::LazyLock, time::Duration};

use redis::{Script, cmd};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::{
    Destination, Exchange, Lesson, Side, Who,
    scene::{InLedger, InRedis, LockState},
    source,
};
use crate::{
    connection::Connection,
    domain::{Books, Missing, NewSale, Problem, Sale, SaleId, Strategy},
    gate::Gate,
    ledger::Ledger,
    lock::steps,
};

/// Far longer than a play takes, so that a lease ends only when the learner says so.
pub const LEASE: Duration = Duration::from_secs(60);

static INSPECT: LazyLock<Script> = LazyLock::new(|| Script::new(source::INSPECT.text));

pub struct Sandbox {
    pub id: SaleId,
    pub redis: Connection,
    /// One for each server.
    pub mutexes: [Mutex<()>; 3],
    in_postgres: Option<(Ledger, Sale)>,
    gate: Gate,
    has_lock: bool,
    has_replica: bool,
}

/// The terms of a sale that no storefront lists and nobody can guess.
pub fn new_sale(stock: i64, strategy: Strategy, guard: bool) -> NewSale {
    let name = "Lab".parse().expect("it is a name");
    let id = format!("lab-{}", Uuid::new_v4().simple());
    NewSale {
        id: id.parse().expect("it is a slug"),
        listed: false,
        strategy,
        guard: Some(guard),
        // A batch would serve its buyers in order, and so hide an unsafe strategy's race.
        batch: Some(false),
        ..NewSale::new(name, stock.try_into().expect("the lab's stocks are small"))
    }
}

impl Sandbox {
    pub async fn open(
        redis: Connection,
        ledger: Option<Ledger>,
        lesson: &Lesson,
        side: Side,
    ) -> Result<Self, Problem> {
        let variant = lesson.variant(side);
        let (strategy, guard) = variant.ledger.unwrap_or_default();
        let terms = new_sale(lesson.stock, strategy, guard);
        let mut sandbox = Self {
            id: terms.id.clone(),
            redis: redis.clone(),
            mutexes: Default::default(),
            in_postgres: None,
            gate: Gate::new(redis, &terms.id),
            has_lock: variant.has_lock,
            has_replica: lesson.faults.failovers > 0,
        };

        if let Some(ledger) = ledger {
            ledger.create_sale(&terms).await?;
            let sale = ledger.sales(slice::from_ref(&terms.id)).await?.pop();
            sandbox.in_postgres = Some((ledger, sale.ok_or(Problem::NotFound(Missing::Sale))?));
        }
        if strategy.has_gate() {
            sandbox.number_epoch(1).await?;
            let books = Books {
                id: terms.id,
                epoch: 1,
                stock: lesson.stock,
                sold: 0,
                returned: 0,
            };
            sandbox.gate.install(&books).await?;
        }
        if sandbox.has_replica {
            sandbox.copy("stock", "replica").await?;
        }
        Ok(sandbox)
    }

    pub async fn remove(&self) -> Result<(), Problem> {
        let keys = ["stock", "gate", "lock", "replica"].map(|part| self.key(part));
        let mut redis = self.redis.clone();
        let removed = cmd("DEL").arg(&keys[..]).exec_async(&mut redis).await;
        if let Some((ledger, _)) = &self.in_postgres {
            ledger.delete_sale(&self.id).await?;
        }
        Ok(removed?)
    }

    pub fn key(&self, part: &str) -> String {
        format!("seckill:{{{}}}:{part}", self.id)
    }

    pub fn ledger_and_sale(&self) -> (&Ledger, &Sale) {
        let (ledger, sale) = self.in_postgres.as_ref().expect("the variant has a ledger");
        (ledger, sale)
    }

    /// The shop's epochs are clock times, and it does not raise a recent one. The lab counts them
    /// 1, 2, 3 instead, so that a play does not depend on when or how fast it runs.
    pub async fn number_epoch(&self, epoch: i64) -> Result<(), Problem> {
        if let Some((ledger, _)) = &self.in_postgres {
            let update = sqlx::query_as("update sales set epoch = $2 where id = $1");
            let update = update.bind(&self.id).bind(epoch);
            ledger.write::<()>(update).await?;
        }
        Ok(())
    }

    pub async fn look_at_redis(&self) -> Result<InRedis, Problem> {
        let mut redis = self.redis.clone();
        let gate = self.gate.read().await?;
        let mut seen = InRedis {
            gate_stock: gate.map(|gate| gate.left),
            gate_epoch: gate.map(|gate| gate.epoch),
            ..InRedis::default()
        };
        if self.has_lock {
            let inspect = INSPECT.key(self.key("lock"));
            let lock: Option<(String, i64)> = inspect.invoke_async(&mut redis).await?;
            seen.lock = lock.map(|(owner, time_left)| LockState {
                owner,
                expires: time_left >= 0,
            });
        }
        if self.has_replica {
            let replica = self.key("replica");
            seen.replica_stock = cmd("GET").arg(replica).query_async(&mut redis).await?;
        }
        Ok(seen)
    }

    pub async fn look_at_ledger(&self) -> Result<Option<InLedger>, Problem> {
        let Some((ledger, _)) = &self.in_postgres else {
            return Ok(None);
        };
        let query = sqlx::query_as(
            "select stock - sold as available, version, epoch, returned,
                    (select coalesce(sum(quantity), 0)::bigint from orders where sale_id = $1) as units_sold
             from sales where id = $1",
        );
        Ok(ledger.read(query.bind(&self.id)).await?.pop())
    }

    /// Lets a whole lease go by, in which these buyers' watchdogs run.
    pub async fn tick(&self, watchdogs: Vec<Who>) -> Result<Exchange, Problem> {
        let (mut redis, lock) = (self.redis.clone(), self.key("lock"));
        for who in watchdogs {
            if steps::renew(&mut redis, &lock, who.name(), LEASE).await? {
                let command = format!("renew.lua {who} {}", LEASE.as_millis());
                let meaning = format!("{who}’s watchdog renews the lease");
                return Ok(Destination::Redis.exchange(command, 1, meaning));
            }
        }
        // With XX, a key that has no expiry is left alone, as it would be when real time passes.
        let mut expire = cmd("PEXPIRE");
        expire.arg(&lock).arg(0).arg("XX");
        let ended: bool = expire.query_async(&mut redis).await?;
        let meaning = match ended {
            true => "the lease ends, and the lock is free",
            false => "nothing expires",
        };
        Ok(Destination::Redis.exchange("PEXPIRE lock 0 XX", ended as u8, meaning))
    }

    /// The replica is a copy of the stock's key, on the same Redis.
    pub async fn copy(&self, from: &str, to: &str) -> Result<Exchange, Problem> {
        let mut copy = cmd("COPY");
        copy.arg(self.key(from)).arg(self.key(to)).arg("REPLACE");
        let copied: u8 = copy.query_async(&mut self.redis.clone()).await?;
        let meaning = format!("the {to} now equals the {from}");
        let command = format!("COPY {from} {to} REPLACE");
        Ok(Destination::Redis.exchange(command, copied, meaning))
    }
}
