//! Random purchases, repeats, payments, cancellations, restocks, expiries and faults on two
//! servers. What each client was told is then checked against Postgres.
//!
//! `SECKILL_HISTORY_OPERATIONS` makes it longer, and `SECKILL_HISTORY_SEED` makes it different.
//! The seed fixes what is asked, though not how the requests interleave.

mod check;
mod clients;
mod faults;

use fastrand::Rng;
use futures_util::future::join_all;
use seckill::internal::stack::ReplicatedPostgres;
use serde_json::json;

use self::{clients::History, faults::Fault};
use crate::support::{self, SAFE};

type World = support::World<ReplicatedPostgres>;

const CLIENTS: usize = 32;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

#[tokio::test]
async fn a_random_history_keeps_every_promise() {
    let operations = setting("SECKILL_HISTORY_OPERATIONS", 9600);
    let per_episode = (operations / Fault::ALL.len()).clamp(CLIENTS, 10_000);
    let mut rng = Rng::with_seed(setting("SECKILL_HISTORY_SEED", 1) as u64);
    let world = World::start_replicated().await;
    check::trap_overselling(&world).await;

    for (number, fault) in (1..=operations.div_ceil(per_episode)).zip(Fault::ALL.iter().cycle()) {
        if number > 1 && *fault == Fault::None {
            faults::fail_back(&world).await;
        }
        println!("episode {number}: {per_episode} operations, {fault:?}");
        episode(&world, &mut rng, per_episode, *fault).await;
    }
}

async fn episode(world: &World, rng: &mut Rng, operations: usize, fault: Fault) {
    let mut sales = Vec::new();
    for strategy in SAFE.into_iter().chain(["lua", "redis-lock"]) {
        let terms = json!({
            "strategy": strategy,
            "stock": rng.usize(10..operations / 30 + 20),
            "per_buyer_limit": ([Some(2), Some(5), None][rng.usize(..3)]),
            "hold_seconds": ([1, 600][rng.usize(..2)]),
            "batch": rng.u8(..4) > 0,
            // With no fault the guard has nothing to do, and would only hide a mistake.
            "guard": fault != Fault::None,
        });
        sales.push(world.sale(terms).await);
    }

    let history = History::new(sales, operations);
    let clients = join_all((0..CLIENTS).map(|_| history.client(world, rng.fork())));
    tokio::join!(clients, fault.inflict(world, &history));

    for sale in &history.sales {
        check::what_clients_were_told(world, &history, sale).await;
        check::every_unit_can_be_bought(world, sale, fault).await;
    }
    check::nothing_was_oversold(world).await;
}
