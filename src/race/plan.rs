//! What a race will do: the sale, the crowd, the strategies and the faults.

use std::{fmt, str::FromStr, time::Duration};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::Fault;
use crate::domain::{Invalid, Quantity, Slug, Strategy};

#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    /// If empty, every strategy that the target offers.
    pub strategies: Vec<Strategy>,
    /// A strategy that only a stranger's shop knows, raced alone and expected to be exact.
    pub own_strategy: Option<Slug>,
    pub stock: i64,
    pub buyers: u32,
    pub quantities: Quantities,
    /// The percentage of buyers who click twice at once, and of winners who ask again at the end.
    pub repeats: u32,
    pub connections: u32,
    /// Clicks a second. If `None`, each connection clicks again as soon as it is answered.
    pub rate: Option<u32>,
    /// If `None`, off wherever the experiment allows.
    pub guard: Option<bool>,
    /// Whether one turn serves everyone who waits. If `None`, only where all strategies are safe.
    pub batch: Option<bool>,
    pub faults: Vec<Fault>,
    /// What is added to each round trip from a server to Redis or Postgres.
    pub distance_ms: u32,
    /// The user's own ZooKeeper, if `zookeeper-lock` may join.
    #[serde(skip)]
    pub zookeeper: Option<String>,
    #[serde(skip)]
    pub rounds: Rounds,
    /// The crowd gives up when nobody has had a yes or a no for this long.
    #[serde(skip)]
    pub patience: Duration,
    #[serde(skip)]
    pub keep: Keep,
    /// What the ids of its sales begin with.
    #[serde(skip)]
    pub sale_prefix: &'static str,
}

/// How many fresh sales each strategy gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounds {
    Exactly(u32),
    /// `usual`, and more while an unsafe strategy is not caught, but only for about this long.
    Within {
        usual: u32,
        time: Duration,
    },
}

/// Which of its sales a race leaves in the shop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    All,
    /// Each strategy's worst round, as evidence.
    Worst,
    Nothing,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            strategies: Vec::new(),
            own_strategy: None,
            stock: 100,
            buyers: 1_000,
            quantities: Quantities::default(),
            repeats: 10,
            connections: 256,
            rate: None,
            guard: None,
            batch: None,
            faults: Vec::new(),
            distance_ms: 0,
            zookeeper: None,
            rounds: Rounds::Within {
                usual: 10,
                time: Duration::from_secs(17),
            },
            patience: Duration::from_secs(15),
            keep: Keep::Nothing,
            sale_prefix: "race",
        }
    }
}

impl Plan {
    pub const MAX_BUYERS: u32 = 10_000_000;

    /// Refuses a plan that cannot be carried out.
    pub fn check(&self) -> Result<()> {
        ensure!(
            (1..=Self::MAX_BUYERS).contains(&self.buyers),
            "a race takes 1 to {} buyers",
            Self::MAX_BUYERS
        );
        ensure!(self.repeats <= 100, "repeats is a percentage");
        ensure!(
            self.connections > 0 && self.rate != Some(0),
            "a race needs a connection, and a rate above 0"
        );
        let needed = self.faults.len() as u32 * Fault::ORDERS_NEEDED;
        ensure!(
            self.clicks_while_in_stock() >= needed,
            "the sale is too short for a fault to come in its middle: give it stock and buyers for {needed} orders"
        );
        Ok(())
    }

    pub(super) fn distance(&self) -> Duration {
        Duration::from_millis(self.distance_ms.into())
    }

    /// What the shop calls the strategy.
    pub(super) fn name_of(&self, strategy: Strategy) -> &str {
        self.own_strategy
            .as_ref()
            .map_or(strategy.name(), Slug::as_str)
    }

    /// Requests in one round, not counting retries.
    pub fn clicks(&self) -> u32 {
        (self.buyers * (100 + self.repeats)).div_ceil(100)
    }

    /// Whose click this is. A buyer's two clicks are neighbours, so they race each other.
    pub(super) fn buyer_of(&self, click: u32) -> u32 {
        click * 100 / (100 + self.repeats)
    }

    /// So many clicks can all be granted, whatever their quantities.
    pub(super) fn clicks_while_in_stock(&self) -> u32 {
        (self.stock / self.quantities.most).min(self.buyers.into()) as u32
    }
}

/// How many units each buyer asks for: `2`, or a mix such as `1-3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Quantities {
    least: i64,
    most: i64,
}

impl Quantities {
    pub fn least(self) -> i64 {
        self.least
    }

    pub fn most(self) -> i64 {
        self.most
    }

    /// The same in every round, so that each strategy meets the same crowd.
    pub(super) fn of(self, buyer: u32) -> i64 {
        fastrand::Rng::with_seed(buyer.into()).i64(self.least..=self.most)
    }
}

impl Default for Quantities {
    fn default() -> Self {
        Self { least: 1, most: 1 }
    }
}

impl FromStr for Quantities {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let range = ["..=", "..", "-", "–"]
            .iter()
            .find_map(|dash| text.split_once(dash));
        let (least, most) = range.unwrap_or((text, text));
        let (least, most) = (
            least.parse::<Quantity>()?.get(),
            most.parse::<Quantity>()?.get(),
        );
        match least <= most {
            true => Ok(Self { least, most }),
            false => Err(Invalid::RangeReversed {
                min: most,
                max: least,
            }),
        }
    }
}

impl fmt::Display for Quantities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.least == self.most {
            true => write!(f, "{}", self.least),
            false => write!(f, "{}-{}", self.least, self.most),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{Plan, Quantities};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_buyer_clicks_once_or_twice(buyers in 1..500u32, repeats in 0..=100u32) {
            let plan = Plan { buyers, repeats, ..Plan::default() };
            let mut clicks = vec![0; buyers as usize];
            (0..plan.clicks()).for_each(|click| clicks[plan.buyer_of(click) as usize] += 1);
            prop_assert!(clicks.iter().all(|count| (1..=2).contains(count)));
            prop_assert_eq!(clicks[0] == 2, repeats > 0);
        }

        #[test]
        fn quantities_stay_in_the_range_that_was_typed(
            least in 1..50i64, spread in 0..50i64, dash in "( ?- ?|\\.\\.|–)", buyer: u32,
        ) {
            let most = least + spread;
            let quantities: Quantities = format!(" {least}{dash}{most}").parse().unwrap();
            prop_assert!((least..=most).contains(&quantities.of(buyer)));
            prop_assert_eq!(quantities.to_string().parse(), Ok(quantities));
        }
    }

    #[test]
    fn impossible_quantities_are_refused() {
        for text in ["", "0", "-1", "3-1", "1-", "one", "1-2-3", "2000000"] {
            assert!(text.parse::<Quantities>().is_err(), "{text}");
        }
    }
}
