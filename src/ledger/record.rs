//! The call to `sql/record_orders.sql`: lays batches of purchases out as its arguments, and reads
//! its answer. Every decision is made there.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use sqlx::{Encode, Postgres, QueryBuilder, Type};
use tokio::time::Instant;
use tracing::{Instrument, info_span};
use uuid::Uuid;

use super::{
    Allowance, Batch, Decision, Ledger, Recorded, SaleWrite, Tried, statement::QUERY_TIMEOUT,
};
use crate::{
    batch::Limits,
    domain::{Key, Missing, Order, Problem, Purchase, Status, Time},
};

#[derive(sqlx::FromRow)]
struct RecordedRow {
    decisions: Option<Vec<String>>,
    repeated_orders: Option<String>,
    newest: Option<i64>,
    decided_at: Time,
    held_until: Option<Time>,
    outdated: bool,
    units_returned: Option<i64>,
    guard_refused: i64,
    sale_epoch: Option<i64>,
}

impl SaleWrite for Batch {
    type Done = Recorded;

    const LIMITS: Limits = Limits {
        size: 256,
        at_once: 2,
    };

    async fn commit(
        ledger: &Ledger,
        batches: &[Arc<Self>],
        wait: bool,
    ) -> Result<Vec<Tried<Recorded>>, Problem> {
        let (sales, mut call) = call(ledger, batches, wait);
        let writing = ledger.write::<RecordedRow>(call.build_query_as());
        let span = info_span!("record_orders", sales = sales.join(" "));
        let rows = writing.instrument(span).await?;
        ledger.clock.set(rows[0].decided_at);
        let answers = rows.into_iter().zip(batches);
        answers.map(|(row, batch)| row.read(batch)).collect()
    }
}

/// The batches' sales, and the call.
fn call<'a>(
    ledger: &Ledger,
    batches: &'a [Arc<Batch>],
    wait: bool,
) -> (Vec<&'a str>, QueryBuilder<Postgres>) {
    let (mut sales, mut may_sell, mut slots) = (Vec::new(), Vec::new(), HashMap::new());
    let (mut batch_sales, mut last_purchases, mut purchases) = (Vec::new(), Vec::new(), Vec::new());
    for batch in batches {
        let slot = *slots.entry(&batch.sale).or_insert_with(|| {
            sales.push(batch.sale.as_str());
            may_sell.push(false);
            sales.len() as i32
        });
        may_sell[slot as usize - 1] |= batch.allowance.may_sell();
        purchases.extend(batch.purchases.iter().map(|purchase| (slot, purchase)));
        batch_sales.push(slot);
        last_purchases.push(purchases.len() as i32);
    }
    let gives_up = Instant::now() + QUERY_TIMEOUT;
    let deadline = |batch: &Arc<Batch>| ledger.clock.time_of(batch.deadline.min(gives_up));
    let (batches, purchases) = (|| batches.iter(), || purchases.iter());
    let allowances = || batches().map(|batch| batch.allowance);
    let same_key = |&(slot, it): &(i32, &'a Purchase)| Some((slot, &it.buyer, it.key.as_ref()?));

    let mut call = Call(QueryBuilder::new("select * from record_orders(wait => "));
    call.0.push_bind(wait);
    call.array("sale_ids", &sales)
        .array("may_sell", may_sell)
        .array("batch_sales", batch_sales)
        .array("sale_created_ats", batches().map(|it| it.sale_created_at))
        .array("deadlines", batches().map(deadline))
        .array("allowances", allowances().map(Allowance::units))
        .array(
            "claim_epochs",
            allowances().map(|it| Some(it.claim()?.epoch)),
        )
        .array("gate_stocks", allowances().map(|it| Some(it.claim()?.left)))
        .array("seen_versions", allowances().map(Allowance::version))
        .array("last_purchases", last_purchases)
        .array("purchase_sales", purchases().map(|(slot, _)| *slot))
        .array("ids", batches().flat_map(|batch| &batch.order_ids))
        .array("buyers", purchases().map(|(_, it)| it.buyer.as_str()))
        .array(
            "keys",
            purchases().map(|(_, it)| it.key.as_ref().map(Key::as_str)),
        )
        .array("quantities", purchases().map(|(_, it)| it.quantity.get()))
        .array(
            "buyer_slots",
            first_positions(purchases().map(|(slot, it)| Some((slot, &it.buyer)))),
        )
        .array("key_slots", first_positions(purchases().map(same_key)));
    call.0.push(")");
    (sales, call.0)
}

/// A call whose arguments are given by name.
struct Call(QueryBuilder<Postgres>);

impl Call {
    fn array<'q, T>(&mut self, name: &str, items: impl IntoIterator<Item = T>) -> &mut Self
    where
        Vec<T>: Encode<'q, Postgres> + Type<Postgres>,
    {
        self.0.push(", ").push(name).push(" => ");
        self.0.push_bind(Vec::from_iter(items));
        self
    }
}

/// For each item, where the first equal one stands, counting from 1. `None` equals nothing.
fn first_positions<T: Hash + Eq>(items: impl ExactSizeIterator<Item = Option<T>>) -> Vec<i32> {
    let mut first = HashMap::with_capacity(items.len());
    let positions = items.zip(1..);
    positions
        .map(|(item, here)| item.map_or(here, |item| *first.entry(item).or_insert(here)))
        .collect()
}

impl RecordedRow {
    fn read(self, batch: &Batch) -> Result<Tried<Recorded>, Problem> {
        let Some(words) = &self.decisions else {
            return Ok(Tried::Skipped(batch.sale.clone()));
        };
        let repeated = self.repeated_orders.as_deref().unwrap_or("[]");
        // An order is missing only if its sale was deleted while the call ran.
        let repeated: Vec<Option<Order>> = serde_json::from_str(repeated).map_err(|error| {
            crate::logs::store_failed("Postgres", &error);
            Problem::OutcomeUnknown
        })?;
        let mut repeated = repeated.into_iter();
        let created = words.iter().filter(|word| *word == "created").count();
        let mut numbers = self.newest.unwrap_or(0) + 1 - created as i64..;
        let purchases = batch.purchases.iter().zip(&batch.order_ids);

        let decide = |(word, (purchase, &id)): (&String, (&Purchase, &Uuid))| match word.as_str() {
            "created" => Decision::Created(Order {
                id,
                sale_id: batch.sale.clone(),
                number: numbers.next().expect("the range has no end"),
                buyer: purchase.buyer.clone(),
                quantity: purchase.quantity,
                status: Status::Reserved,
                created_at: self.decided_at,
                expires_at: self.held_until.expect("a sale has a hold time"),
            }),
            "repeat" => repeated
                .next()
                .flatten()
                .map_or(Decision::Retry, Decision::Repeat),
            "gone" => Decision::Refused(Problem::NotFound(Missing::Sale)),
            "not_started" => Decision::Refused(Problem::NotStarted),
            "ended" => Decision::Refused(Problem::Ended),
            "limit_reached" => Decision::Refused(Problem::LimitReached),
            "sold_out" => Decision::Refused(Problem::SoldOut),
            "not_enough_stock" => Decision::Refused(Problem::NotEnoughStock),
            _ => Decision::Retry,
        };
        Ok(Tried::Done(Recorded {
            decisions: words.iter().zip(purchases).map(decide).collect(),
            outdated: self.outdated,
            units_returned: self.units_returned.unwrap_or(0),
            guard_refusals: self.guard_refused,
            epoch: self.sale_epoch,
        }))
    }
}
