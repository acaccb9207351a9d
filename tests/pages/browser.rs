//! Each flow as a person goes through it, in Chromium.

use fantoccini::Locator;
use seckill::internal::stack::Folder;
use serde_json::json;

use crate::{
    demo::Demo,
    person::PATIENCE,
    support::{
        TOKEN, World,
        browser::{Browser, LAPTOP, PHONE},
    },
};

/// A shop with one sale, and a browser on that sale's page.
async fn at_a_sale(terms: serde_json::Value) -> Option<(World, Browser, String)> {
    let browser = Browser::start().await?;
    let world = World::start().await;
    let sale = world.sale(terms).await;
    browser
        .open(&format!("{}/sales/{sale}", world.servers[0].url()))
        .await;
    Some((world, browser, sale))
}

#[tokio::test]
async fn the_rush_oversells_only_without_a_lock_and_leads_on_to_buying_and_paying() {
    let Some(browser) = Browser::start().await else {
        return;
    };
    let folder = Folder::throwaway().unwrap();
    let demo = Demo::start(&folder).await;
    browser.open(&demo.url).await;
    browser.sees("h1", "100 in stock, 1,000 buyers").await;
    browser.sees("#rush", "on 2 servers").await;

    browser.click("#start").await;
    let over = browser.wait().at_most(PATIENCE);
    over.for_element(Locator::Css("#board[data-over]"))
        .await
        .unwrap();
    let squares = "return [...document.querySelectorAll('.panel')].map((panel) =>
        ['.sold', '.oversold'].map((kind) => panel.querySelectorAll(kind).length))";
    let beyond = browser
        .text("#panel-no-lock .orders")
        .await
        .parse::<i64>()
        .unwrap()
        - 100;
    assert!(beyond > 0);
    assert_eq!(
        browser.run(squares).await,
        json!([[100, beyond], [100, 0], [100, 0]])
    );
    assert_eq!(
        browser.text("#panel-no-lock .left").await,
        format!("-{beyond}")
    );
    for size in [PHONE, LAPTOP] {
        browser.resize(size).await;
        let bottom =
            "return document.querySelector('.next').getBoundingClientRect().bottom + scrollY";
        assert!(browser.run(bottom).await.as_f64().unwrap() < size.1.into());
    }
    browser.inspect("rush").await;

    browser.click("#buy-one").await;
    browser.fill("#quantity", "2").await;
    browser.inspect("sale").await;
    browser.click("#buy").await;
    browser.sees("#pay", "Pay $98").await;
    browser.inspect("order").await;
    browser.click("#pay").await;
    browser.sees("h1", "It is yours").await;
    browser.click("nav [href='/orders']").await;
    browser.sees(".line", "Paid").await;
    browser.inspect("orders").await;
    for (path, name) in [("/", "home"), ("/sales", "sales"), ("/sales/no", "error")] {
        browser.open(&format!("{}{path}", demo.url)).await;
        browser.inspect(name).await;
    }
    demo.stop().await;
}

#[tokio::test]
async fn a_double_click_makes_one_order_and_its_hold_runs_out_on_the_shops_clock() {
    let terms = json!({"stock": 5, "per_buyer_limit": null, "hold_seconds": 3});
    let Some((world, browser, sale)) = at_a_sale(terms).await else {
        return;
    };
    let slow_clock = "{ const now = Date.now; Date.now = () => now() - 3600e3 }";
    browser
        .devtools(
            "Page.addScriptToEvaluateOnNewDocument",
            json!({"source": slow_clock}),
        )
        .await;

    // The first click goes round the page's script, so that the shop really gets both.
    let twice = "const form = document.querySelector('form.buy');
        await fetch(form.action, {method: 'POST', body: new URLSearchParams(new FormData(form))});
        setTimeout(() => { form.elements.buy.click(); form.elements.buy.click() })";
    browser
        .run(&format!("return (async () => {{ {twice} }})()"))
        .await;
    browser.sees("h1", "The hold ran out").await;
    assert_eq!(
        world.b.get(&format!("/api/sales/{sale}")).await.body["orders"],
        1
    );

    browser.click(".button.primary").await;
    browser.sees("#stock", "5 of 5 left").await;
}

#[tokio::test]
async fn a_second_window_sees_the_sell_out_live_even_after_its_server_restarts() {
    let Some((world, buyer, sale)) = at_a_sale(json!({"stock": 1})).await else {
        return;
    };
    let watcher = Browser::start().await.unwrap();
    watcher
        .open(&format!("{}/sales/{sale}", world.servers[1].url()))
        .await;
    watcher.run("window.neverReloaded = true").await;

    buyer.click("#buy").await;
    watcher.sees("#stock", "may come back").await;
    watcher.sees("#feed", "is holding 1").await;
    world.servers[1].kill();
    watcher.sees("#connection", "Reconnecting").await;
    buyer.click("#pay").await;
    world.servers[1].restart().await.unwrap();

    watcher.sees("#buy:disabled", "Sold out").await;
    assert_eq!(watcher.text("#connection").await, "");
    assert_eq!(watcher.run("return window.neverReloaded").await, true);
}

#[tokio::test]
async fn without_scripts_a_guest_can_buy_cancel_and_pay() {
    let Some((world, browser, sale)) = at_a_sale(json!({"stock": 1})).await else {
        return;
    };
    browser.turn_scripts_off().await;
    browser.refresh().await.unwrap();
    browser.sees("main", "Refresh the stock").await;

    browser.click("#buy").await;
    browser.click("#cancel").await;
    browser.sees("h1", "Cancelled").await;
    browser.click(".button.primary").await;
    browser.click("#buy").await;
    browser.click("#pay").await;
    browser.sees("h1", "It is yours").await;
    assert_eq!(world.units_sold(&sale).await, 1);
}

#[tokio::test]
async fn the_operator_creates_watches_restocks_and_ends_a_sale_in_their_own_zone() {
    let Some(browser) = Browser::start().await else {
        return;
    };
    let world = World::start().await;
    browser
        .devtools(
            "Emulation.setTimezoneOverride",
            json!({"timezoneId": "Asia/Tokyo"}),
        )
        .await;
    browser
        .open(&format!("{}/admin", world.servers[0].url()))
        .await;
    browser.inspect("sign-in").await;
    browser.fill("#token", &format!("{TOKEN}\n")).await;
    browser.sees("#zone-shown", "Asia/Tokyo").await;

    browser.click("#new").await;
    browser.fill("#name", "Lamp").await;
    browser
        .run("document.getElementById('ends_at').value = '2999-01-01T09:00'")
        .await;
    browser.click("#save").await;
    browser.sees("#stock-note", "must be filled in").await;
    browser.inspect("admin-new").await;
    browser.fill("#stock", "1\n").await;
    browser.sees("#times", "1 Jan 2999, 09:00:00").await;
    assert_eq!(
        world.b.get("/api/sales/lamp").await.body["ends_at"],
        "2999-01-01T00:00:00Z"
    );

    world.b.insist("lamp", "ada", 1).await;
    world.b.insist("lamp", "bo", 1).await;
    browser.sees("#orders-chart", "1 order,").await;
    browser.sees("#refusals-chart", "1 sold out").await;
    browser.inspect("admin-live").await;
    browser.fill("#stock", "5\n").await;
    browser.sees("#stock-chart", "Of 5 units").await;
    browser.click("#end").await;
    browser.sees("#heading", "Ended").await;

    for (tab, part, words) in [
        ("orders", "tbody", "ada"),
        ("audit", "#verdict", "Exact"),
        ("edit", "#ends_at-note", "Asia/Tokyo"),
    ] {
        browser.click(&format!("#tab-{tab}")).await;
        browser.sees(part, words).await;
        browser.inspect(&format!("admin-{tab}")).await;
    }
    browser.fill("#name", "Desk lamp\n").await;
    browser.sees("h1", "Desk lamp").await;
    browser.click("nav [href='/admin']").await;
    browser.sees("tbody", "Desk lamp").await;
    browser.inspect("admin").await;
    browser.click("#zone-shown").await;
    browser.element("#zone").await;
    browser.inspect("admin-zone").await;
    browser.click("nav [href='/admin']").await;

    browser.click("#sign-out").await;
    browser.element("#rush").await;
    browser.click("nav [href='/admin']").await;
    browser.sees("h1", "For the operator").await;
}
