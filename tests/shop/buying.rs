//! Who gets the stock. The guard is off, so the strategy alone has to get it right.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{Reply, SAFE, World};

fn count(replies: &[Reply], said: (u16, &str)) -> usize {
    replies.iter().filter(|reply| reply.said() == said).count()
}

#[tokio::test]
async fn a_crowd_buys_exactly_a_stock_of_none_one_or_many() {
    let world = &World::start().await;
    for strategy in SAFE {
        for stock in [0, 1, 25] {
            let sale = &world
                .sale(json!({"stock": stock, "strategy": strategy, "guard": false}))
                .await;
            let crowd =
                (0..80).map(async |n| world.either(n).insist(sale, &format!("buyer {n}"), 1).await);
            let replies = join_all(crowd).await;

            assert_eq!(count(&replies, (201, "reserved")), stock, "{strategy}");
            assert_eq!(count(&replies, (409, "sold_out")), 80 - stock, "{strategy}");
            assert_eq!(world.units_sold(sale).await, stock as i64, "{strategy}");
            let audit = world.b.audit(sale).await;
            assert_eq!(
                (&audit["verdict"], &audit["lowest_stock"]),
                (&json!("exact"), &json!(0)),
                "{strategy}"
            );
        }
    }
}

#[tokio::test]
async fn two_buyers_of_nine_leave_one_of_ten() {
    let world = World::start().await;
    for strategy in SAFE {
        let sale = world
            .sale(
                json!({"stock": 10, "strategy": strategy, "guard": false, "per_buyer_limit": null}),
            )
            .await;
        let replies =
            join_all([world.a.insist(&sale, "a", 9), world.b.insist(&sale, "b", 9)]).await;

        assert_eq!(count(&replies, (201, "reserved")), 1, "{strategy}");
        assert_eq!(count(&replies, (409, "not_enough_stock")), 1, "{strategy}");
        assert_eq!(world.units_sold(&sale).await, 9, "{strategy}");
        assert_eq!(world.b.audit(&sale).await["lowest_stock"], 1, "{strategy}");
    }
}

#[tokio::test]
async fn a_request_for_too_many_does_not_block_one_that_fits() {
    let world = World::start().await;
    for strategy in SAFE {
        let sale = world
            .sale(
                json!({"stock": 2, "strategy": strategy, "guard": false, "per_buyer_limit": null}),
            )
            .await;
        let (three, two) =
            tokio::join!(world.a.insist(&sale, "a", 3), world.b.insist(&sale, "b", 2));
        assert_eq!((three.status, two.status), (409, 201), "{strategy}");
    }
}

#[tokio::test]
async fn two_hundred_clicks_make_one_order_and_keep_no_unit_from_others() {
    let world = &World::start().await;
    for strategy in SAFE {
        let sale = &world
            .sale(json!({"stock": 3, "strategy": strategy, "guard": false}))
            .await;
        let clicks = join_all((0..200).map(|n| world.either(n).buy(sale, "impatient", 1)));
        let (clicks, other) = tokio::join!(clicks, world.b.insist(sale, "patient", 1));

        assert_eq!(count(&clicks, (201, "reserved")), 1, "{strategy}");
        assert_eq!(
            count(&clicks, (409, "limit_reached")) + count(&clicks, (503, "busy")),
            199,
            "{strategy}"
        );
        assert_eq!(other.status, 201, "{strategy}");
        assert_eq!(world.settled(sale).await["units_sold"], 2, "{strategy}");
    }
}

#[tokio::test]
async fn the_limit_counts_the_units_of_live_orders() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 10, "per_buyer_limit": 3})).await;

    assert_eq!(
        world.a.buy(&sale, "ada", 4).await.said(),
        (409, "limit_reached")
    );
    let first = world.a.buy(&sale, "ada", 2).await;
    assert_eq!(
        world.b.buy(&sale, "ada", 2).await.said(),
        (409, "limit_reached")
    );
    assert_eq!(world.b.buy(&sale, "ada", 1).await.status, 201);
    world.a.close(first.id(), "cancel").await;
    assert_eq!(world.b.buy(&sale, "ada", 2).await.status, 201);
    world.until_gate_has(&sale, 7).await;
}

#[tokio::test]
async fn a_new_sale_sells_at_once_on_another_server_and_sells_out_alone() {
    let world = World::start().await;
    assert_eq!(
        world.b.buy("small", "ada", 1).await.said(),
        (404, "not_found")
    );
    world.sale(json!({"id": "small", "stock": 1})).await;
    world.sale(json!({"id": "large", "stock": 5})).await;

    assert_eq!(world.b.buy("small", "ada", 1).await.status, 201);
    assert_eq!(
        world.b.buy("small", "ada", 1).await.said(),
        (409, "limit_reached")
    );
    assert_eq!(
        world.b.buy("small", "bo", 1).await.said(),
        (409, "sold_out")
    );
    assert_eq!(world.gate_stock("large").await, Some(5));
    assert_eq!(world.b.buy("large", "bo", 1).await.status, 201);
}
