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
mod local_stack;
mod plan;
mod report;
mod results;
mod round;
mod stores;
mod target;
mod timing;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::watch;

pub use self::{
    crowd::Progress,
    fault::{Fault, FaultEvent},
    http::ShopUrl,
    judge::{Buyers, Judgement, Phantom},
    local_stack::LocalStack,
    plan::{Keep, Plan, Quantities, Rounds},
    report::Report,
    results::{Expectation, Outcome, Results, Round, Run},
    stores::Topology,
    target::Target,
    timing::{Bucket, Moment, Speed},
};
use self::{
    round::RoundRunner,
    target::{Abilities, CreatedSale, Terms},
    timing::Stopwatch,
};
pub use crate::domain::words;
use crate::domain::{Strategy, Verdict};

pub struct Race {
    plan: Plan,
    progress: watch::Sender<Progress>,
    servers: usize,
    has: Abilities,
    notes: Vec<String>,
    runs: Vec<RunState>,
}

/// One strategy's rounds so far.
struct RunState {
    terms: Terms,
    rounds: u32,
    rounds_oversold: u32,
    stopwatch: Stopwatch,
    worst: Option<Round>,
    /// The sale of that round.
    worst_sale: Option<CreatedSale>,
    events: Vec<FaultEvent>,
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
            runs: Vec::new(),
        }
    }

    /// Changes with every answer, so look at it now and then, not at each change.
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Races shops that are already running.
    pub async fn run(&mut self, target: &Target) -> Result<()> {
        ensure!(
            self.plan.faults.is_empty() && self.plan.distance_ms == 0,
            "faults and a distance need servers that the race has started itself"
        );
        self.run_rounds(target, None).await
    }

    /// Races on our own servers, which the plan's faults may break.
    pub async fn run_on(&mut self, stack: &LocalStack) -> Result<()> {
        self.run_rounds(stack.target(), Some(stack)).await
    }

    /// What the finished rounds found, even if the race then failed or was cancelled.
    pub fn results(&self) -> Results {
        let run = |run: &RunState| {
            Some(Run {
                name: self.plan.name_of(run.terms.strategy).to_owned(),
                strategy: run.terms.strategy,
                guard: run.terms.guard,
                batches: run.worst_sale.as_ref()?.batches.filter(|_| self.has.batch),
                rounds: run.rounds,
                rounds_oversold: run.rounds_oversold,
                speed: run.stopwatch.speed(),
                worst: run.worst.clone()?,
                faults: run.events.clone(),
            })
        };
        let books = [
            ("receipts", true),
            ("orders", self.has.order_list),
            ("audit", self.has.audit),
        ];
        let mut notes = self.notes.clone();
        let completed = self.runs.iter().filter(|run| !run.abandoned);
        let rounds = completed.map(|run| run.rounds);
        if matches!(self.plan.rounds, Rounds::Within { .. }) && rounds.clone().min() < rounds.max()
        {
            notes.push(
                "Rounds were added to catch an unsafe strategy, and the safe ones faced them too."
                    .into(),
            );
        }
        Results {
            runs: self.runs.iter().filter_map(run).collect(),
            plan: self.plan.clone(),
            servers: self.servers,
            books: books
                .into_iter()
                .filter_map(|(book, read)| read.then_some(book))
                .collect(),
            notes,
        }
    }

    /// The strategies alternate, so that a slow spell of the machine falls on all alike.
    async fn run_rounds(&mut self, target: &Target, stack: Option<&LocalStack>) -> Result<()> {
        self.plan.check()?;
        self.servers = target.urls().len();
        self.has = target.probe(&self.plan).await?;
        self.notes.clear();
        self.runs = self.plan_runs()?;
        let mut runner = RoundRunner::new(&self.plan, target, self.has, stack, &self.progress);

        let started = Instant::now();
        for number in 1.. {
            let next_runs = self.next_runs(number, started.elapsed());
            if next_runs.is_empty() {
                break;
            }
            for index in next_runs {
                let run = &mut self.runs[index];
                let finished = runner.run(run.terms, number, &mut run.stopwatch).await?;
                run.rounds += 1;
                run.rounds_oversold +=
                    u32::from(finished.round.judgement.verdict == Verdict::Oversold);
                run.events.extend(finished.events);
                run.abandoned = finished.gave_up;
                let is_worst = |worst| finished.round.is_worse_than(worst);
                let mut lesser_sale = Some(finished.sale.clone());
                if run.worst.as_ref().is_none_or(is_worst) {
                    run.worst = Some(finished.round);
                    lesser_sale = run.worst_sale.replace(finished.sale.clone());
                }
                match (self.plan.keep, lesser_sale) {
                    (Keep::Nothing, _) => target.delete(&finished.sale, self.has).await,
                    (Keep::Worst, Some(lesser)) => target.delete(&lesser, self.has).await,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// The runs that get a round of this number.
    fn next_runs(&self, number: u32, elapsed: Duration) -> Vec<usize> {
        let any_uncaught = self.runs.iter().any(|run| self.is_uncaught(run));
        let ends_after = elapsed * number / (number - 1).max(1);
        let starts = |run: &RunState| match self.plan.rounds {
            Rounds::Exactly(rounds) => number <= rounds,
            Rounds::Within { time, .. } if ends_after > time => number == 1,
            // On a slow machine, the last third of the time is kept for rounds that catch an unsafe one.
            Rounds::Within { usual, time } if number <= usual && ends_after < time * 2 / 3 => true,
            // The safe strategies stay in for as long as it takes to catch a broken one.
            Rounds::Within { .. } if run.terms.strategy.is_safe() => any_uncaught,
            Rounds::Within { .. } => self.is_uncaught(run),
        };
        (0..self.runs.len())
            .filter(|&index| !self.runs[index].abandoned && starts(&self.runs[index]))
            .collect()
    }

    /// Whether it is unsafe, has not been caught, and could be. It cannot be caught if the guard is
    /// on, or if it is a mutex on a single server.
    fn is_uncaught(&self, run: &RunState) -> bool {
        let cannot_be_caught =
            run.terms.guard || (self.servers == 1 && run.terms.strategy == Strategy::ProcessMutex);
        let verdict = run.worst.as_ref().map(|worst| worst.judgement.verdict);
        self.has.audit
            && !run.terms.strategy.is_safe()
            && !cannot_be_caught
            && verdict == Some(Verdict::Exact)
    }

    fn plan_runs(&mut self) -> Result<Vec<RunState>> {
        let (plan, has) = (&self.plan, self.has);
        let mut strategies = plan.strategies.clone();
        if strategies.is_empty() {
            strategies = match has.audit && plan.own_strategy.is_none() {
                true => Strategy::offered(plan.zookeeper.is_some())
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
        // An unsafe strategy is shown one buyer at a time. If the others batched beside it, that and
        // not their lock would explain the difference.
        let all_are_safe = strategies.iter().all(|it| it.is_safe());
        let batch = plan.batch.or(has.batch.then_some(all_are_safe));
        if !has.batch && (plan.batch.is_some() || (has.audit && !all_are_safe)) {
            self.notes.push(
                "The shop does not say whether its sales batch, so speeds may not compare.".into(),
            );
        }
        let runs = strategies.into_iter().map(|strategy| RunState {
            terms: Terms {
                strategy,
                guard: plan
                    .guard
                    .unwrap_or(strategy.is_safe() && !(has.lab && plan.faults.is_empty())),
                batch,
            },
            rounds: 0,
            rounds_oversold: 0,
            stopwatch: Stopwatch::new(),
            worst: None,
            worst_sale: None,
            events: Vec::new(),
            abandoned: false,
        });
        Ok(runs.collect())
    }
}

#[cfg(test)]
mod tests;
