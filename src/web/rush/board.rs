//! Where a rush has got to, and how the page words it.

use serde::{Deserialize, Serialize};

use super::STOCK;
use crate::domain::{Strategy, Verdict, words};

#[derive(Clone, Serialize, Deserialize)]
pub struct Board {
    pub panels: [Panel; 3],
    pub is_over: bool,
    /// Why it ended early.
    pub failure: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Panel {
    pub strategy: Strategy,
    /// Sales begun: 0 until the panels before it have finished.
    pub tries: u32,
    /// Units that buyers have been told they got.
    pub sold: i64,
    pub finish: Option<Finish>,
}

/// A sale's figures once the crowd has gone.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finish {
    /// In Postgres. Each is for one unit.
    pub orders: i64,
    /// The counter in Redis.
    pub stock_left: Option<i64>,
    /// From the first click to the last answer.
    pub millis: f64,
    pub verdict: Verdict,
}

impl Default for Board {
    fn default() -> Self {
        let panel = |strategy| Panel {
            strategy,
            ..Panel::default()
        };
        Self {
            panels: [Strategy::NoLock, Strategy::RedisLock, Strategy::Lua].map(panel),
            is_over: false,
            failure: None,
        }
    }
}

impl Board {
    pub(super) fn failed(self, cause: &str) -> Self {
        Self {
            is_over: true,
            failure: Some(cause.into()),
            ..self
        }
    }
}

impl Panel {
    /// Its title, and how it takes stock.
    pub fn words(&self) -> (&'static str, &'static str) {
        match self.strategy {
            Strategy::NoLock => ("No lock", "Read the stock, check it, take one."),
            Strategy::RedisLock => ("Redis lock", "The same code under a lock."),
            _ => ("Lua", "All three steps in one script."),
        }
    }

    pub fn orders(&self) -> i64 {
        self.finish.as_ref().map_or(self.sold, |end| end.orders)
    }

    pub fn stock_left(&self) -> Option<i64> {
        let running = Some(STOCK - self.sold);
        self.finish.as_ref().map_or(running, |end| end.stock_left)
    }

    pub fn time(&self) -> String {
        let time = self.finish.as_ref().map(|end| words::duration(end.millis));
        time.unwrap_or("–".into())
    }

    /// The CSS class of each square. Unseen ones leave room above the stock, so nothing jumps.
    pub fn squares(&self) -> impl Iterator<Item = &'static str> {
        let orders = self.orders();
        (0..orders.max(STOCK * 8 / 5)).map(move |unit| match (unit < STOCK, unit < orders) {
            (true, true) => "sold",
            (true, false) => "unsold",
            (false, true) => "oversold",
            (false, false) => "",
        })
    }

    /// Its mood's CSS class, and its verdict so far.
    pub fn verdict(&self) -> (&'static str, String) {
        match self.finish.as_ref().map(|end| end.verdict) {
            None if self.tries == 0 => ("muted", "Ready".into()),
            None => ("muted", "Selling…".into()),
            Some(Verdict::Exact) if self.strategy.is_safe() => ("good", format!("Exactly {STOCK}")),
            Some(Verdict::Exact) => ("unsure", "Not caught this time".into()),
            Some(Verdict::Oversold) => ("bad", format!("Oversold by {}", self.orders() - STOCK)),
            Some(other) => ("bad", format!("Verdict: {other}")),
        }
    }
}
