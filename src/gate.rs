//! The shop's Redis: for each sale, a count of the units left.
//!
//! The gate keeps the crowd away from the sale's row in Postgres. It holds nothing else, so it can
//! be built anew from the ledger at any moment, in one step, however many orders there are.

use std::{sync::LazyLock, time::Duration};

use redis::{ErrorKind, RedisError, RedisResult, Script, aio::ConnectionLike};

use crate::{
    connection::Connection,
    domain::{Books, Claim, GATE_LIFETIME, SaleId},
    lock::Guard,
    logs,
};

macro_rules! script {
    ($file:literal) => {
        LazyLock::new(|| Script::new(include_str!(concat!("../lua/gate/", $file))))
    };
}
static TAKE: LazyLock<Script> = script!("take.lua");
static READ: LazyLock<Script> = script!("read.lua");
static DECREMENT: LazyLock<Script> = script!("decrement.lua");
static ADMIT: LazyLock<Script> = script!("admit.lua");
static GIVE_BACK: LazyLock<Script> = script!("give_back.lua");
static INSTALL: LazyLock<Script> = script!("install.lua");

/// One sale's gate.
#[derive(Clone)]
pub struct Gate<C = Connection> {
    redis: C,
    /// The braces in them keep all three in one slot of a cluster.
    keys: [String; 3],
}

/// The gate at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GateState {
    pub epoch: i64,
    pub left: i64,
    pub returned: i64,
}

/// Who claims to hold the sale's lock.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Id(&'a str),
    /// The guard adds its id itself. It then knows whether a write is still on its way.
    Guard(&'a Guard),
}

impl<C: ConnectionLike + Clone> Gate<C> {
    pub fn new(redis: C, sale: &SaleId) -> Self {
        let keys = ["stock", "gate", "lock"].map(|part| format!("seckill:{{{sale}}}:{part}"));
        Self { redis, keys }
    }

    pub fn lock_name(&self) -> &str {
        &self.keys[2]
    }

    /// Takes each of the quantities that fits, in one atomic step.
    pub async fn take(&self, wanted: &[i64]) -> RedisResult<Option<Claim>> {
        self.ask(&TAKE, wanted).await.map(claim)
    }

    /// `None` if the gate is missing or damaged.
    pub async fn read(&self) -> RedisResult<Option<GateState>> {
        self.ask(&READ, None::<i64>).await.map(state)
    }

    /// Takes units unchecked. It does nothing if the gate was rebuilt since it was `seen`, or if
    /// an `owner` is given and does not hold the sale's lock.
    pub async fn decrement(
        &self,
        seen: GateState,
        units: i64,
        owner: Option<Owner<'_>>,
    ) -> RedisResult<Option<Claim>> {
        let mut call = DECREMENT.key(&self.keys[..]);
        call.arg(seen.epoch).arg(units);
        let redis = &mut self.redis.clone();
        let reply = match owner {
            None => call.invoke_async(redis).await,
            Some(Owner::Id(id)) => call.arg(id).invoke_async(redis).await,
            Some(Owner::Guard(guard)) => guard.invoke(call).await,
        };
        missing_if_damaged(reply).map(claim)
    }

    /// Makes `id` the only owner who may decrement, for `time`. It is for a lock outside Redis.
    pub async fn admit(&self, id: &str, time: Duration) -> RedisResult<()> {
        self.run(&ADMIT, (id, time.as_millis())).await
    }

    /// Sets the stock to what was `seen` less `units`, whatever it has become since.
    pub async fn overwrite(&self, seen: GateState, units: i64) -> RedisResult<Option<Claim>> {
        let left = seen.left - units;
        let mut set = redis::cmd("SET");
        set.arg(&self.keys[0]).arg(left).arg("XX").arg("KEEPTTL");
        let done: bool = set.query_async(&mut self.redis.clone()).await?;
        Ok(done.then_some(Claim {
            epoch: seen.epoch,
            units,
            left,
        }))
    }

    /// Catches up with the units that the ledger has `returned` in all, and reads the gate.
    pub async fn give_back(&self, epoch: i64, returned: i64) -> RedisResult<Option<GateState>> {
        self.ask(&GIVE_BACK, (epoch, returned, GATE_LIFETIME))
            .await
            .map(state)
    }

    /// Builds the gate from the books, unless one of their epoch or a later one is there.
    pub async fn install(&self, books: &Books) -> RedisResult<()> {
        self.build(books, None).await
    }

    /// The same over a gate of any other epoch. Only the ledger knows which epoch is the right one.
    pub async fn replace(&self, books: &Books) -> RedisResult<()> {
        self.build(books, Some("replace")).await
    }

    async fn build(&self, books: &Books, how: Option<&str>) -> RedisResult<()> {
        let left = books.stock - books.sold;
        self.run(
            &INSTALL,
            (books.epoch, left, books.returned, GATE_LIFETIME, how),
        )
        .await
    }

    /// Builds a gate, takes from it and removes it, to see that Redis allows all that.
    pub async fn try_out(&self) -> RedisResult<()> {
        self.run::<()>(&INSTALL, (1, 1, 0, 10)).await?;
        self.run::<()>(&TAKE, 1).await?;
        self.run::<()>(&GIVE_BACK, (1, 1, 10)).await?;
        self.remove().await
    }

    pub async fn remove(&self) -> RedisResult<()> {
        redis::cmd("DEL")
            .arg(&self.keys[..2])
            .exec_async(&mut self.redis.clone())
            .await
    }

    async fn ask(
        &self,
        script: &Script,
        arguments: impl redis::ToRedisArgs,
    ) -> RedisResult<Option<(i64, i64, i64)>> {
        missing_if_damaged(self.run(script, arguments).await)
    }

    async fn run<T: redis::FromRedisValue>(
        &self,
        script: &Script,
        arguments: impl redis::ToRedisArgs,
    ) -> RedisResult<T> {
        let mut call = script.key(&self.keys[..]);
        call.arg(arguments);
        call.invoke_async(&mut self.redis.clone()).await
    }
}

/// A gate whose keys hold something else than we put there counts as missing.
fn missing_if_damaged<T>(reply: RedisResult<Option<T>>) -> RedisResult<Option<T>> {
    match reply {
        Err(error) if shows_damage(&error) => {
            logs::store_failed("Redis", &error);
            Ok(None)
        }
        figures => figures,
    }
}

/// Whether a script failed on what it read, or returned something that is no number.
fn shows_damage(error: &RedisError) -> bool {
    matches!(error.code(), Some("ERR" | "WRONGTYPE"))
        || matches!(
            error.kind(),
            ErrorKind::Parse | ErrorKind::UnexpectedReturnType
        )
}

fn state(figures: Option<(i64, i64, i64)>) -> Option<GateState> {
    figures.map(|(epoch, left, returned)| GateState {
        epoch,
        left,
        returned,
    })
}

fn claim(figures: Option<(i64, i64, i64)>) -> Option<Claim> {
    let claim = figures.map(|(epoch, units, left)| Claim { epoch, units, left });
    claim.filter(|claim| claim.units > 0)
}
