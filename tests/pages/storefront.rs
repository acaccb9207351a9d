//! What buyers are shown and told.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};
use uuid::Uuid;

use crate::{
    person::{Page, Person},
    support::World,
};

#[tokio::test]
async fn a_watcher_on_another_server_sees_each_state_and_that_held_units_may_come_back() {
    let world = World::start().await;
    let sale = world
        .sale(json!({"stock": 1, "starts_at": "2999-01-01T00:00:00Z"}))
        .await;
    let (ada, bo) = (Person::guest(&world.a).await, Person::guest(&world.b).await);
    let mut events = bo.watch(&format!("/sales/{sale}/events")).await;
    events.until("Upcoming").await;
    bo.buy(&sale, "1").await.shows(409, &["has not started"]);

    world
        .a
        .change(&sale, json!({"starts_at": "2020-01-01T00:00:00Z"}))
        .await;
    events.until("Buy now").await;
    ada.post("/orders", &[("nickname", " Ada ")]).await.next();
    let order = ada.buy(&sale, "1").await.next().to_owned();
    events.until("Ada</bdi></b> is holding").await;
    bo.get(&format!("/sales/{sale}"))
        .await
        .shows(200, &["All held", "may come back"]);
    bo.buy(&sale, "1").await.shows(409, &["will come back"]);

    ada.post(&format!("{order}/cancel"), &[]).await.next();
    events.until("Buy now").await;
    ada.post(&format!("{order}/pay"), &[])
        .await
        .shows(409, &["was cancelled"]);
    let order = bo.buy(&sale, "1").await.next().to_owned();
    bo.post(&format!("{order}/pay"), &[]).await.next();
    events.until("Sold out").await;
    ada.buy(&sale, "1")
        .await
        .shows(409, &["every unit is paid for"]);

    world
        .a
        .change(&sale, json!({"ends_at": "2021-01-01T00:00:00Z"}))
        .await;
    events.until("Ended").await;
    ada.buy(&sale, "1").await.shows(409, &["has ended"]);
}

#[tokio::test]
async fn a_form_makes_one_order_however_often_it_is_sent_and_names_its_mistakes() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 5, "per_buyer_limit": 6})).await;
    let ada = Person::guest(&world.a).await;

    let path = format!("/sales/{sale}/orders");
    let key = uuid::Uuid::new_v4().to_string();
    let fields = [("quantity", " ２ "), ("key", &key)];
    let tabs = [ada.clone(), ada.at(&world.b)];
    let replies = join_all(
        tabs.iter()
            .cycle()
            .take(10)
            .map(|it| it.post(&path, &fields)),
    )
    .await;
    let orders = Vec::from_iter(replies.iter().filter(|it| !it.is_open()).map(Page::next));
    assert!(orders.iter().all(|order| *order == orders[0]));
    assert_eq!(world.units_sold(&sale).await, 2);

    let mistake = ["must be a whole number", "value=\"two\"", "aria-invalid"];
    ada.buy(&sale, "two").await.shows(422, &mistake);
    ada.buy(&sale, "4")
        .await
        .shows(409, &["only 3 left", "value=\"4\""]);
    ada.buy(&sale, "5")
        .await
        .shows(409, &["The limit is 6 units"]);
    let long = "a".repeat(31);
    let renamed = ada.post("/orders", &[("nickname", &long)]).await;
    renamed.shows(422, &["at most 30 characters", &long]);
}

#[tokio::test]
async fn a_buy_form_that_runs_out_of_time_keeps_its_key() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 5, "per_buyer_limit": 5})).await;
    let ada = Person::guest(&world.a).await;
    let (path, key) = (format!("/sales/{sale}/orders"), Uuid::new_v4().to_string());
    ada.buy(&sale, "1").await.next();

    // The form takes four seconds to arrive. Then the order is committed, but neither that reply
    // nor the one to the page's own query comes back.
    let body = format!("quantity=2&key={key}");
    let head = format!(
        "POST {path} HTTP/1.1\r\nHost: shop\r\nConnection: close\r\nCookie: {}\r\n\
         Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}\r\n\r\n",
        ada.cookies,
        body.len()
    );
    let server = world.servers[0].address();
    let (mut browser, mut page) = (TcpStream::connect(server).await.unwrap(), String::new());
    browser.write_all(head.as_bytes()).await.unwrap();
    sleep(Duration::from_secs(4)).await;
    let blocker = world.block_writes().await;
    browser.write_all(body.as_bytes()).await.unwrap();
    world.until_writes_wait(1).await;
    world.postgres_link.pause_replies();
    blocker.commit().await.unwrap();
    browser.read_to_string(&mut page).await.unwrap();
    world.postgres_link.resume();

    assert!(page.starts_with("HTTP/1.1 503"), "{page}");
    let kept = format!(r#"name="key" value="{key}""#);
    for words in ["cannot tell", &kept, r#"name="quantity" value="2""#] {
        assert!(page.contains(words), "no {words:?} in {page}");
    }
    let again = [("quantity", "2"), ("key", &key)];
    ada.at(&world.b).post(&path, &again).await.next();
    assert_eq!(world.units_sold(&sale).await, 3);
}

#[tokio::test]
async fn busy_does_not_say_that_an_earlier_try_made_no_order() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 5, "per_buyer_limit": 5})).await;
    let ada = Person::guest(&world.a).await;
    let (path, key) = (format!("/sales/{sale}/orders"), Uuid::new_v4().to_string());

    // The server cannot know whether an earlier try with this key is still on its way.
    let _blocker = world.block_writes().await;
    let busy = ada.post(&path, &[("key", &key)]).await;
    busy.shows(503, &["this try changed nothing", "See my orders", &key]);
}
