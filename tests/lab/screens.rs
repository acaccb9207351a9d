//! The lesson list and the lesson screen.

use futures_util::future::join_all;
use seckill::internal::stack::Server;
use serde_json::json;

use crate::{
    bench::assert_nothing_is_left,
    guest::Guest,
    searches::SOLUTIONS,
    support::{
        BINARY, Client, TOKEN, World,
        browser::{Browser, PHONE},
    },
};

fn score(solved: usize) -> String {
    format!("{solved} of {} solved", SOLUTIONS.len())
}

#[tokio::test]
async fn on_a_phone_a_learner_solves_a_lesson_undoes_a_step_and_replays_it_on_the_fix() {
    let (world, Some(phone)) = tokio::join!(World::start(), Browser::start()) else {
        return;
    };
    let press = async |value| phone.click(&format!("button[value={value}]")).await;
    let moves = async |count| {
        let last = format!("#move-{count}:last-child");
        phone.element(&last).await;
    };
    phone.resize(PHONE).await;
    phone.open(&format!("{}/lab", world.servers[0].url())).await;
    phone.click("a.primary").await;
    phone.sees("#goal", "Sell 18 units").await;

    press("a").await;
    press("a").await;
    phone.sees("#buyer-A", "bought 9").await;
    press("undo").await;
    moves(1).await;
    phone.sees("#buyer-A [aria-current]", "decrement(9)").await;
    phone.click("#hint summary").await;
    for buyer in ["b", "a", "b"] {
        press(buyer).await;
    }
    phone.sees("#goal", "Oversold: 18 units").await;
    phone.sees("#gauges", "-8").await;
    phone.sees("#explanation", "Both buyers read 10").await;
    phone.sees("#hint", "the number that it read").await;
    // The address bar has followed, so reloading or sharing it shows the same screen.
    phone.refresh().await.unwrap();
    moves(4).await;
    phone.inspect("lab-solved").await;

    phone.resize(PHONE).await;
    press("replay").await;
    phone.sees("#goal", "The fix works").await;
    phone.sees("#buyer-B", "turned away").await;
    press("search").await;
    phone.sees("#findings", "No schedule breaks it").await;
    phone.inspect("lab-fixed").await;
    phone.open(&format!("{}/lab", world.servers[1].url())).await;
    phone.sees("#score", &score(1)).await;
    phone.inspect("lab-lessons").await;

    // A clicker's forward button is Page Down. It leads through the lesson to the next one.
    let [page_up, page_down, left, right] = ["\u{e00e}", "\u{e00f}", "\u{e012}", "\u{e014}"];
    let keys = async |keys: String| phone.element("body").await.send_keys(&keys).await.unwrap();
    phone.click("a[href$=immortal-lock]").await;
    phone.sees("#goal", "locked for ever").await;
    keys([page_down, right, page_down, page_down].concat()).await;
    phone.sees("#goal", "Locked for ever: A is gone").await;
    keys([page_up, left].concat()).await;
    moves(1).await;
    keys("b".into()).await;
    phone.sees("#buyer-B", "lock is taken").await;
    phone.inspect("lab-lock").await;
    phone.click("a[href*=code]").await;
    phone.sees("main", "async fn broken(").await;
    phone.inspect("lab-code").await;
}

#[tokio::test]
async fn every_lesson_is_solved_by_its_buttons_all_at_once_and_leaves_nothing_behind() {
    let world = World::start().await;
    let solve = async |(name, moves, violation)| {
        let mut guest = Guest::of(&world);
        guest.play(name, moves).await.says(violation);
        guest.open("/lab").await.says(&score(1));
        let code = guest.open(&format!("/lab/{name}/code")).await;
        code.says("async fn broken(").says("async fn fixed(");
    };
    join_all(SOLUTIONS.iter().copied().map(solve)).await;
    assert_nothing_is_left(&world.redis, &world.postgres).await;
}

#[tokio::test]
async fn only_a_learners_own_move_counts_as_progress() {
    let world = World::start().await;
    let mut guest = Guest::of(&world);
    let shown = guest.play("1", "search next next next next").await;
    shown.says("Oversold: 18");
    let shared = guest.open("/lab/minus-eight?schedule=A+B，a,b").await;
    shared.says("Oversold: 18");
    guest.play("1", "a a b").await.says("Nothing broke");
    guest.open("/lab").await.says(&score(0));

    let taken_back = guest.play("1", "a b a undo undo next").await;
    assert_eq!(
        ["schedule", "ahead"].map(|name| taken_back.field(name)),
        ["a,b", "a"]
    );
    guest.play("1", "a a rewind b a a b").await;
    guest.play("2", "a b b a").await;
    guest.open("/lab").await.says(&score(2));
    guest.submit("/lab/forget", &[]).await;
    guest.open("/lab").await.says(&score(0));
}

#[tokio::test]
async fn a_wrong_link_or_press_gets_a_clear_refusal_and_touches_no_sale() {
    let world = World::start().await;
    let sale = world.sale(json!({"id": "minus-eight", "stock": 5})).await;
    let mut guest = Guest::of(&world);
    let too_long = format!("1?schedule={}", "a,".repeat(61));
    for (link, status, words) in [
        ("deadlock", 404, "There is no such lesson"),
        ("1?side=both", 422, "side: must be one of broken, fixed"),
        ("1?schedule=a,jump", 422, "`jump` is not a move"),
        ("1?schedule=a,a,a", 422, "move 3 (`a`) is impossible"),
        ("1?ahead=%3Cb%3E", 422, "ahead: `&#60;b&#62;` is not"),
        (&too_long, 422, "at most 60 moves"),
    ] {
        let page = guest.open(&format!("/lab/{link}")).await;
        assert_eq!(page.says(words).status, status, "{link}");
    }
    for (press, words) in [("tick", "no more faults"), ("", "is not a move")] {
        let page = guest.submit("/lab/1", &[("press", press)]).await;
        assert_eq!(page.says(words).status, 422);
    }
    guest.play("minus-eight", "a b a b").await;
    assert_eq!(world.gate_stock(&sale).await, Some(5));
    assert_eq!(world.units_sold(&sale).await, 0);
}

#[tokio::test]
async fn without_the_lab_none_of_its_routes_exist() {
    let world = World::start().await;
    let (redis, postgres) = (world.redis.url(), world.postgres.url());
    let shop = Server::start_with(BINARY, redis, postgres, TOKEN, |_| {}).await;
    let shop = shop.unwrap();
    let mut guest = Guest::on([(); 2].map(|()| Client::new(shop.url())));
    let paths = "/lab /lab/forget /lab/1 /lab/1/code /join /join/tap /join/events \
                 /lab/projector /lab/projector/events /lab/projector/join.svg";
    for path in paths.split(' ') {
        assert_eq!(guest.open(path).await.status, 404, "{path}");
        assert_eq!(guest.submit(path, &[]).await.status, 404, "{path}");
    }
}
