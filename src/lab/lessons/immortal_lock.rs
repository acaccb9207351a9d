//! The lock never gets its expiry.

use super::prelude::*;
use crate::lab::sandbox::LEASE;

pub const LESSON: Lesson = Lesson {
    name: "immortal-lock",
    source: source!("src/lab/lessons/immortal_lock.rs"),
    text: include_str!("immortal_lock.md"),
    faults: Faults {
        ticks: 1,
        crashes: 1,
        ..Faults::NONE
    },
    breach: outlives_its_holder,
    broken: Variant {
        buy: |me| Box::pin(broken(me)),
        ..Variant::LOCKED
    },
    fixed: Variant {
        buy: |me| Box::pin(fixed(me)),
        ..Variant::LOCKED
    },
    ..Lesson::USUAL
};

async fn broken(me: LabBuyer) -> Done {
    let arguments = (me.name, LEASE.as_millis() as u64);
    while !me.set_holds_lock(me.run(source::SETNX_THEN_EXPIRE, arguments).await?) {
        me.stepper.wait();
    }
    me.sell(lua::take(&me.gate, &me.wanted).await?);
    me.run(source::DELETE_IF_MINE, me.name).await.map(drop)
}

async fn fixed(me: LabBuyer) -> Done {
    me.lock().await?;
    me.sell(lua::take(&me.gate, &me.wanted).await?);
    me.unlock().await
}

fn outlives_its_holder(_: &Scene, made: Move, after: &Scene) -> Option<String> {
    let (who, holder) = after.holder()?;
    (made == Move::Tick && holder.life == Life::Crashed)
        .then(|| format!("Locked for ever: {who} is gone, and its lock did not expire."))
}
