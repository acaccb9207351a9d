//! The operator's forms, charts and export.

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::{
    person::{Page, Person},
    support::World,
};

#[tokio::test]
async fn a_sale_is_made_and_changed_by_forms_that_come_back_with_their_mistakes() {
    let world = World::start().await;
    let mut operator = Person::operator(&world.a).await;
    operator.cookies += "; seckill_zone=Nowhere/Known|GMT+08:00";
    let stored = async || world.b.get("/api/sales/cafe-creme").await.body;
    let create = async |stock, price, end| {
        let fields = [
            ("name", " Café crème! "),
            ("starts_at", "2020-11-11 20:00:30"),
            ("stock", stock),
            ("price", price),
            ("ends_at", end),
        ];
        operator.post("/admin/new", &fields).await
    };

    let causes = [
        "id=\"stock-note\">Stock must be filled in",
        "id=\"price-note\">Price must be in dollars",
        "id=\"ends_at-note\">End must be a date, year first",
        "value=\" Café crème! \"",
        "value=\"1.299\"",
    ];
    create("", "1.299", "11/12/2030 20:00")
        .await
        .shows(422, &causes);
    create("1", "", "2019-01-01 0:00")
        .await
        .shows(422, &["End must be later"]);
    let page = create("1,000", "$12,50", "").await.next().to_owned();
    create("1,000", "$12,50", "")
        .await
        .shows(422, &["Address is taken"]);
    let sale = stored().await;
    assert_eq!(
        [&sale["stock"], &sale["price_cents"], &sale["starts_at"]],
        [&json!(1000), &json!(1250), &json!("2020-11-11T12:00:30Z")]
    );
    operator
        .get(&page)
        .await
        .shows(200, &["11 Nov 2020, 20:00:30", "UTC+08:00"]);

    world.a.buy("cafe-creme", "ada", 3).await;
    let too_few = operator.post(&page, &[("stock", "2")]).await;
    too_few.shows(422, &["must cover the units already sold", "value=\"2\""]);
    operator.post(&page, &[("stock", "3")]).await.next();
    assert_eq!(stored().await["state"], "all_held");

    // A form that was opened before the end, and renames the sale after it.
    operator.post(&format!("{page}/end"), &[]).await.next();
    let start = "2020-11-11T20:00";
    let stale = [
        ("name", "Tea"),
        ("starts_at", start),
        ("starts_at_was", start),
        ("ends_at", ""),
    ];
    operator.post(&format!("{page}/edit"), &stale).await.next();
    let sale = stored().await;
    assert_eq!(
        [&sale["name"], &sale["state"], &sale["starts_at"]],
        ["Tea", "ended", "2020-11-11T12:00:30Z"]
    );

    let zone = operator.post("/admin/zone", &[("zone", "Mars")]).await;
    zone.shows(422, &["must be a zone", "value=\"Mars\""]);
}

#[tokio::test]
async fn the_charts_count_the_answers_of_every_server() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 4})).await;
    for buyer in 0..10 {
        world
            .either(buyer)
            .insist(&sale, &buyer.to_string(), 1)
            .await;
    }
    world.a.buy(&sale, "0", 1).await;

    let operator = Person::operator(&world.b).await;
    let mut events = operator.watch(&format!("/admin/sales/{sale}/events")).await;
    let mut event = events.until("1 limit reached").await;
    if !event.contains("6 sold out") {
        event = events.until("6 sold out").await;
    }
    assert!(
        event.contains("4 orders, at most") && event.contains("Stock <b>0</b>"),
        "{event}"
    );
}

#[tokio::test]
async fn the_export_holds_every_order_once_and_no_formula() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 2000})).await;
    let mut operator = Person::operator(&world.a).await;
    operator.cookies += "; seckill_zone=Asia/Kolkata";
    let names = [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("＝1", "'＝1"),
        ("a;=1", "a;'=1"),
        ("Lee, \"李\"", "Lee, \"李\""),
        ("ada@example.com", "ada@example.com"),
    ];
    for (name, _) in names {
        world.a.buy(&sale, name, 1).await;
    }
    operator
        .post("/orders", &[("nickname", "=A1")])
        .await
        .next();
    operator.buy(&sale, "1").await.next();
    let buy = async |buyer: u32| world.b.insist(&sale, &buyer.to_string(), 1).await;
    stream::iter(0..1000)
        .map(buy)
        .buffer_unordered(50)
        .count()
        .await;

    let file = operator
        .get(&format!("/admin/sales/{sale}/orders.csv"))
        .await;
    let rows = csv::Reader::from_reader(file.text().as_bytes()).into_records();
    let rows = Vec::from_iter(rows.map(Result::unwrap));
    assert!(
        rows.iter()
            .map(|row| row[0].parse::<u32>().unwrap())
            .eq(1..=1009)
    );
    for (row, (_, cell)) in rows.iter().zip(names) {
        assert_eq!(&row[2], cell);
    }
    assert_eq!((&rows[8][3], &rows[8][5]), ("'=A1", "reserved"));
    assert!(rows[0][6].ends_with("+05:30"));

    let list = format!("/admin/sales/{sale}/orders");
    operator
        .get(&list)
        .await
        .shows(200, &[">1,009<", ">960<", "?from=959"]);
    operator
        .get(&format!("{list}?from=9"))
        .await
        .shows(200, &["=1+1", "=A1"]);
}
