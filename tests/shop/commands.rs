//! `serve`, `audit` and `completions` on the command line.

use seckill::internal::stack::Port;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{BINARY, TOKEN, World, stock_key};

/// Runs the binary on the world's services, and returns its status and what it printed.
pub async fn run(world: &World, words: &[&str]) -> (i32, String) {
    let settings = [
        ("REDIS_URL", world.redis.url()),
        ("DATABASE_URL", world.postgres.url()),
        ("SECKILL_TOKEN", TOKEN),
    ];
    let output = Command::new(BINARY)
        .args(words)
        .envs(settings)
        .env_remove("ZOOKEEPER_URL")
        .kill_on_drop(true)
        .output()
        .await
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[tokio::test]
async fn what_keeps_it_from_starting_is_one_line_without_the_password() {
    let world = World::start().await;
    let port = Port::reserve().unwrap();
    let (nobody, taken) = (
        port.address().to_string(),
        world.servers[0].address().to_string(),
    );

    for (words, causes) in [
        (
            [
                "serve",
                "--redis-url",
                &format!("redis://:hunter2@{nobody}"),
            ],
            ["Redis", &nobody],
        ),
        (
            [
                "serve",
                "--database-url",
                &format!("postgres://me:hunter2@{nobody}/shop"),
            ],
            ["Postgres", &nobody],
        ),
        (
            [
                "serve",
                "--database-url",
                "mysql://me:hunter2@127.0.0.1/shop",
            ],
            ["DATABASE_URL", "postgres://"],
        ),
        (["serve", "--listen", &taken], [&taken, "--listen"]),
        (["serve", "--lisen", "x"], ["--lisen", "--listen"]),
        (["audit", "nothing", "--json"], ["nothing", "no such sale"]),
    ] {
        let (status, text) = run(&world, &words).await;
        assert_eq!((status, text.lines().count()), (2, 1), "{text}");
        assert!(
            causes.iter().all(|cause| text.contains(cause)) && !text.contains("hunter2"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn audit_exits_with_its_verdict() {
    let world = World::start().await;
    let sale = world.sale(json!({"stock": 1, "guard": false})).await;
    world.a.buy(&sale, "ada", 1).await;
    let (status, text) = run(&world, &["audit", &sale]).await;
    assert!(status == 0 && text.contains("exact"), "{text}");

    world.run_redis(&["INCR", &stock_key(&sale)]).await;
    world.a.buy(&sale, "bo", 1).await;
    let (status, text) = run(&world, &["audit", &sale, "--json"]).await;
    let audit: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        (status, &audit["verdict"], &audit["oversold"]),
        (1, &json!("oversold"), &json!(1))
    );
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let output = std::process::Command::new(BINARY)
            .args(["completions", shell])
            .output();
        let script = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(
            script.contains("audit") && script.contains("redis-url"),
            "{shell}: {script}"
        );
    }
}
