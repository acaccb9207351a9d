//! A real ZooKeeper, where one is installed.
//!
//! Without one, a test says that it was left out and passes, unless `SECKILL_ZOOKEEPER=required`.

use seckill::internal::stack::ZooKeeper;

pub async fn start() -> Option<ZooKeeper> {
    let zookeeper = ZooKeeper::start().await.unwrap();
    if zookeeper.is_none() {
        super::left_out::leave_out("ZooKeeper", "SECKILL_ZOOKEEPER");
    }
    zookeeper
}
