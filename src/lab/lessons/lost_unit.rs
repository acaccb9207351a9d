//! Redis and Postgres are written separately.

use super::prelude::*;

pub const LESSON: Lesson = Lesson {
    name: "lost-unit",
    source: source!("src/lab/lessons/lost_unit.rs"),
    text: include_str!("lost_unit.md"),
    faults: Faults {
        crashes: 1,
        ..Faults::NONE
    },
    breach: sold_out_with_a_unit_unsold,
    broken: Variant {
        buy: |me| Box::pin(broken(me)),
        ledger: Some((Strategy::Lua, true)),
        ..Variant::USUAL
    },
    fixed: Variant {
        buy: |me| Box::pin(fixed(me)),
        ledger: Some((Strategy::Lua, true)),
        sources: &[source!("src/shop/keeper.rs"), source::RECORD_ORDERS],
        ..Variant::USUAL
    },
    ..Lesson::USUAL
};

async fn broken(me: LabBuyer) -> Done {
    match lua::take(&me.gate, &me.wanted).await? {
        None => me.stepper.tell(Answer::SoldOut),
        claim => _ = me.record_claim(claim).await?,
    }
    Ok(())
}

async fn fixed(me: LabBuyer) -> Done {
    for first_try in [true, false] {
        let claim = lua::take(&me.gate, &me.wanted).await?;
        let recorded = me.record_claim(claim).await?;
        if !must_retry(&recorded) {
            return Ok(());
        }
        // The shop first waits a moment, in case the missing unit is only on its way.
        if let (true, None, Some(epoch)) = (first_try, claim, recorded.epoch) {
            me.rebuild(epoch).await?;
        }
    }
    me.stepper.tell(Answer::Busy);
    Ok(())
}

fn sold_out_with_a_unit_unsold(_: &Scene, _: Move, after: &Scene) -> Option<String> {
    let mut buyers = after.each_buyer();
    let (who, _) = buyers.find(|(_, buyer)| buyer.answer == Some(Answer::SoldOut))?;
    (after.is_over() && after.units_sold() < after.stock)
        .then(|| format!("Lost unit: {who} was told “sold out”, and nothing was ever sold."))
}
