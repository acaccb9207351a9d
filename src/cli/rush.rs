//! Runs each sale of the first screen's rush as a race of one round.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::sleep;

use crate::{
    domain::Strategy,
    race::{Plan, Race, Rounds, Target},
    web::rush::{BUYERS, Crowd, FRAME, Finish, SALE_PREFIX, STOCK},
};

impl Crowd for Target {
    /// On a runtime of its own, so that the buyers never queue on a thread with the shop.
    #[tokio::main(flavor = "current_thread")]
    async fn run_sale(&self, strategy: Strategy, sold: &dyn Fn(i64)) -> Result<Finish> {
        let mut race = Race::new(Plan {
            strategies: vec![strategy],
            stock: STOCK,
            buyers: BUYERS,
            repeats: 0,
            guard: Some(false),
            // The three sales differ in their strategy and in nothing else.
            batch: Some(false),
            rounds: Rounds::Exactly(1),
            patience: Duration::from_secs(8),
            sale_prefix: SALE_PREFIX,
            ..Plan::default()
        });
        let progress = race.progress();
        let telling = async {
            loop {
                sold(progress.borrow().units_sold);
                sleep(FRAME / 4).await;
            }
        };
        tokio::select! {
            ended = race.run(self) => ended?,
            () = telling => {}
        }
        let round = race.results().runs.pop().context("no sale was run")?.worst;
        Ok(Finish {
            orders: round.judgement.units_sold,
            stock_left: round.judgement.gate_stock,
            millis: round.timeline.last().map_or(0.0, |moment| moment.at_ms),
            verdict: round.judgement.verdict,
        })
    }
}
