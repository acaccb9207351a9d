//! Paying, cancelling and expiring.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{SAFE, World, eventually};

#[tokio::test]
async fn a_unit_cancelled_on_one_server_sells_on_the_other() {
    let world = World::start().await;
    for strategy in SAFE
        .into_iter()
        .chain(["no-lock", "lost-update", "process-mutex"])
    {
        let sale = world.sale(json!({"stock": 1, "strategy": strategy})).await;
        let order = world.a.buy(&sale, "ada", 1).await;
        assert_eq!(
            world.b.buy(&sale, "bo", 1).await.said(),
            (409, "sold_out"),
            "{strategy}"
        );

        assert_eq!(
            world.a.close(order.id(), "cancel").await.said(),
            (200, "cancelled")
        );
        assert_eq!(world.b.audit(&sale).await["verdict"], "exact", "{strategy}");
        assert_eq!(world.b.buy(&sale, "bo", 1).await.status, 201, "{strategy}");
    }
}

#[tokio::test]
async fn paying_or_cancelling_twice_has_one_effect() {
    let world = &World::start().await;
    let sale = world.sale(json!({"stock": 5})).await;
    for (how, status, other) in [("pay", "paid", "cancel"), ("cancel", "cancelled", "pay")] {
        let order = world.a.buy(&sale, how, 1).await;
        for reply in join_all((0..10).map(|n| world.either(n).close(order.id(), how))).await {
            assert_eq!(reply.said(), (200, status));
        }
        assert_eq!(
            world.b.close(order.id(), other).await.said(),
            (409, "order_closed")
        );
    }

    let sale_now = world.b.get(&format!("/api/sales/{sale}")).await.body;
    assert_eq!(
        [
            &sale_now["available"],
            &sale_now["reserved"],
            &sale_now["paid"]
        ],
        [4, 0, 1]
    );
    world.until_gate_has(&sale, 4).await;
}

#[tokio::test]
async fn an_unpaid_hold_expires_and_its_unit_goes_back_on_sale() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1, "hold_seconds": 1})).await;
    let order = world.a.buy(&sale, "ada", 1).await;

    eventually("the unit is back", async || {
        (world.gate_stock(&sale).await == Some(1)).then_some(())
    })
    .await;
    assert_eq!(
        world
            .b
            .get(&format!("/api/orders/{}", order.id()))
            .await
            .said(),
        (200, "expired")
    );
    assert_eq!(
        world.b.close(order.id(), "pay").await.said(),
        (409, "order_closed")
    );
    assert_eq!(world.b.buy(&sale, "ada", 1).await.status, 201);
}

#[tokio::test]
async fn when_payment_races_expiry_one_wins_and_the_payer_is_told_which() {
    let world = &World::start().await;
    let sale = &world.sale(json!({"stock": 40, "hold_seconds": 1})).await;
    let payers = (0..40).map(async |n| {
        let order = world.either(n).insist(sale, &format!("buyer {n}"), 1).await;
        tokio::time::sleep(Duration::from_millis(600 + 20 * n as u64)).await;
        (world.either(n).close(order.id(), "pay").await, order)
    });

    let mut paid = 0;
    for (payment, order) in join_all(payers).await {
        let status = &world
            .b
            .get(&format!("/api/orders/{}", order.id()))
            .await
            .body["status"];
        match payment.said() {
            (200, "paid") => assert_eq!(status, "paid"),
            (409, "order_closed") => assert!(
                status == "expired" && payment.body["detail"].to_string().contains("expired")
            ),
            _ => panic!("{payment:?}"),
        }
        paid += i64::from(status == "paid");
    }
    assert!(
        paid <= 20,
        "the second half paid after their holds had run out"
    );
    assert_eq!(world.settled(sale).await["gate_stock"], 40 - paid);
}

#[tokio::test]
async fn a_sale_whose_units_are_all_held_is_not_yet_sold_out() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1})).await;
    let state = async || world.b.get(&format!("/api/sales/{sale}")).await.body["state"].clone();

    assert_eq!(state().await, "live");
    let order = world.a.buy(&sale, "ada", 1).await;
    assert_eq!(state().await, "all_held");
    world.a.close(order.id(), "pay").await;
    assert_eq!(state().await, "sold_out");
}
