//! The faults, and how they are timed so that each comes in the middle of a sale.

use std::{fmt, str::FromStr, time::Duration};

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{LocalStack, answer::Click, crowd::Load, timing::millis, words::duration};
use crate::{domain::Invalid, stack::Service};

const OUTAGE: Duration = Duration::from_millis(500);
/// Longer than the lease of a sale's lock.
const FREEZE: Duration = Duration::from_secs(4);
/// Longer than a session of 4 s, whose end ZooKeeper notices up to 2 s late.
const FREEZE_WITH_ZOOKEEPER: Duration = Duration::from_secs(7);
/// What `slow-link` adds to a round trip, and for how long.
const SLOW_ROUND_TRIP: Duration = Duration::from_millis(500);
const SLOW_FOR: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    KillServer,
    FreezeServer,
    FlushRedis,
    RollbackRedis,
    FailoverRedis,
    RestartPostgres,
    FailoverPostgres,
    DropReplies,
    SlowLink,
}

/// A fault as it happened. `drop-replies` happens once for each link that it can reach.
#[derive(Clone, Debug, Serialize)]
pub struct FaultEvent {
    pub fault: Fault,
    pub round: u32,
    pub what: String,
    /// From the start of the round.
    pub at_ms: f64,
    pub units_sold_before: i64,
    pub lasted_ms: f64,
    /// From its end until a new click got an order, if one did.
    pub recovery_ms: Option<f64>,
    /// From its end to the round's last order.
    pub last_order_ms: Option<f64>,
}

impl Fault {
    pub const ALL: [Self; 9] = [
        Self::KillServer,
        Self::FreezeServer,
        Self::FlushRedis,
        Self::RollbackRedis,
        Self::FailoverRedis,
        Self::RestartPostgres,
        Self::FailoverPostgres,
        Self::DropReplies,
        Self::SlowLink,
    ];
    /// Enough for a click in every slice of the sale, however many events the fault has.
    pub(super) const ORDERS_NEEDED: u32 = 10;

    pub fn name(self) -> &'static str {
        match self {
            Self::KillServer => "kill-server",
            Self::FreezeServer => "freeze-server",
            Self::FlushRedis => "flush-redis",
            Self::RollbackRedis => "rollback-redis",
            Self::FailoverRedis => "failover-redis",
            Self::RestartPostgres => "restart-postgres",
            Self::FailoverPostgres => "failover-postgres",
            Self::DropReplies => "drop-replies",
            Self::SlowLink => "slow-link",
        }
    }
}

/// Cuts the sale into slices of clicks. Each event gets three: one is answered before it, one is on
/// its way when it begins, and one is sent while it lasts. The rest come later, and show the recovery.
pub(super) async fn inject_all(
    stack: &LocalStack,
    load: &Load,
    over: &CancellationToken,
) -> Result<Vec<FaultEvent>> {
    let parts = |fault| {
        if fault == Fault::DropReplies {
            stack.lossy_links().len()
        } else {
            1
        }
    };
    let faults = load.plan.faults.iter();
    let planned: Vec<_> = faults
        .flat_map(|&fault| (0..parts(fault)).map(move |part| (fault, part)))
        .collect();
    let slice = load.plan.clicks_while_in_stock() / (3 * planned.len() as u32 + 1);
    let mut events = Vec::new();

    for (fault, part) in planned {
        if let Fault::FailoverRedis | Fault::RollbackRedis | Fault::FailoverPostgres = fault {
            stack.mend().await?;
        }
        if fault == Fault::RollbackRedis {
            stack
                .redis
                .primary_of(&load.sale)
                .await?
                .query::<()>(&["SAVE"])
                .await?;
        }
        let trigger = (3 * events.len() as u32 + 1) * slice;
        load.permits.add_permits(2 * slice as usize);
        let mut progress = load.progress.subscribe();
        let reached = async {
            progress
                .wait_for(|progress| progress.answered >= trigger)
                .await
                .map(|now| *now)
        };
        let Some(Ok(before)) = over.run_until_cancelled(reached).await else {
            break;
        };

        load.permits.add_permits(slice as usize);
        let began = Instant::now();
        let what = inject(stack, load, fault, part)
            .await
            .with_context(|| format!("{fault} went wrong"))?;
        // The crowd's patience runs from the fault's end.
        load.progress.send_modify(|_| {});
        events.push(FaultEvent {
            fault,
            round: before.round,
            what,
            at_ms: millis(load.micros(began)),
            units_sold_before: before.units_sold,
            lasted_ms: millis(began.elapsed().as_micros() as u64),
            recovery_ms: None,
            last_order_ms: None,
        });
    }
    Ok(events)
}

/// Returns once the fault is over, and says what was done.
async fn inject(stack: &LocalStack, load: &Load, fault: Fault, part: usize) -> Result<String> {
    let sale = &load.sale;
    let index = fastrand::usize(..stack.servers.len());
    let (server, number) = (&stack.servers[index], index + 1);
    Ok(match fault {
        Fault::KillServer => {
            crash_and_restart(server).await?;
            format!("killed server {number} and started it again")
        }
        Fault::FreezeServer => {
            server.freeze();
            match load.plan.zookeeper {
                Some(_) => sleep(FREEZE_WITH_ZOOKEEPER).await,
                None => sleep(FREEZE).await,
            }
            server.thaw();
            format!("froze server {number}")
        }
        Fault::FlushRedis => {
            stack
                .redis
                .primary_of(sale)
                .await?
                .query::<()>(&["FLUSHALL"])
                .await?;
            "emptied Redis".into()
        }
        Fault::RollbackRedis => {
            stack.redis.primary_of(sale).await?.restart().await?;
            "restarted Redis from an old snapshot".into()
        }
        Fault::FailoverRedis => {
            stack.redis.fail_over(sale).await?;
            "killed the primary Redis; a replica took over".into()
        }
        Fault::RestartPostgres => {
            crash_and_restart(stack.postgres.primary()).await?;
            "crashed Postgres and started it again".into()
        }
        Fault::FailoverPostgres => {
            stack.postgres.fail_over().await?;
            "killed the primary Postgres; a replica took over".into()
        }
        Fault::SlowLink => {
            stack.set_distance(load.plan.distance() + SLOW_ROUND_TRIP);
            sleep(SLOW_FOR).await;
            stack.set_distance(load.plan.distance());
            let added = SLOW_ROUND_TRIP.as_millis();
            format!("added {added} ms to each trip to Redis and Postgres")
        }
        Fault::DropReplies => {
            let (whose, proxies) = &stack.lossy_links()[part];
            proxies.iter().for_each(|proxy| proxy.drop_replies());
            sleep(OUTAGE).await;
            proxies.iter().for_each(|proxy| proxy.resume());
            format!("lost every reply from {whose}")
        }
    })
}

async fn crash_and_restart(service: &Service) -> Result<()> {
    service.kill();
    sleep(OUTAGE).await;
    service.restart().await
}

impl FaultEvent {
    /// `orders` are the round's first confirmations, the earliest first.
    pub(super) fn time_recovery(&mut self, orders: &[&Click]) {
        let end = self.at_ms + self.lasted_ms;
        // An order that was already on its way says nothing about recovery.
        let mut later = orders.iter().filter(|click| millis(click.sent) >= end);
        let since_end =
            |click: &&Click| ((millis(click.answered) - end).max(0.0) * 10.0).round() / 10.0;
        (self.recovery_ms, self.last_order_ms) =
            (later.next().map(since_end), orders.last().map(since_end));
    }

    pub fn recovery(&self) -> String {
        self.recovery_ms.map_or("no order after it".into(), |ms| {
            format!("selling {} later", duration(ms))
        })
    }
}

impl FromStr for Fault {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = text.trim().to_lowercase().replace(['_', ' '], "-");
        let known = Self::ALL.into_iter().find(|fault| fault.name() == name);
        known.ok_or_else(|| Invalid::NotOneOf(Self::ALL.map(Self::name).into()))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Fault {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
