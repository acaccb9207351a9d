//! Clients who act at random, and the record of what they were told.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use fastrand::Rng;
use serde_json::json;
use tokio::time::sleep;

use super::World;
use crate::support::{Client, Reply};

/// One buyer and key, however often it was sent.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub sale: String,
    pub buyer: String,
    pub quantity: i64,
    /// The order that it was confirmed as.
    pub order: Option<String>,
    /// Whether one of its requests went without a yes or a no.
    pub in_doubt: bool,
    /// The last status that the order was seen in, other than `reserved`.
    pub closed_as: Option<String>,
    /// Statuses that it was refused.
    pub denied: Vec<&'static str>,
}

pub struct History {
    pub sales: Vec<String>,
    /// An intent's key is its position.
    pub intents: RefCell<Vec<Intent>>,
    operations: usize,
    begun: Cell<usize>,
}

impl History {
    pub fn new(sales: Vec<String>, operations: usize) -> Self {
        Self {
            sales,
            intents: RefCell::default(),
            operations,
            begun: Cell::new(0),
        }
    }

    pub async fn until_percent_done(&self, percent: usize) {
        while self.begun.get() * 100 < self.operations * percent {
            sleep(Duration::from_millis(2)).await;
        }
    }

    pub async fn client(&self, world: &World, mut rng: Rng) {
        while self.begun.replace(self.begun.get() + 1) < self.operations {
            let server = world.either(rng.usize(..));
            // Mostly a recent one, so that a repeat often overtakes its original.
            let count = self.intents.borrow().len();
            let earlier = count.checked_sub(1 + rng.usize(..=count) / [1, 20][rng.usize(..2)]);
            let reply = match (rng.u8(..100), earlier) {
                (0..25, Some(key)) => self.buy(server, key).await,
                (25..33, Some(key)) => self.close(server, key, "pay", "paid").await,
                (33..53, Some(key)) => self.close(server, key, "cancel", "cancelled").await,
                (53..56, _) => self.restock(server, &mut rng).await,
                _ => self.buy(server, self.new_intent(&mut rng)).await,
            };
            if reply.is_open() {
                sleep(Duration::from_millis(20)).await;
            }
        }
    }

    fn new_intent(&self, rng: &mut Rng) -> usize {
        let mut intents = self.intents.borrow_mut();
        intents.push(Intent {
            sale: rng.choice(&self.sales).unwrap().clone(),
            buyer: format!("buyer {}", rng.usize(..=self.operations / 40)),
            quantity: rng.i64(1..=3),
            ..Intent::default()
        });
        intents.len() - 1
    }

    async fn buy(&self, server: &Client, key: usize) -> Reply {
        let before = self.intents.borrow()[key].clone();
        let reply = server
            .buy_with_key(
                &before.sale,
                &before.buyer,
                before.quantity,
                &key.to_string(),
            )
            .await;
        match reply.said() {
            (201, _) => assert_eq!(before.order, None, "a second order for {before:?}"),
            (200, _) | (503, "busy") => {}
            (409, _) => assert_eq!(before.order, None, "a winner was refused: {reply:?}"),
            (0, _) | (503, "outcome_unknown") => self.intents.borrow_mut()[key].in_doubt = true,
            _ => panic!("{reply:?}"),
        }
        self.note_order(key, &reply);
        reply
    }

    async fn close(&self, server: &Client, key: usize, how: &str, status: &'static str) -> Reply {
        let order = self
            .intents
            .borrow()
            .iter()
            .take(key + 1)
            .rposition(|intent| intent.order.is_some());
        let Some(key) = order else {
            return self.buy(server, key).await;
        };
        let order = self.intents.borrow()[key].order.clone().unwrap();

        let reply = server.close(&order, how).await;
        match reply.said() {
            (409, "order_closed") => self.intents.borrow_mut()[key].denied.push(status),
            said => assert!(said == (200, status) || reply.is_open(), "{reply:?}"),
        }
        self.note_order(key, &reply);
        reply
    }

    fn note_order(&self, key: usize, reply: &Reply) {
        let (200 | 201, status) = reply.said() else {
            return;
        };
        let intent = &mut self.intents.borrow_mut()[key];
        assert_eq!(
            intent.order.get_or_insert(reply.id().into()),
            reply.id(),
            "one key, two orders"
        );
        if status != "reserved" {
            assert_eq!(
                intent.closed_as.get_or_insert(status.into()),
                status,
                "a closed order changed"
            );
        }
    }

    /// Leaves a sale with few units, where mistakes show. The last two are spared, since a restock
    /// also mends the gate.
    async fn restock(&self, server: &Client, rng: &mut Rng) -> Reply {
        let sale = rng.choice(&self.sales[..self.sales.len() - 2]).unwrap();
        let now = server.get(&format!("/api/sales/{sale}")).await;
        let (Some(stock), Some(available)) =
            (now.body["stock"].as_i64(), now.body["available"].as_i64())
        else {
            return now;
        };
        server
            .change(sale, json!({"stock": stock - available + rng.i64(0..12)}))
            .await
    }
}
