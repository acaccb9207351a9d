//! The flags of `seckill race`, and the plan that they come to.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::TypedValueParser;

use crate::{
    cli::services::ZooKeeperAddress,
    domain::{Slug, Stock, Strategy},
    race::{Expectation, Fault, Keep, Plan, Quantities, Rounds, Topology, words::number},
};

/// A fault needs a sale that lasts.
const STOCK_UNDER_FAULTS: i64 = 4_000;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Exit status: 0 all is well; 1 a safe strategy or an --expect failed; 2 it could not run, or proved nothing."
)]
pub struct Args {
    /// no-lock, lost-update, process-mutex, redis-lock, lua, db-optimistic or db-row-lock;
    /// repeatable [default: all; the safe ones with --fault]
    #[arg(
        long = "strategy",
        value_name = "NAME",
        value_delimiter = ',',
        help_heading = "The sale"
    )]
    strategies: Vec<String>,
    /// Units on sale [default: 100; 4,000 with --fault]
    #[arg(long, value_name = "N", value_parser = whole(0, Stock::MAX as u32), help_heading = "The sale")]
    stock: Option<u32>,
    /// Whether Postgres refuses to oversell [default: off, but on for safe strategies with --fault]
    #[arg(long, value_name = "on|off", value_parser = on_or_off, help_heading = "The sale")]
    guard: Option<bool>,
    /// Whether a server sells to all its waiting buyers at once [default: on, but off for all if an unsafe strategy runs]
    #[arg(long, value_name = "on|off", value_parser = on_or_off, help_heading = "The sale")]
    batch: Option<bool>,
    /// Fresh sales for each strategy [default: 10, or more to catch an unsafe one, within 17 s; 1 with --fault]
    #[arg(long, value_name = "N", value_parser = whole(1, 100_000), help_heading = "The sale")]
    rounds: Option<u32>,

    /// Buyers in each round [default: twice what the stock can serve, and at least 1,000]
    #[arg(long, value_name = "N", value_parser = whole(1, Plan::MAX_BUYERS), help_heading = "The crowd")]
    buyers: Option<u32>,
    /// Units that each buyer wants, or a mix such as 1-3
    #[arg(long, value_name = "N", default_value_t, help_heading = "The crowd")]
    quantity: Quantities,
    /// The share of buyers who click twice at once, and of winners who ask again at the end
    #[arg(long, value_name = "PERCENT", value_parser = whole(0, 100), default_value_t = Plan::default().repeats, help_heading = "The crowd")]
    repeats: u32,
    /// Clicks that can be in flight at once
    #[arg(long, value_name = "N", value_parser = whole(1, 20_000), default_value_t = Plan::default().connections, help_heading = "The crowd")]
    connections: u32,
    /// Clicks a second, each timed from when it was due [default: as fast as they are answered]
    #[arg(long, value_name = "N", value_parser = whole(1, 10_000_000), help_heading = "The crowd")]
    rate: Option<u32>,
    /// Give up when nobody has had a yes or a no for this long
    #[arg(long, value_name = "SECONDS", value_parser = whole(1, 3_600), default_value_t = Plan::default().patience.as_secs() as u32, help_heading = "The crowd")]
    patience: u32,

    /// Shop processes to start
    #[arg(long, value_name = "N", value_parser = whole(1, 8), default_value_t = 2, help_heading = "The shop")]
    pub servers: u32,
    /// The kind of Redis to start [default: single; sentinel with --fault failover-redis]
    #[arg(
        long,
        value_name = "KIND",
        ignore_case = true,
        help_heading = "The shop"
    )]
    redis: Option<Topology>,
    /// kill-server, freeze-server, flush-redis, rollback-redis, failover-redis, restart-postgres,
    /// failover-postgres, drop-replies or slow-link, in mid-sale; repeatable
    #[arg(
        long = "fault",
        value_name = "NAME",
        value_delimiter = ',',
        help_heading = "The shop"
    )]
    faults: Vec<Fault>,
    /// Put Redis and Postgres this far from the servers: the milliseconds of a round trip
    #[arg(long, value_name = "MS", value_parser = whole(0, 1_000), help_heading = "The shop")]
    distance: Option<u32>,
    #[command(flatten, next_help_heading = "The shop")]
    zookeeper: ZooKeeperAddress,
    /// Race a running shop instead, with the token in SECKILL_TOKEN; repeat it for each server
    #[arg(long = "url", value_name = "URL", conflicts_with_all = ["servers", "redis", "faults", "distance"], help_heading = "The shop")]
    pub urls: Vec<String>,

    /// Fail unless the strategy gets this verdict, as in no-lock=oversold; repeatable
    #[arg(
        long = "expect",
        value_name = "STRATEGY=VERDICT",
        value_delimiter = ',',
        help_heading = "The result"
    )]
    pub expectations: Vec<Expectation>,
    /// Print JSON instead of the table
    #[arg(long, help_heading = "The result")]
    pub json: bool,
    /// Also write a report with charts, as one HTML file
    #[arg(long, value_name = "FILE.html", help_heading = "The result")]
    pub report: Option<PathBuf>,
}

impl Args {
    pub fn plan(&self) -> Result<Plan> {
        let usual = Plan::default();
        let faulty = !self.faults.is_empty();
        let stock = self.stock.map_or(
            if faulty {
                STOCK_UNDER_FAULTS
            } else {
                usual.stock
            },
            i64::from,
        );
        let enough_buyers =
            (2 * stock / self.quantity.least()).clamp(usual.buyers.into(), Plan::MAX_BUYERS.into());
        let own_strategy = self.own_strategy();
        let plan = Plan {
            strategies: if own_strategy.is_some() {
                Vec::new()
            } else {
                self.strategies()?
            },
            own_strategy,
            stock,
            buyers: self.buyers.unwrap_or(enough_buyers as u32),
            quantities: self.quantity,
            repeats: self.repeats,
            connections: self.connections,
            rate: self.rate,
            guard: self.guard,
            batch: self.batch,
            faults: self.faults.clone(),
            distance_ms: self.distance.unwrap_or(0),
            zookeeper: self.zookeeper.get().map(Into::into),
            rounds: self
                .rounds
                .or(faulty.then_some(1))
                .map_or(usual.rounds, Rounds::Exactly),
            patience: Duration::from_secs(self.patience.into()),
            sale_prefix: usual.sale_prefix,
            keep: if self.urls.is_empty() {
                Keep::All
            } else {
                Keep::Worst
            },
        };
        plan.check()?;
        Ok(plan)
    }

    /// A running shop may have strategies that we have never heard of.
    fn own_strategy(&self) -> Option<Slug> {
        let [name] = &self.strategies[..] else {
            return None;
        };
        let is_its_own = !self.urls.is_empty()
            && self.expectations.is_empty()
            && name.parse::<Strategy>().is_err();
        name.parse().ok().filter(|_| is_its_own)
    }

    /// Empty, if the choice is left to the race.
    fn strategies(&self) -> Result<Vec<Strategy>> {
        let parse = |name: &String| {
            name.parse()
                .with_context(|| format!("invalid --strategy {name:?}"))
        };
        let mut chosen: Vec<Strategy> = self.strategies.iter().map(parse).collect::<Result<_>>()?;
        let expected =
            |strategy: &Strategy| self.expectations.iter().find(|it| it.strategy == *strategy);
        for expectation in &self.expectations {
            let strategy = &expectation.strategy;
            ensure!(
                expected(strategy) == Some(expectation),
                "--expect gives {strategy} two different verdicts"
            );
            ensure!(
                chosen.is_empty() || chosen.contains(strategy),
                "--expect names {strategy}, which would not run: add --strategy {strategy}"
            );
        }
        let has_zookeeper = self.zookeeper.get().is_some();
        let needs_zookeeper = (chosen.contains(&Strategy::ZookeeperLock) && self.urls.is_empty())
            || (chosen.is_empty() && expected(&Strategy::ZookeeperLock).is_some());
        ensure!(
            has_zookeeper || !needs_zookeeper,
            "zookeeper-lock needs a ZooKeeper of your own: add --zookeeper HOST:PORT"
        );
        if chosen.is_empty() && !self.faults.is_empty() {
            chosen.extend(
                Strategy::offered(has_zookeeper)
                    .filter(|it| it.is_safe() || expected(it).is_some()),
            );
        }
        let mut seen = std::collections::HashSet::new();
        chosen.retain(|strategy| seen.insert(*strategy));
        Ok(chosen)
    }

    pub fn topology(&self) -> Result<Topology> {
        match (self.redis, self.faults.contains(&Fault::FailoverRedis)) {
            (Some(Topology::Single), true) => {
                bail!("failover-redis needs a replica: use --redis sentinel or --redis cluster")
            }
            (None, true) => Ok(Topology::Sentinel),
            (chosen, _) => Ok(chosen.unwrap_or_default()),
        }
    }
}

/// Reads `10000`, `10,000` and `10_000` alike.
fn whole(least: u32, most: u32) -> impl TypedValueParser<Value = u32> {
    move |text: &str| {
        let digits = text.trim().trim_end_matches('%');
        let well_grouped = digits
            .split(',')
            .skip(1)
            .all(|group| group.chars().count() == 3);
        let value = digits
            .replace([',', '_'], "")
            .parse::<Stock>()
            .map(|value| value.get() as u32);
        let value = value
            .ok()
            .filter(|value| well_grouped && (least..=most).contains(value));
        value.ok_or_else(|| format!("must be a whole number from {least} to {}", number(most)))
    }
}

fn on_or_off(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "on" | "true" | "yes" => Ok(true),
        "off" | "false" | "no" => Ok(false),
        _ => Err("must be on or off"),
    }
}
