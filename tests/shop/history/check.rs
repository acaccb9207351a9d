//! The promises, checked against Postgres itself.

use std::collections::HashMap;

use serde_json::json;

use super::{World, clients::History, faults::Fault};
use crate::support::eventually;

/// A later cancellation could hide an oversell, so Postgres notes each one as it happens.
pub async fn trap_overselling(world: &World) {
    let trap = "
        create table oversells (sale text);
        create function note_oversell() returns trigger language plpgsql as
            'begin insert into oversells values (new.id); return null; end';
        create trigger trap after update on sales
            for each row when (new.sold > new.stock) execute function note_oversell()";
    world.run_sql(trap).await;
}

pub async fn nothing_was_oversold(world: &World) {
    let wrong = "
        with live as (select * from orders where status in ('reserved', 'paid'))
        select sale || ' was oversold' from oversells
        union select id || ' has wrong totals' from sales
            where sold <> (select coalesce(sum(quantity), 0) from live where sale_id = sales.id)
               or paid <> (select coalesce(sum(quantity), 0) from orders where sale_id = sales.id and status = 'paid')
        union select buyer || ' is over the limit' from live join sales on sales.id = sale_id
            group by sale_id, buyer, per_buyer_limit having sum(quantity) > per_buyer_limit";
    let wrong: Vec<String> = sqlx::query_scalar(wrong)
        .fetch_all(&world.sql)
        .await
        .unwrap();
    assert_eq!(wrong, [""; 0]);
}

pub async fn what_clients_were_told(world: &World, history: &History, sale: &str) {
    let query = sqlx::query_as(
        "select key, id::text, buyer, quantity, status from orders where sale_id = $1",
    );
    let rows: Vec<(String, String, String, i64, String)> =
        query.bind(sale).fetch_all(&world.sql).await.unwrap();
    let by_key: HashMap<_, _> = rows
        .iter()
        .map(|row| (row.0.parse::<usize>().unwrap(), row))
        .collect();
    assert_eq!(by_key.len(), rows.len(), "one key made two orders");

    let intents = history.intents.borrow();
    for (key, intent) in intents
        .iter()
        .enumerate()
        .filter(|(_, intent)| intent.sale == sale)
    {
        let Some((_, id, buyer, quantity, status)) = by_key.get(&key) else {
            assert_eq!(intent.order, None, "a confirmed order is lost");
            continue;
        };
        assert!(
            intent.order.is_some() || intent.in_doubt,
            "a refusal became an order: {intent:?}"
        );
        assert!(
            intent.order.as_ref().is_none_or(|told| told == id),
            "{intent:?} is {id}"
        );
        assert_eq!((buyer, *quantity), (&intent.buyer, intent.quantity));
        assert!(
            intent.closed_as.as_ref().is_none_or(|told| told == status),
            "{intent:?} is {status}"
        );
        assert!(
            !intent.denied.contains(&status.as_str()),
            "{intent:?} is {status}"
        );
    }
}

/// Buys until the shop says "sold out", which must be true, and then expects the books to agree.
pub async fn every_unit_can_be_bought(world: &World, sale: &str, fault: Fault) {
    for n in 0.. {
        let reply = world
            .either(n)
            .insist(sale, &format!("latecomer {n}"), 1)
            .await;
        if reply.said() == (409, "sold_out") {
            break;
        }
        // Paid, since a one-second hold might come back faster than it is bought.
        eventually("it is closed", async || {
            (!world.b.close(reply.id(), "pay").await.is_open()).then_some(())
        })
        .await;
    }
    let audit = world.settled(sale).await;
    if fault != Fault::RollbackRedis {
        assert_eq!(
            audit["guard_refusals"],
            json!(0),
            "the guard acted though Redis had lost nothing"
        );
    }
}
