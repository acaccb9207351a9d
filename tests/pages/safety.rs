//! Who may see and do what, and text that must stay text.

use reqwest::Method;
use serde_json::json;

use crate::{
    person::{Page, Person},
    support::{Reply, TOKEN, World},
};

#[tokio::test]
async fn a_guest_reaches_neither_the_orders_of_others_nor_the_admin() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 5})).await;
    let (ada, bo) = (Person::guest(&world.a).await, Person::guest(&world.b).await);
    let order = ada.buy(&sale, "1").await.next().to_owned();

    bo.get(&order).await.shows(404, &["no such order"]);
    bo.get("/orders").await.shows(200, &["no orders yet"]);
    for action in ["pay", "cancel"] {
        assert_eq!(bo.post(&format!("{order}/{action}"), &[]).await.status, 404);
    }
    ada.at(&world.b)
        .get(&order)
        .await
        .shows(200, &["held for you"]);

    let mut altered = ada.clone();
    altered.cookies.pop();
    assert_eq!(altered.get(&order).await.status, 404);

    let of_sale = |rest| format!("/admin/sales/{sale}{rest}");
    let pages = ["", "/events", "/audit", "/edit", "/orders", "/orders.csv"].map(of_sale);
    let others = ["/admin", "/admin/new", "/admin/zone"].map(String::from);
    for path in pages.iter().chain(&others) {
        bo.get(path).await.shows(403, &["For the operator"]);
    }
    for path in ["", "/end", "/edit"]
        .map(of_sale)
        .iter()
        .chain(&others[1..])
    {
        let refused = ada.post(path, &[("name", "Mine"), ("stock", "9")]).await;
        refused.shows(403, &["For the operator"]);
    }

    let wrong = bo.post("/admin/sign-in", &[("token", "wrong")]).await;
    wrong.shows(403, &["not the token"]);
    let fields = [("token", TOKEN), ("next", "//elsewhere.example")];
    assert_eq!(bo.post("/admin/sign-in", &fields).await.next(), "/admin");
}

#[tokio::test]
async fn other_sites_can_neither_send_our_forms_nor_put_anything_in_our_pages() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 5})).await;
    let operator = Person::operator(&world.a).await;

    let (buy, end) = (
        format!("/sales/{sale}/orders"),
        format!("/admin/sales/{sale}/end"),
    );
    for path in [&buy, &end, "/orders", "/rush", "/admin/sign-out"] {
        for (name, value) in [
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
            ("origin", "http://elsewhere.example"),
            ("origin", "null"),
        ] {
            let reply = Reply::to(operator.form(path, &[]).header(name, value)).await;
            reply.shows(403, &["another site"]);
        }
    }
    assert_eq!(world.units_sold(&sale).await, 0);
    let ours = operator
        .form(&buy, &[])
        .header("origin", world.servers[0].url());
    assert_eq!(Reply::to(ours).await.status, 303);

    for path in [
        "/",
        &format!("/sales/{sale}"),
        "/orders",
        "/admin",
        "/nothing",
    ] {
        let page = Reply::to(world.a.anonymous(Method::GET, path)).await;
        let policy = page.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
        assert!(policy.contains("frame-ancestors 'none'"));
        let cookie = page.headers["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"));
    }
}

#[tokio::test]
async fn names_stay_text_in_pages_and_events() {
    const NAME: &str = "\"><u>茶</u>";
    let world = World::start().await;
    let terms = json!({"id": "tea", "name": NAME, "stock": 5});
    assert_eq!(world.a.post("/api/sales", terms).await.status, 201);
    let person = Person::operator(&world.a).await;
    person.post("/orders", &[("nickname", NAME)]).await.next();
    let order = person.buy("tea", "1").await.next().to_owned();
    world.a.buy("tea", "<u>ada@example.com", 1).await;

    let mut texts = Vec::new();
    for path in ["/", "/sales", "/sales/tea", "/orders", &order, "/admin"] {
        texts.push(person.get(path).await.text().to_owned());
    }
    for path in ["/events", "/sales/tea/events", "/admin/sales/tea/events"] {
        texts.push(person.watch(path).await.until("data:").await);
    }
    assert!(texts.iter().all(|text| !text.contains("ada@example.com")));
    for rest in ["", "/edit", "/orders", "/audit"] {
        let page = person.get(&format!("/admin/sales/tea{rest}")).await;
        texts.push(page.text().into());
    }
    let refused = person.post("/admin/new", &[("stock", NAME)]).await;
    texts.push(refused.text().into());
    for text in texts {
        assert!(
            text.contains("&#34;&#62;&#60;u&#62;茶") && !text.contains("<u>"),
            "{text}"
        );
    }
}
