//! `seckill demo`, as a command.

use std::{net::TcpListener, process::Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use seckill::internal::stack::Folder;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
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
    command
}

impl Demo {
    pub async fn start(folder: &Folder) -> Self {
        let mut command = command(folder, "127.0.0.1:0");
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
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
