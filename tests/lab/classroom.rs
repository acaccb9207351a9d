//! The class: joining, the projector and the class rush, across two servers.

use futures_util::future::join_all;

use crate::{
    bench::assert_nothing_is_left,
    guest::{Guest, Page},
    support::{SAFE, TOKEN, World, browser::Browser},
};

const PROJECTOR: &str = "/lab/projector";

async fn class_of(world: &World, size: usize) -> Vec<Guest> {
    let join = async |number| {
        let mut guest = Guest::of(world);
        assert_eq!(guest.join(&format!("Learner {number}")).await.status, 303);
        guest
    };
    join_all((1..=size).map(join)).await
}

async fn all_tap(class: &mut [Guest]) {
    join_all(class.iter_mut().map(|it| it.submit("/join/tap", &[]))).await;
}

async fn teacher_of(world: &World) -> Guest {
    let mut teacher = Guest::of(world);
    teacher.submit("/admin/sign-in", &[("token", TOKEN)]).await;
    teacher
}

async fn press(teacher: &mut Guest, button: &str) -> Page {
    teacher.submit(PROJECTOR, &[("press", button)]).await
}

async fn open_sale(teacher: &mut Guest, strategy: &str, stock: &str) -> Page {
    let fields = [("press", "open"), ("strategy", strategy), ("stock", stock)];
    teacher.submit(PROJECTOR, &fields).await
}

#[tokio::test]
async fn a_class_rush_of_30_oversells_without_the_lock_and_is_exact_with_it() {
    let (world, Some(screen), Some(phone)) =
        tokio::join!(World::start(), Browser::start(), Browser::start())
    else {
        return;
    };
    let [a, b] = world.servers.each_ref().map(|server| server.url());
    let sign_in = format!("{a}/admin/sign-in?token={TOKEN}&next={PROJECTOR}");
    screen.open(&sign_in).await;
    phone.open(&format!("{b}/join")).await;
    phone.fill("#name", "<b>Zoë</b> 秒杀").await;
    phone.click("#join").await;
    let mut class = class_of(&world, 29).await;
    class[0].play("minus-eight", "b a a b").await;
    screen.sees("#class", "30 learners").await;
    screen.sees("#learners", "<b>Zoë</b> 秒杀").await;
    assert!(!screen.source().await.unwrap().contains(TOKEN));

    let mut rush = async |verdict| {
        screen.click("button[value=open]").await;
        phone.click("#tap").await;
        all_tap(&mut class).await;
        screen.sees("#rush", "30 of 30 are ready").await;
        screen.click("button[value=release]").await;
        screen.sees("#results section:first-child", verdict).await;
        phone.sees("#rush", verdict).await;
        let names = "return ['.real', '.phantom'].map((list) =>
            document.querySelectorAll(`#results section:first-child ${list} li`).length)";
        serde_json::from_value::<[usize; 2]>(screen.run(names).await).unwrap()
    };
    // The form offers no lock first, and then the Redis lock.
    let [real, phantom] = rush("Oversold by").await;
    assert!(real == 3 && phantom > 0, "{real}, {phantom}");
    screen.sees("#results", &format!("by {phantom}")).await;
    assert_eq!(rush("Exact").await, [3, 0]);
    tokio::join!(
        screen.inspect("lab-projector"),
        phone.inspect("lab-learner")
    );

    screen.click("button[value=reset]").await;
    phone.sees("#rush", "A Buy button appears here").await;
    screen.click(".marks a").await;
    screen.sees("#move-1", "B: left = 10").await;
    screen.sees("#goal", "Oversold: 18").await;
}

#[tokio::test]
async fn every_safe_strategy_is_exact_however_often_the_buttons_are_pressed() {
    let world = World::start().await;
    let mut class = class_of(&world, 8).await;
    let (mut teacher, mut twin) = (teacher_of(&world).await, teacher_of(&world).await);
    for strategy in SAFE {
        open_sale(&mut teacher, strategy, "2").await;
        all_tap(&mut class).await;
        all_tap(&mut class).await;
        tokio::join!(press(&mut teacher, "release"), press(&mut twin, "release"));
        let page = teacher.open(PROJECTOR).await;
        assert_eq!(page.html.matches(&format!("<code>{strategy}<")).count(), 1);
        let latest = page.between("<h3", "</section>");
        assert!(
            latest.contains("Exact") && latest.contains("8 buyers, 2 orders"),
            "{latest}"
        );
        let pages = join_all(class.iter_mut().map(|it| it.open("/join"))).await;
        assert_eq!(pages.iter().filter(|it| it.has("You bought")).count(), 2);
    }
    press(&mut teacher, "dismiss").await;
    class[0].open("/join").await.says("Join the class");
    assert_nothing_is_left(&world.redis, &world.postgres).await;
}

#[tokio::test]
async fn the_class_rush_catches_every_unsafe_strategy_with_only_four_learners() {
    let world = World::start().await;
    let (mut class, mut teacher) = (class_of(&world, 4).await, teacher_of(&world).await);
    // `process-mutex` oversells only if the two shops really start together.
    for strategy in ["no-lock", "lost-update", "process-mutex"] {
        open_sale(&mut teacher, strategy, "1").await;
        all_tap(&mut class).await;
        press(&mut teacher, "release").await;
        let page = teacher.open(PROJECTOR).await;
        let latest = page.between("<h3", "</h3>");
        assert!(
            latest.contains(strategy) && latest.contains("Oversold by"),
            "{latest}"
        );
    }
}

#[tokio::test]
async fn a_tap_counts_only_from_a_learner_in_the_class_while_the_sale_is_open() {
    let world = World::start().await;
    let (mut class, mut teacher) = (class_of(&world, 2).await, teacher_of(&world).await);
    all_tap(&mut class).await;
    open_sale(&mut teacher, " No_Lock ", "５").await;
    let mut stranger = Guest::of(&world);
    stranger.open("/lab").await;
    stranger.submit("/join/tap", &[]).await;
    let refusal = press(&mut teacher, "release").await;
    assert_eq!(refusal.says("Nobody has tapped").status, 422);

    all_tap(&mut class).await;
    let page = teacher.open(PROJECTOR).await;
    let remove = [("press", "remove"), ("guest", page.field("guest"))];
    teacher.submit(PROJECTOR, &remove).await;
    press(&mut teacher, "release").await;
    let page = teacher.open(PROJECTOR).await;
    page.says("1 buyer, 1 order").says("Too few buyers to tell");
    assert!(page.has("Learner 2") && !page.has("Learner 1"));
}

#[tokio::test]
async fn only_the_teacher_runs_the_class_and_wrong_fields_are_named() {
    let world = World::start().await;
    let (mut guest, mut teacher) = (Guest::of(&world), teacher_of(&world).await);
    let long = "n".repeat(31);
    let refusal = guest.join(&long).await;
    assert_eq!(refusal.says("at most 30").field("name"), long);
    guest.join(" ").await;
    guest.open("/join").await.says("You are in");

    for path in [PROJECTOR, "/lab/projector/events"] {
        assert_eq!(guest.open(path).await.status, 403, "{path}");
    }
    assert_eq!(press(&mut guest, "dismiss").await.status, 403);
    teacher.open(PROJECTOR).await.says("1 learner<");
    for (strategy, stock, words) in [
        ("hope", "3", "strategy: must be one of"),
        ("lua", "-1", "stock: must be a whole number"),
    ] {
        let refusal = open_sale(&mut teacher, strategy, stock).await;
        assert_eq!(refusal.says(words).status, 422);
    }
}
