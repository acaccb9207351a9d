//! `seckill demo`, as a command.

use std::{
    fs::DirBuilder,
    net::TcpListener,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    process::Stdio,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};
use seckill::internal::stack::Folder;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

use crate::{
    person::{Page, Person},
    support::{BINARY, Client, TOKEN},
};

pub struct Demo {
    pub url: String,
    process: Child,
    /// Kept open, so that the demo can go on printing.
    _output: Lines<BufReader<ChildStdout>>,
}

fn command(folder: &Folder, listen: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(["demo", "--listen", listen, "--data-dir"]);
    command.arg(folder.path().join("data"));
    command.env("SECKILL_TOKEN", TOKEN).kill_on_drop(true);
    command.stdout(Stdio::piped());
    command
}

impl Demo {
    pub async fn start(folder: &Folder) -> Self {
        Self::when_open(command(folder, "127.0.0.1:0").spawn().unwrap()).await
    }

    async fn when_open(mut process: Child) -> Self {
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        loop {
            let line = output.next_line().await.unwrap().expect("the demo opens");
            if let Some((_, url)) = line.split_once("open at") {
                return Self {
                    url: url.trim().into(),
                    process,
                    _output: output,
                };
            }
        }
    }

    /// As Ctrl-C does.
    pub async fn stop(mut self) {
        kill(
            Pid::from_raw(self.process.id().unwrap() as i32),
            Signal::SIGINT,
        )
        .unwrap();
        assert!(self.process.wait().await.unwrap().success());
    }
}

async fn refusal(folder: &Folder, listen: &str) -> String {
    let output = command(folder, listen).output().await.unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    assert_eq!(
        (output.status.code(), text.lines().count()),
        (Some(2), 1),
        "{text}"
    );
    text
}

#[tokio::test]
async fn the_demo_keeps_its_guests_orders_and_stock_between_runs() {
    let folder = Folder::throwaway().unwrap();
    let demo = Demo::start(&folder).await;
    let ada = Person::guest(&Client::new(&demo.url)).await;
    let order = ada.buy("headphones", "2").await.next().to_owned();
    ada.post(&format!("{order}/pay"), &[]).await.next();
    assert!(
        refusal(&folder, "127.0.0.1:0")
            .await
            .contains("in use by another")
    );
    demo.stop().await;

    let demo = Demo::start(&folder).await;
    let client = Client::new(&demo.url);
    ada.at(&client)
        .get(&order)
        .await
        .shows(200, &["It is yours"]);
    assert_eq!(client.insist("headphones", "bo", 1).await.status, 201);
    assert_eq!(
        client.get("/api/sales/headphones").await.body["available"],
        97
    );
    demo.stop().await;
}

#[tokio::test]
async fn the_demo_names_a_port_in_use_and_stays_on_loopback_unless_shared() {
    let folder = Folder::throwaway().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let text = refusal(&folder, &taken).await;
    assert!(text.contains(&taken) && text.contains("--listen"), "{text}");
    assert!(refusal(&folder, "0.0.0.0:0").await.contains("--share"));
}

#[tokio::test]
async fn the_demo_never_opens_a_private_folder_to_others() {
    let folder = Folder::throwaway().unwrap();
    let data = folder.path().join("data");
    DirBuilder::new().mode(0o700).create(&data).unwrap();
    if geteuid().is_root() {
        // Postgres then runs as another user, who cannot get in.
        let text = timeout(Duration::from_secs(60), refusal(&folder, "127.0.0.1:0")).await;
        let text = text.expect("the demo refuses the folder");
        let remedy = format!("chmod o+x {}", data.canonicalize().unwrap().display());
        assert!(text.contains("nobody") && text.contains(&remedy), "{text}");
        assert_eq!(data.read_dir().unwrap().count(), 0);
    } else {
        Demo::start(&folder).await.stop().await;
    }
    assert_eq!(data.metadata().unwrap().mode() & 0o777, 0o700);
}

/// The processes that a Postgres has started. It cannot finish shutting down until this is dropped.
struct FrozenChildren(Vec<Pid>);

impl FrozenChildren {
    async fn of_postgres_in(folder: &Folder) -> Self {
        let file = folder.path().join("data/postgres/data/postmaster.pid");
        let file = std::fs::read_to_string(file).unwrap();
        let postgres = file.lines().next().unwrap();
        let listing = Command::new("pgrep").args(["-P", postgres]).output().await;
        let listing = String::from_utf8(listing.unwrap().stdout).unwrap();
        let pids = listing
            .lines()
            .map(|pid| Pid::from_raw(pid.parse().unwrap()));
        Self(Vec::from_iter(
            pids.filter(|pid| kill(*pid, Signal::SIGSTOP).is_ok()),
        ))
    }
}

impl Drop for FrozenChildren {
    fn drop(&mut self) {
        for pid in &self.0 {
            _ = kill(*pid, Signal::SIGCONT);
        }
    }
}

#[tokio::test]
async fn a_demo_started_right_after_a_kill_waits_for_the_old_postgres_to_end() {
    let folder = Folder::throwaway().unwrap();
    let mut killed = Demo::start(&folder).await;
    let client = Client::new(&killed.url);
    assert_eq!(client.insist("headphones", "ada", 1).await.status, 201);
    let frozen = FrozenChildren::of_postgres_in(&folder).await;
    killed.process.kill().await.unwrap();

    let mut command = command(&folder, killed.url.trim_start_matches("http://"));
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut notices = BufReader::new(process.stderr.take().unwrap()).lines();
    let notice = notices.next_line().await.unwrap().unwrap();
    assert!(
        notice.contains("Waiting for an earlier Postgres"),
        "{notice}"
    );
    drop(frozen);

    let demo = Demo::when_open(process).await;
    let sale = Client::new(&demo.url).get("/api/sales/headphones").await;
    assert_eq!(sale.body["available"], 99);
    demo.stop().await;
}
