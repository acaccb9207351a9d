//! The first screen's rush: the same crowd at three fresh sales, one strategy after another.
//!
//! The server that wins a Redis lock runs it, and keeps its board in Redis under the lock's owner
//! id. So one rush runs at a time, any server can show it, and a second click joins the first.

mod board;
mod run;

use std::{sync::Arc, time::Duration};

use actix_web::rt;
use redis::AsyncCommands;
use tokio::time::sleep;
use uuid::Uuid;

pub use self::board::{Board, Finish};
use crate::{
    domain::{Busy, Problem, Strategy},
    lock::{Lease, Lock, Locks},
    shop::Shop,
};

/// Fixed, so that no visitor can ask for more.
pub const STOCK: i64 = 100;
pub const BUYERS: u32 = 1_000;
/// What the ids of the rush's sales begin with. A rush deletes the unlisted sales that begin so,
/// which is why this has a part that nobody would type.
pub const SALE_PREFIX: &str = "rush-9f4c27e1b6d84a03";
/// How often a board is written, and read.
pub const FRAME: Duration = Duration::from_millis(40);
const BOARD_SECONDS: u64 = 300;

/// The means to send buyers at the shop over HTTP.
pub trait Crowd: Send + Sync {
    /// Makes a sale, sends the buyers, audits it and deletes it. It tells `sold` of the units sold so
    /// far, and blocks the thread.
    fn run_sale(&self, strategy: Strategy, sold: &dyn Fn(i64)) -> anyhow::Result<Finish>;
}

#[derive(Clone)]
pub struct Rushes {
    shop: Arc<Shop>,
    crowd: Arc<dyn Crowd>,
    lock: Lock,
}

impl Rushes {
    pub fn new(shop: Arc<Shop>, crowd: impl Crowd + 'static) -> Self {
        let lock = Locks::new(shop.stores().redis.clone())
            .lock("seckill:rush", Lease::Watchdog(Duration::from_secs(3)))
            .expect("the name and the lease are valid");
        let crowd = Arc::new(crowd);
        Self { shop, crowd, lock }
    }

    /// The id of the rush that is running, which is a new one if none was.
    pub(super) async fn start_or_join(&self) -> Result<Uuid, Problem> {
        for _ in 0..25 {
            if let Some(guard) = self.lock.try_acquire().await? {
                let id = guard.owner().parse().expect("an owner id is a UUID");
                rt::spawn(self.clone().run(id, guard));
                return Ok(id);
            }
            if let Some(id) = self.running().await? {
                return Ok(id);
            }
            // One is just starting or ending.
            sleep(FRAME).await;
        }
        Err(Problem::Busy(Busy::RushRunning))
    }

    pub(super) async fn board(&self, id: Uuid) -> Result<Board, Problem> {
        // In this order, because a rush writes its last board before it lets go of the lock.
        let is_running = self.running().await? == Some(id);
        let stored: Option<String> = self.shop.stores().redis.clone().get(key(id)).await?;
        let stored = stored.and_then(|json| serde_json::from_str::<Board>(&json).ok());
        Ok(match stored {
            Some(board) if board.is_over || is_running => board,
            None if is_running => Board::default(),
            Some(board) => board.failed("its server stopped"),
            None => Board::default().failed("its board is no longer kept"),
        })
    }

    async fn running(&self) -> Result<Option<Uuid>, Problem> {
        let holder = self.lock.inspect().await?;
        Ok(holder.and_then(|holder| holder.owner.parse().ok()))
    }

    /// A board that Redis misses is made up for by the next.
    async fn publish(&self, id: Uuid, board: &Board) {
        let json = serde_json::to_string(board).expect("a board is plain data");
        let mut redis = self.shop.stores().redis.clone();
        _ = redis.set_ex::<_, _, ()>(key(id), json, BOARD_SECONDS).await;
    }
}

fn key(id: Uuid) -> String {
    format!("seckill:rush:{id}")
}
