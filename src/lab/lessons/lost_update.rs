//! Two Postgres transactions each write a value that they computed.

use super::prelude::*;
use crate::{lab::Destination, ledger::Allowance, strategy::units_that_fit};

pub const LESSON: Lesson = Lesson {
    name: "lost-update",
    source: source!("src/lab/lessons/lost_update.rs"),
    text: include_str!("lost_update.md"),
    broken: Variant {
        buy: |me| Box::pin(broken(me)),
        ledger: Some((Strategy::DbOptimistic, false)),
        ..Variant::USUAL
    },
    fixed: Variant {
        buy: |me| Box::pin(fixed(me)),
        ledger: Some((Strategy::DbOptimistic, false)),
        sources: &[
            source!("src/strategy/db_optimistic.rs"),
            source::RECORD_ORDERS,
        ],
        ..Variant::USUAL
    },
    ..Lesson::USUAL
};

async fn broken(me: LabBuyer) -> Done {
    let (ledger, sale) = me.sandbox.ledger_and_sale();

    me.stepper.pause_before("SELECT").await;
    let mut transaction = ledger.begin().await?;
    let read = sqlx::query_as("select stock - sold from sales where id = $1").bind(&sale.id);
    let (left,): (i64,) = transaction.run(read).await?[0];
    me.stepper.note(Destination::Postgres.exchange(
        "BEGIN; SELECT stock - sold",
        left,
        format!("left = {left}"),
    ));
    if left < 1 {
        me.stepper.tell(Answer::SoldOut);
        return transaction.commit().await;
    }

    me.stepper.pause_before("UPDATE").await;
    let write = sqlx::query_as(
        "with sale as (update sales set sold = stock - $2 where id = $1)
         insert into orders (id, sale_id, buyer, number, quantity, status, created_at, expires_at)
         values (gen_random_uuid(), $1, $3, $4, 1, 'paid', now(), now())",
    );
    let write = write
        .bind(&sale.id)
        .bind(left - 1)
        .bind(me.name)
        .bind(me.who as i64 + 1);
    transaction.run::<()>(write).await?;
    transaction.commit().await?;
    me.stepper.note(Destination::Postgres.exchange(
        "UPDATE; INSERT; COMMIT",
        "COMMIT",
        format!("wrote {}", left - 1),
    ));
    me.stepper.tell(Answer::Bought(1));
    Ok(())
}

async fn fixed(me: LabBuyer) -> Done {
    loop {
        let (version, left) = me.version_and_stock().await?;
        let units = units_that_fit(&me.wanted, left);
        let recorded = me.record(Allowance::AtVersion { units, version }).await?;
        if !must_retry(&recorded) {
            return Ok(());
        }
    }
}
