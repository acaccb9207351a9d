//! A worker process, in Rust or Java. It reads one order a line, and answers each with one line:
//!
//! - `acquire`, `release`: an empty line once done.
//! - `repeat CONTENDERS MILLIS`: takes the lock, does one `GET` and releases, for that long.
//! - `count CONTENDERS TOTAL`: reads and writes the counter, one higher, until it is at the total.
//!
//! The last two answer with each acquire's wait, in microseconds.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

pub struct Peer {
    pub library: String,
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    /// Returns once the worker has connected.
    pub fn start(library: &str, url: &str) -> Result<Self> {
        let mut command;
        if matches!(library, "redisson" | "spring" | "spring spin") {
            command = Command::new("java");
            command.args(["-cp", "java/target/classes:java/target/dependency/*"]);
            command.arg("Worker");
        } else {
            command = Command::new(std::env::current_exe()?);
            command.arg("worker");
        }
        command.args([library, url]);
        let mut process = (command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn()?;
        let mut peer = Self {
            library: library.to_owned(),
            answers: BufReader::new(process.stdout.take().context("no output")?),
            process,
        };
        peer.answer()?;
        Ok(peer)
    }

    pub fn order(&mut self, order: &str) -> Result<()> {
        let orders = self.process.stdin.as_mut().context("no input")?;
        Ok(writeln!(orders, "{order}")?)
    }

    pub fn answer(&mut self) -> Result<Vec<Duration>> {
        let mut line = String::new();
        let length = self.answers.read_line(&mut line)?;
        ensure!(length > 0, "the {} worker died", self.library);
        let waits = line.split_whitespace().map(str::parse);
        waits.map(|wait| Ok(Duration::from_micros(wait?))).collect()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Gives all the same order at once, and collects their answers.
pub fn order_all(peers: &mut [Peer], order: &str) -> Result<Vec<Vec<Duration>>> {
    peers.iter_mut().try_for_each(|peer| peer.order(order))?;
    peers.iter_mut().map(Peer::answer).collect()
}
