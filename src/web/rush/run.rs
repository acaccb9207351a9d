//! Running one rush, on the server that has the lock.

use actix_web::rt::task::spawn_blocking;
use tokio::{sync::watch, time::sleep};
use uuid::Uuid;

use super::{Board, Crowd, FRAME, Rushes, SALE_PREFIX};
use crate::{domain::Verdict, lock::Guard};

/// Whether a race shows is a matter of chance. An unsafe strategy that is not caught gets another
/// sale, and its panel says so.
const MAX_TRIES: u32 = 5;

impl Rushes {
    pub(super) async fn run(self, id: Uuid, guard: Guard) {
        // What a server left behind when it died in mid-rush.
        _ = self.shop.delete_sales_starting(SALE_PREFIX).await;

        let (progress, board) = watch::channel(Board::default());
        let crowd = self.crowd.clone();
        let mut racing = spawn_blocking(move || race(&*crowd, &progress));
        let ended = loop {
            tokio::select! {
                ended = &mut racing => break ended.unwrap_or_else(|panic| Err(panic.into())),
                () = sleep(FRAME) => {}
            }
            let frame = board.borrow().clone();
            self.publish(id, &frame).await;
        };

        let mut last = board.borrow().clone();
        last.is_over = true;
        if let Err(error) = ended {
            tracing::warn!(%error, "a rush failed");
            last = last.failed(&error.to_string());
        }
        self.publish(id, &last).await;
        _ = guard.release().await;
    }
}

/// One sale at a time, so that each has the machine to itself and the times can be compared.
fn race(crowd: &dyn Crowd, board: &watch::Sender<Board>) -> anyhow::Result<()> {
    let strategies = board.borrow().panels.each_ref().map(|panel| panel.strategy);
    for (at, strategy) in strategies.into_iter().enumerate() {
        for tries in 1..=MAX_TRIES {
            board.send_modify(|board| board.panels[at].tries = tries);
            let sold = |units| board.send_modify(|board| board.panels[at].sold = units);
            let finish = crowd.run_sale(strategy, &sold)?;
            let survived = !strategy.is_safe() && finish.verdict != Verdict::Oversold;
            if !survived || tries == MAX_TRIES {
                board.send_modify(|board| board.panels[at].finish = Some(finish));
                break;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;
    use crate::{domain::Strategy, web::rush::Finish};

    /// `no-lock` survives this many sales.
    struct Luck(AtomicU32);

    impl Crowd for Luck {
        fn run_sale(&self, strategy: Strategy, _: &dyn Fn(i64)) -> anyhow::Result<Finish> {
            let caught = !strategy.is_safe() && self.0.fetch_sub(1, Relaxed) == 0;
            Ok(Finish {
                orders: 100 + i64::from(caught),
                stock_left: Some(-i64::from(caught)),
                millis: 1.0,
                verdict: [Verdict::Exact, Verdict::Oversold][usize::from(caught)],
            })
        }
    }

    #[test]
    fn a_lucky_strategy_is_tried_again_and_never_called_exact() {
        for (luck, tries, words) in [(2, 3, "Oversold by 1"), (9, 5, "Not caught this time")] {
            let board = watch::Sender::new(Board::default());
            race(&Luck(luck.into()), &board).unwrap();
            let panels = &board.borrow().panels;
            assert_eq!(panels.each_ref().map(|panel| panel.tries), [tries, 1, 1]);
            assert_eq!(panels[0].verdict().1, words);
        }
    }
}
