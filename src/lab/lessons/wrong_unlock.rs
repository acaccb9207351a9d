//! The release is a `GET` and then a `DEL`.

use super::prelude::*;

pub const LESSON: Lesson = Lesson {
    name: "wrong-unlock",
    source: source!("src/lab/lessons/wrong_unlock.rs"),
    text: include_str!("wrong_unlock.md"),
    faults: Faults {
        ticks: 1,
        ..Faults::NONE
    },
    breach: deletes_anothers_lock,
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
    while !me.set_nx(me.name).await? {
        me.stepper.wait();
    }
    me.sell(lua::take(&me.gate, &me.wanted).await?);

    let (lock, mut redis) = (me.lock_name(), me.redis());
    let owner: Option<String> = redis::cmd("GET").arg(lock).query_async(&mut redis).await?;
    if owner.as_deref() == Some(me.name) {
        redis::cmd("DEL").arg(lock).exec_async(&mut redis).await?;
    }
    Ok(())
}

async fn fixed(me: LabBuyer) -> Done {
    me.lock().await?;
    me.sell(lua::take(&me.gate, &me.wanted).await?);
    me.unlock().await
}

fn deletes_anothers_lock(before: &Scene, made: Move, after: &Scene) -> Option<String> {
    let (who, (holder, _)) = (made.who()?, before.holder()?);
    (who != holder && after.redis.lock.is_none())
        .then(|| format!("Wrong unlock: {who} deleted the lock that {holder} holds."))
}
