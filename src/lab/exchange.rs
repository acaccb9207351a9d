//! A command and its reply as the timeline shows them: the same on every run.

use redis::{Arg, Cmd, Value};
use serde::Serialize;

use super::{SourceFile, source};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Exchange {
    pub store: Destination,
    pub command: String,
    pub reply: String,
    /// The reply in plain words.
    pub meaning: String,
}

/// Where a command goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    Redis,
    Postgres,
    /// The server's own memory, where its mutex is.
    Memory,
}

impl Destination {
    pub fn exchange(
        self,
        command: impl ToString,
        reply: impl ToString,
        meaning: impl ToString,
    ) -> Exchange {
        Exchange {
            store: self,
            command: command.to_string(),
            reply: reply.to_string(),
            meaning: meaning.to_string(),
        }
    }
}

/// A command on its way to Redis.
pub struct RedisCommand {
    /// The command's name, or the script's file name.
    pub name: String,
    pub script: Option<SourceFile>,
    arguments: Vec<String>,
}

impl RedisCommand {
    pub fn of(command: &Cmd) -> Self {
        let mut words = Vec::from_iter(command.args_iter().map(|word| match word {
            Arg::Simple(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            _ => String::new(),
        }));
        let mut name = words.remove(0);
        let script = words.first().and_then(|it| source::script_with_hash(it));
        if let Some(script) = script {
            name = script.file_name().into();
            // Leave out the script's hash and keys, and the channel, which no lesson listens to.
            words.drain(..2);
            words.retain(|word| !word.contains('{') && !word.ends_with("PUBLISH"));
        }
        // Only a key's last part is shown. The rest is the sandbox's random name.
        let short = |word: &String| word.rsplit("}:").next().unwrap_or_default().into();
        Self {
            name,
            script,
            arguments: words.iter().map(short).collect(),
        }
    }

    pub fn answered(&self, reply: &Value) -> Exchange {
        let mut parts = match reply {
            Value::Array(parts) => parts.iter().map(word).collect(),
            single => vec![word(single)],
        };
        // The reply's second part is the time left on the lease, which differs from run to run.
        if self.name == "acquire.lua" && parts[0] == "0" {
            parts.truncate(1);
        }
        let parts = Vec::from_iter(parts.iter().map(String::as_str));
        let command = format!("{} {}", self.name, self.arguments.join(" "));
        let meaning = meaning(&self.name, &parts);
        Destination::Redis.exchange(command.trim_end(), parts.join(" "), meaning)
    }
}

fn word(value: &Value) -> String {
    match value {
        Value::Nil => "nil".into(),
        Value::Okay => "OK".into(),
        Value::Int(number) => number.to_string(),
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into(),
        other => format!("{other:?}"),
    }
}

fn meaning(command: &str, reply: &[&str]) -> String {
    match (command, reply) {
        ("read.lua", [_, left, _]) => format!("left = {left}"),
        ("decrement.lua", [_, _, left]) => format!("stock is now {left}"),
        ("decrement.lua", _) => "refused: not the owner".into(),
        ("take.lua", [_, "0", left]) => format!("took none, {left} left"),
        ("take.lua", [_, taken, left]) => format!("took {taken}, {left} left"),
        ("install.lua", _) => "gate rebuilt".into(),
        ("acquire.lua" | "setnx_then_expire.lua" | "SET", ["0" | "nil"]) => "lock is taken".into(),
        ("acquire.lua" | "setnx_then_expire.lua" | "SET", _) => "got the lock".into(),
        ("release.lua", ["nil"]) | ("delete_if_mine.lua", ["0"]) => "not its lock any more".into(),
        ("DEL", ["0"]) => "no lock to delete".into(),
        ("release.lua" | "delete_if_mine.lua" | "DEL", _) => "lock deleted".into(),
        ("GET", [owner]) => format!("owner = {owner}"),
        _ => reply.join(" "),
    }
}
