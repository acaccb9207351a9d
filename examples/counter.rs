//! Adds 1,000 to a counter by reading and writing it under a lock. Run several at once: no
//! increment is lost.
//!
//!     cargo run --example counter -- redis://127.0.0.1:6379

use redis::AsyncCommands;
use seckill::{
    connection::Connection,
    lock::{Lease, Locks},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).ok_or("give a Redis address")?;
    let mut redis = Connection::open(&address.parse()?).await?;
    let lock = Locks::new(redis.clone()).lock("example:lock", Lease::default())?;

    let mut count = 0;
    for _ in 0..1000 {
        let guard = lock.acquire().await?;
        let before: Option<u64> = redis.get("example:counter").await?;
        count = before.unwrap_or(0) + 1;
        let () = redis.set("example:counter", count).await?;
        guard.release().await?;
    }
    println!("left the counter at {count}");
    Ok(())
}
