//! A real ZooKeeper, where one is installed.
//!
//! Without one, a test says that it was left out and passes, unless `SECKILL_ZOOKEEPER=required`.

use std::{
    env,
    io::{Write, stderr},
};

use seckill::internal::stack::ZooKeeper;

pub async fn start() -> Option<ZooKeeper> {
    let zookeeper = ZooKeeper::start().await.unwrap();
    if zookeeper.is_none() {
        let required = env::var("SECKILL_ZOOKEEPER").is_ok_and(|it| it == "required");
        assert!(!required, "ZooKeeper is not installed");
        let test = std::thread::current();
        let test = test.name().unwrap_or_default();
        // Written past the test harness, which would keep it quiet.
        _ = writeln!(stderr(), "left out, for want of ZooKeeper: {test}");
    }
    zookeeper
}
