//! The write trusts the lease.

use super::prelude::*;

pub const LESSON: Lesson = Lesson {
    name: "frozen-holder",
    source: source!("src/lab/lessons/frozen_holder.rs"),
    text: include_str!("frozen_holder.md"),
    faults: Faults {
        ticks: 2,
        freezes: 1,
        ..Faults::NONE
    },
    broken: Variant {
        buy: |me| Box::pin(broken(me)),
        sources: &[source::NO_LOCK],
        ..Variant::LOCKED
    },
    fixed: Variant {
        buy: |me| Box::pin(fixed(me)),
        sources: &[source::NO_LOCK, source::REDIS_LOCK],
        ..Variant::LOCKED
    },
    ..Lesson::USUAL
};

async fn broken(me: LabBuyer) -> Done {
    me.lock().await?;
    me.start_watchdog();
    me.sell(read_check_decrement(&me.gate, &me.wanted, None).await?);
    me.unlock().await
}

async fn fixed(me: LabBuyer) -> Done {
    me.lock().await?;
    me.start_watchdog();
    let owner = Some(Owner::Id(me.name));
    me.sell(read_check_decrement(&me.gate, &me.wanted, owner).await?);
    me.unlock().await
}
