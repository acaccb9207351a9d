//! Prints the ticks that this process wins, one a second at most, and stops after five. Run
//! several at once: each second is printed by one of them.
//!
//!     cargo run --example scheduled_job -- redis://127.0.0.1:6379

use std::time::{Duration, UNIX_EPOCH};

use seckill::{connection::Connection, lock::Locks};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).ok_or("give a Redis address")?;
    let locks = Locks::new(Connection::open(&address.parse()?).await?);
    let job = locks.job("example")?;

    for _ in 0..5 {
        let tick = job.next_tick(Duration::from_secs(1)).await?;
        let second = tick.duration_since(UNIX_EPOCH)?.as_secs();
        println!("second {second} is process {}'s", std::process::id());
    }
    Ok(())
}
