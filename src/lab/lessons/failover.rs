//! The replica lags, and is promoted.

use super::prelude::*;

pub const LESSON: Lesson = Lesson {
    name: "failover",
    source: source!("src/lab/lessons/failover.rs"),
    text: include_str!("failover.md"),
    faults: Faults {
        failovers: 1,
        ..Faults::NONE
    },
    broken: Variant {
        buy: |me| Box::pin(broken(me)),
        ledger: Some((Strategy::Lua, false)),
        sources: &[source::RECORD_ORDERS],
        ..Variant::USUAL
    },
    fixed: Variant {
        buy: |me| Box::pin(fixed(me)),
        ledger: Some((Strategy::Lua, true)),
        sources: &[source::RECORD_ORDERS],
        ..Variant::USUAL
    },
    ..Lesson::USUAL
};

async fn broken(me: LabBuyer) -> Done {
    // The sale has `guard: false`, so Postgres writes whatever the gate allowed.
    let claim = lua::take(&me.gate, &me.wanted).await?;
    if must_retry(&me.record_claim(claim).await?) {
        me.stepper.tell(Answer::Busy);
    }
    Ok(())
}

async fn fixed(me: LabBuyer) -> Done {
    // The same calls, on a sale with `guard: true`. See `sale.guard` in `record_orders`.
    broken(me).await
}
