//! Runs `seckill race` as a user would.

use std::process::Stdio;

use serde_json::Value;
use tokio::process::Command;

pub const BINARY: &str = env!("CARGO_BIN_EXE_seckill");
pub const TOKEN: &str = "the-operators-token-0123456789abcdef";

#[derive(Debug)]
pub struct Ended {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn command(flags: &str) -> Command {
    let mut command = Command::new(BINARY);
    command
        .arg("race")
        .args(flags.split_whitespace())
        .env("SECKILL_TOKEN", TOKEN);
    // A race that heeded these would fail.
    command
        .env("REDIS_URL", "not an address")
        .env("DATABASE_URL", "not an address")
        .env_remove("ZOOKEEPER_URL");
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    command
}

pub async fn race(flags: &str) -> Ended {
    finish(&mut command(flags)).await
}

pub async fn finish(command: &mut Command) -> Ended {
    let output = command.output().await.unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ended {
        status: output.status.code().unwrap(),
        stdout,
        stderr,
    }
}

impl Ended {
    /// The runs that `--json` printed, if the exit status is as given.
    #[track_caller]
    pub fn runs(&self, status: i32) -> Vec<Value> {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        serde_json::from_str::<Value>(&self.stdout).unwrap()["runs"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// It could not run, and said so in one line that contains `cause`.
    #[track_caller]
    pub fn assert_refused(&self, cause: &str) {
        assert_eq!(
            (self.status, self.stderr.lines().count(), &*self.stdout),
            (2, 1, ""),
            "{self:?}"
        );
        assert!(self.stderr.contains(cause), "{}", self.stderr);
    }
}

/// The run has each of these fields, with these values.
#[track_caller]
pub fn assert_has(run: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(
            &run[name], value,
            "{name} of {}: {}",
            run["strategy"], run["findings"]
        );
    }
}
