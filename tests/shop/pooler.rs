//! The shop behind PgBouncer.

use futures_util::future::join_all;
use reqwest::Method;
use seckill::internal::stack::Server;
use serde_json::json;

use crate::support::{BINARY, Client, Reply, TOKEN, World, pgbouncer::PgBouncer};

const IGNORE_OPTIONS: &str = "ignore_startup_parameters = extra_float_digits, options";

async fn server_behind(world: &World, pooler: &PgBouncer) -> anyhow::Result<(Client, Server)> {
    let server = Server::start(BINARY, world.redis.url(), &pooler.url, TOKEN).await?;
    Ok((Client::new(server.url()), server))
}

#[tokio::test]
async fn the_lab_cannot_reach_real_tables_when_the_pooler_drops_startup_options() {
    let world = World::start().await;
    let Some(pooler) = PgBouncer::start(&world.postgres, IGNORE_OPTIONS).await else {
        return;
    };
    let sale = world.sale(json!({"stock": 5, "listed": false})).await;
    let order = world.b.buy(&sale, "ada", 1).await;
    world.b.close(order.id(), "pay").await;
    world
        .run_sql(
            "update sales set created_at = now() - interval '1 day';
             create function refuse() returns trigger language plpgsql as
                 'begin raise ''the lab wrote a real sale''; end';
             create trigger refuse before insert on sales execute function refuse()",
        )
        .await;

    let (client, _server) = server_behind(&world, &pooler).await.unwrap();
    let lesson = Reply::to(client.anonymous(Method::GET, "/lab/lost-update")).await;
    assert_eq!(world.units_sold(&sale).await, 1);
    assert_eq!(lesson.status, 200, "{lesson:?}");
}

/// Together they may open more sessions than the pooler's default of 20.
#[tokio::test]
async fn two_servers_sell_through_a_default_pooler() {
    let world = World::start().await;
    let Some(pooler) = PgBouncer::start(&world.postgres, "").await else {
        return;
    };
    let servers = [
        server_behind(&world, &pooler),
        server_behind(&world, &pooler),
    ];
    let servers = Vec::from_iter(join_all(servers).await.into_iter().map(Result::unwrap));
    let sale = &world
        .sale(json!({"stock": 100, "strategy": "db-optimistic"}))
        .await;

    let crowd = (0..300).map(async |n| {
        let (client, _) = &servers[n % 2];
        client.audit(sale).await;
        client.insist(sale, &format!("buyer {n}"), 1).await.status
    });
    let created = join_all(crowd)
        .await
        .into_iter()
        .filter(|status| *status == 201);
    assert_eq!((created.count(), world.units_sold(sale).await), (100, 100));
}

#[tokio::test]
async fn a_pooler_in_transaction_mode_is_refused_with_the_cause() {
    let world = World::start().await;
    for round_robin in [0, 1] {
        let settings = format!(
            "pool_mode = transaction\nserver_round_robin = {round_robin}\nmin_pool_size = 4"
        );
        let Some(pooler) = PgBouncer::start(&world.postgres, &settings).await else {
            return;
        };
        let error = server_behind(&world, &pooler).await.err().unwrap();
        assert!(error.to_string().contains("pool_mode = session"), "{error}");
    }
}
