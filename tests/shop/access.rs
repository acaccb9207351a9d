//! Who may do what.

use futures_util::future::join_all;
use reqwest::Method;
use seckill::{internal::domain::Buyer, internal::stack::Server, internal::web::Credentials};
use serde_json::{Value, json};

use crate::support::{BINARY, Client, Reply, TOKEN, World};

async fn guest_cookie(world: &World) -> String {
    let secret: String = sqlx::query_scalar("select secret from cookie_secret")
        .fetch_one(&world.sql)
        .await
        .unwrap();
    Credentials::new(TOKEN, &secret)
        .guest_cookie(&Buyer::new_guest())
        .encoded()
        .stripped()
        .to_string()
}

async fn ask(client: &Client, cookie: &str, method: Method, path: &str, body: Value) -> Reply {
    let request = client.anonymous(method, path).header("cookie", cookie);
    Reply::to(
        request
            .header("content-type", "application/json")
            .body(body.to_string()),
    )
    .await
}

#[tokio::test]
async fn only_the_operator_manages_sales() {
    let world = World::start().await;
    world.sale(json!({"id": "s", "stock": 1})).await;
    let guest = guest_cookie(&world).await;

    for (method, path) in [
        (Method::POST, "/api/sales"),
        (Method::PATCH, "/api/sales/s"),
        (Method::DELETE, "/api/sales/s"),
        (Method::GET, "/api/sales/s/orders"),
        (Method::GET, "/api/sales/s/audit"),
    ] {
        let wrong_token = world.a.anonymous(method.clone(), path).bearer_auth("guess");
        assert_eq!(
            Reply::to(wrong_token).await.said(),
            (401, "unauthorized"),
            "{path}"
        );
        assert_eq!(
            ask(&world.a, "", method.clone(), path, json!({}))
                .await
                .said(),
            (401, "unauthorized"),
            "{path}"
        );
        assert_eq!(
            ask(&world.a, &guest, method, path, json!({})).await.said(),
            (403, "forbidden"),
            "{path}"
        );
    }
    assert_eq!(
        Reply::to(world.a.anonymous(Method::GET, "/api/sales/s"))
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn a_guest_acts_only_as_itself() {
    let world = World::start().await;
    world.sale(json!({"id": "s", "stock": 5})).await;
    let (ada, bo) = (guest_cookie(&world).await, guest_cookie(&world).await);
    let buy = async |cookie: &str, body| {
        ask(&world.a, cookie, Method::POST, "/api/sales/s/orders", body).await
    };

    assert_eq!(
        buy(&ada, json!({"buyer": "bo"})).await.said(),
        (403, "forbidden")
    );
    assert_eq!(
        buy(&format!("{ada}0"), json!({})).await.said(),
        (401, "unauthorized")
    );
    let order = format!("/api/orders/{}", buy(&ada, json!({})).await.id());

    for (method, action) in [
        (Method::GET, ""),
        (Method::POST, "/pay"),
        (Method::POST, "/cancel"),
    ] {
        let reply = ask(
            &world.b,
            &bo,
            method,
            &format!("{order}{action}"),
            json!({}),
        )
        .await;
        assert_eq!(reply.said(), (404, "not_found"));
    }
    assert_eq!(
        ask(&world.b, &ada, Method::GET, &order, json!({}))
            .await
            .said(),
        (200, "reserved")
    );
}

#[tokio::test]
async fn a_guest_who_floods_is_slowed_and_others_are_not() {
    let world = World::start().await;
    world.sale(json!({"id": "s", "stock": 5})).await;
    let (flooder, other) = (guest_cookie(&world).await, guest_cookie(&world).await);
    let buy = |cookie| {
        ask(
            &world.a,
            cookie,
            Method::POST,
            "/api/sales/s/orders",
            json!({}),
        )
    };

    let flood = join_all((0..300).map(|_| buy(&flooder))).await;
    let slowed = flood
        .iter()
        .find(|reply| reply.said() == (429, "rate_limited"))
        .unwrap();
    assert_eq!(slowed.headers["retry-after"], "1");
    assert_eq!(buy(&other).await.status, 201);
}

#[tokio::test]
async fn unsafe_sales_need_the_lab() {
    let world = World::start().await;
    let real = Server::start_with(
        BINARY,
        world.redis.url(),
        world.postgres.url(),
        TOKEN,
        |_| {},
    )
    .await
    .unwrap();
    let real = Client::new(real.url());

    for (field, value) in [
        ("strategy", json!("no-lock")),
        ("strategy", json!("process-mutex")),
        ("guard", json!(false)),
    ] {
        let mut sale = json!({"name": "Risky", "stock": 1});
        sale[field] = value;
        assert_eq!(
            real.post("/api/sales", sale).await.said(),
            (403, "forbidden")
        );
    }
    let plain = real
        .post("/api/sales", json!({"name": "Plain", "stock": 1}))
        .await
        .body;
    assert_eq!(
        (&plain["strategy"], &plain["guard"]),
        (&json!("lua"), &json!(true))
    );
}
