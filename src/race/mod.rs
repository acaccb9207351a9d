//! The load generator: sends the same crowd at each strategy over HTTP, and judges each sale.
//!
//! It measures and judges, and prints nothing.

mod answer;
mod buyer;
mod chart;
mod crowd;
mod fault;
mod http;
mod judge;
mod plan;
mod report;
mod results;
mod round;
mod target;
mod timing;
mod venue;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::watch;

pub use self::{
    crowd::Progress,
    fault::{Blow, Fault},
    http::ShopUrl,
    judge::{Buyers, Judgement, Phantom},
    plan::{Keep, Plan, Quantities, Rounds},
    report::Report,
    results::{Expectation, Outcome, Results, Round, Run},
    target::Target,
    timing::{Bucket, Moment, Speed},
    venue::{Topology, Venue},
};
use self::{round::Track, target::Abilities, timing::Stopwatch};
pub use crate::domain::words;
use crate::domain::{Strategy, Verdict};

pub struct Race {
    plan: Plan,
    progress: watch::Sender<Progress>,
    servers: usize,
    has: Abilities,
    notes: Vec<String>,
    lanes: Vec<Lane>,
}

/// One strategy's rounds so far.
struct Lane {
    strategy: Strategy,
    guard: bool,
    rounds: u32,
    rounds_oversold: u32,
    stopwatch: Stopwatch,
    worst: Option<Round>,
    blows: Vec<Blow>,
    /// A shop that left one crowd waiting is not sent another.
    abandoned: bool,
}

impl Race {
    pub fn new(plan: Plan) -> Self {
        let (progress, has) = Default::default();
        Self {
            plan,
            progress,
            has,
            servers: 0,
            notes: Vec::new(),
            lanes: Vec::new(),
        }
    }

    /// Changes with every answer, so look at it now and then, not at each change.
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Races shops that are already running.
    pub async fn run(&mut self, target: &Target) -> Result<()> {
        ensure!(
            self.plan.faults.is_empty(),
            "faults need servers that the race has started itself"
        );
        self.run_rounds(target, None).await
    }

    /// Races on our own servers, which the plan's faults may strike.
    pub async fn run_at(&mut self, venue: &Venue) -> Result<()> {
        self.run_rounds(venue.target(), Some(venue)).await
    }

    /// What the finished rounds found, even if the race then failed or was cancelled.
    pub fn results(&self) -> Results {
        let run = |lane: &Lane| {
            Some(Run {
                name: self.plan.name_of(lane.strategy).to_owned(),
                strategy: lane.strategy,
                guard: lane.guard,
                batches: self.has.audit.then(|| lane.strategy.batches_by_default()),
                rounds: lane.rounds,
                rounds_oversold: lane.rounds_oversold,
                speed: lane.stopwatch.speed(),
                worst: lane.worst.clone()?,
                faults: lane.blows.clone(),
            })
        };
        let books = [
            ("receipts", true),
            ("orders", self.has.order_list),
            ("audit", self.has.audit),
        ];
        let mut notes = self.notes.clone();
        let finishers = self.lanes.iter().filter(|lane| !lane.abandoned);
        let rounds = finishers.map(|lane| lane.rounds);
        if matches!(self.plan.rounds, Rounds::Within { .. }) && rounds.clone().min() < rounds.max()
        {
            notes.push(
                "Rounds were added to catch an unsafe strategy, and the safe ones faced them too."
                    .into(),
            );
        }
        Results {
            runs: self.lanes.iter().filter_map(run).collect(),
            plan: self.plan.clone(),
            servers: self.servers,
            books: books
                .into_iter()
                .filter_map(|(book, read)| read.then_some(book))
                .collect(),
            notes,
        }
    }

    /// The strategies take turns, so that a slow spell of the machine falls on all alike.
    async fn run_rounds(&mut self, target: &Target, venue: Option<&Venue>) -> Result<()> {
        self.plan.check()?;
        self.servers = target.urls().len();
        self.has = target.survey(&self.plan).await?;
        self.notes.clear();
        self.lanes = self.choose_lanes()?;
        let mut track = Track::new(&self.plan, target, self.has, venue, &self.progress);

        let started = Instant::now();
        for number in 1.. {
            let starters = self.starters(number, started.elapsed());
            if starters.is_empty() {
                break;
            }
            for index in starters {
                let lane = &mut self.lanes[index];
                let played = track
                    .play(lane.strategy, lane.guard, number, &mut lane.stopwatch)
                    .await?;
                lane.rounds += 1;
                lane.rounds_oversold +=
                    u32::from(played.round.judgement.verdict == Verdict::Oversold);
                lane.blows.extend(played.blows);
                lane.abandoned = played.gave_up;
                let sale = played.round.sale.clone();
                let lesser = match &lane.worst {
                    Some(worst) if !played.round.is_worse_than(worst) => Some(played.round),
                    _ => lane.worst.replace(played.round),
                };
                match (self.plan.keep, lesser) {
                    (Keep::Nothing, _) => target.delete(&sale, self.has).await,
                    (Keep::Worst, Some(lesser)) => target.delete(&lesser.sale, self.has).await,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// The lanes that get a round of this number.
    fn starters(&self, number: u32, elapsed: Duration) -> Vec<usize> {
        let is_hunting = self.lanes.iter().any(|lane| self.is_at_large(lane));
        let ends_after = elapsed * number / (number - 1).max(1);
        let starts = |lane: &Lane| match self.plan.rounds {
            Rounds::Exactly(rounds) => number <= rounds,
            Rounds::Within { time, .. } if ends_after > time => number == 1,
            // On a slow machine, the last third of the time is kept for the hunt.
            Rounds::Within { usual, time } if number <= usual && ends_after < time * 2 / 3 => true,
            // The safe strategies stay in for as long as it takes to catch a broken one.
            Rounds::Within { .. } if lane.strategy.is_safe() => is_hunting,
            Rounds::Within { .. } => self.is_at_large(lane),
        };
        (0..self.lanes.len())
            .filter(|&index| !self.lanes[index].abandoned && starts(&self.lanes[index]))
            .collect()
    }

    /// Whether it is unsafe, has not been caught, and could be. A mutex does its job on one
    /// server, and the guard hides a race.
    fn is_at_large(&self, lane: &Lane) -> bool {
        let is_contained =
            lane.guard || (self.servers == 1 && lane.strategy == Strategy::ProcessMutex);
        let verdict = lane.worst.as_ref().map(|worst| worst.judgement.verdict);
        self.has.audit
            && !lane.strategy.is_safe()
            && !is_contained
            && verdict == Some(Verdict::Exact)
    }

    fn choose_lanes(&mut self) -> Result<Vec<Lane>> {
        let (plan, has) = (&self.plan, self.has);
        let mut strategies = plan.strategies.clone();
        if strategies.is_empty() {
            strategies = match has.audit && plan.own_strategy.is_none() {
                true => Strategy::ALL
                    .into_iter()
                    .filter(|it| has.lab || it.is_safe())
                    .collect(),
                false => vec![Strategy::default()],
            };
        }
        if !has.lab {
            let needs_lab = "the shop must run with --lab for an unsafe strategy or --guard off";
            ensure!(
                plan.guard != Some(false) && strategies.iter().all(|it| it.is_safe()),
                needs_lab
            );
            self.notes.push(
                "The shop has no lab, so only safe strategies ran, with the guard on.".into(),
            );
        }
        let lanes = strategies.into_iter().map(|strategy| Lane {
            strategy,
            guard: plan
                .guard
                .unwrap_or(strategy.is_safe() && !(has.lab && plan.faults.is_empty())),
            rounds: 0,
            rounds_oversold: 0,
            stopwatch: Stopwatch::new(),
            worst: None,
            blows: Vec::new(),
            abandoned: false,
        });
        Ok(lanes.collect())
    }
}

#[cfg(test)]
mod tests;
