//! The services that start themselves, and the races run on them.
#![cfg(feature = "shop")]

mod command;
mod faults;
mod own_stack;
mod proxy;
mod replicated_postgres;
mod running_shops;
mod stack;
mod stand_in;
mod strangers;
mod zookeeper;

use std::time::Duration;

/// Waits for something that another process brings about.
async fn eventually(what: &str, mut happened: impl AsyncFnMut() -> bool) {
    for _ in 0..1200 {
        if happened().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    panic!("never happened: {what}");
}
