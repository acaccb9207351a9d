//! A mutex belongs to one process.

use super::prelude::*;
use crate::strategy::process_mutex;

pub const LESSON: Lesson = Lesson {
    name: "two-servers",
    source: source!("src/lab/lessons/two_servers.rs"),
    text: include_str!("two_servers.md"),
    servers: &[1, 1, 2],
    broken: Variant {
        buy: |me| Box::pin(broken(me)),
        sources: &[source!("src/strategy/process_mutex.rs"), source::NO_LOCK],
        ..Variant::USUAL
    },
    fixed: Variant {
        buy: |me| Box::pin(fixed(me)),
        sources: &[source::NO_LOCK],
        ..Variant::LOCKED
    },
    ..Lesson::USUAL
};

async fn broken(me: LabBuyer) -> Done {
    let mutex = me.free_mutex().await;
    me.sell(process_mutex::take(&me.gate, mutex, &me.wanted).await?);
    Ok(())
}

async fn fixed(me: LabBuyer) -> Done {
    me.lock().await?;
    me.sell(read_check_decrement(&me.gate, &me.wanted, None).await?);
    me.unlock().await
}
