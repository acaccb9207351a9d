//! The files that lessons run, compiled in so that a page shows exactly what ran.

use std::{collections::HashMap, sync::LazyLock};

#[derive(Clone, Copy)]
pub struct SourceFile {
    /// From the top of the repository.
    pub path: &'static str,
    pub text: &'static str,
}

macro_rules! source {
    ($path:literal) => {
        $crate::lab::SourceFile {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path)),
        }
    };
}
pub(super) use source;

pub const NO_LOCK: SourceFile = source!("src/strategy/no_lock.rs");
pub const REDIS_LOCK: SourceFile = source!("src/strategy/redis_lock.rs");
pub const RECORD_ORDERS: SourceFile = source!("src/ledger/sql/record_orders.sql");
pub const INSPECT: SourceFile = source!("lua/lock/inspect.lua");
pub const SETNX_THEN_EXPIRE: SourceFile = source!("lua/lab/setnx_then_expire.lua");
pub const DELETE_IF_MINE: SourceFile = source!("lua/lab/delete_if_mine.lua");

/// Every script that a buyer may send.
const SCRIPTS: [SourceFile; 8] = [
    source!("lua/gate/read.lua"),
    source!("lua/gate/decrement.lua"),
    source!("lua/gate/take.lua"),
    source!("lua/gate/install.lua"),
    source!("lua/lock/acquire.lua"),
    source!("lua/lock/release.lua"),
    SETNX_THEN_EXPIRE,
    DELETE_IF_MINE,
];

pub fn script(file_name: &str) -> Option<SourceFile> {
    SCRIPTS.into_iter().find(|it| it.file_name() == file_name)
}

pub fn script_with_hash(hash: &str) -> Option<SourceFile> {
    static BY_HASH: LazyLock<HashMap<String, SourceFile>> = LazyLock::new(|| {
        HashMap::from(SCRIPTS.map(|it| (redis::Script::new(it.text).get_hash().into(), it)))
    });
    BY_HASH.get(hash).copied()
}

impl SourceFile {
    pub fn file_name(&self) -> &'static str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// One top-level function of a Rust file.
    pub(super) fn function(self, name: &str) -> Self {
        let start = self.text.find(&format!("async fn {name}("));
        let rest = &self.text[start.unwrap_or_default()..];
        let text = rest.split_inclusive("\n}\n").next().unwrap_or(rest);
        Self { text, ..self }
    }
}
