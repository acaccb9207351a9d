//! Everyone uses one owner id, and unlocks even after a failed try.

use super::prelude::*;

pub const LESSON: Lesson = Lesson {
    name: "same-owner",
    source: source!("src/lab/lessons/same_owner.rs"),
    text: include_str!("same_owner.md"),
    servers: &[1, 2, 3],
    broken: Variant {
        buy: |me| Box::pin(broken(me)),
        sources: &[source::NO_LOCK],
        ..Variant::LOCKED
    },
    fixed: Variant {
        buy: |me| Box::pin(fixed(me)),
        sources: &[source::NO_LOCK],
        ..Variant::LOCKED
    },
    ..Lesson::USUAL
};

async fn broken(me: LabBuyer) -> Done {
    if me.set_nx("shop").await? {
        me.sell(read_check_decrement(&me.gate, &me.wanted, None).await?);
    } else {
        me.stepper.tell(Answer::Busy);
    }
    me.run(source::DELETE_IF_MINE, "shop").await.map(drop)
}

async fn fixed(me: LabBuyer) -> Done {
    if !me.try_lock().await? {
        me.stepper.tell(Answer::Busy);
        return Ok(());
    }
    me.sell(read_check_decrement(&me.gate, &me.wanted, None).await?);
    me.unlock().await
}
