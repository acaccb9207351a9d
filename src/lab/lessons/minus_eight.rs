//! The check and the decrement are two commands.

use super::prelude::*;
use crate::strategy::no_lock;

pub const LESSON: Lesson = Lesson {
    name: "minus-eight",
    source: source!("src/lab/lessons/minus_eight.rs"),
    text: include_str!("minus_eight.md"),
    stock: 10,
    quantity: 9,
    broken: Variant {
        buy: |me| Box::pin(broken(me)),
        sources: &[source::NO_LOCK],
        ..Variant::USUAL
    },
    fixed: Variant {
        buy: |me| Box::pin(fixed(me)),
        sources: &[source!("src/strategy/lua.rs")],
        ..Variant::USUAL
    },
    ..Lesson::USUAL
};

async fn broken(me: LabBuyer) -> Done {
    me.sell(no_lock::take(&me.gate, &me.wanted).await?);
    Ok(())
}

async fn fixed(me: LabBuyer) -> Done {
    me.sell(lua::take(&me.gate, &me.wanted).await?);
    Ok(())
}
