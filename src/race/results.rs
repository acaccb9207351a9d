//! What a race found, and whether that is a pass.

use std::{collections::BTreeMap, str::FromStr};

use serde::Serialize;

use super::{
    FaultEvent, Judgement, Moment, Plan, Speed,
    judge::severity,
    words::{count, number},
};
use crate::domain::{Invalid, Strategy, Verdict};

/// A sale that is over sooner is one burst, and its orders a second say nothing about throughput.
const MIN_SELLING_MS: f64 = 250.0;

#[derive(Clone, Debug, Serialize)]
pub struct Results {
    /// One for each strategy.
    pub runs: Vec<Run>,
    pub plan: Plan,
    pub servers: usize,
    /// The books that the shop let us read: `receipts`, `orders`, `audit`.
    pub books: Vec<&'static str>,
    /// Where the race had to differ from the usual, in words.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Run {
    /// The strategy, as the shop calls it.
    #[serde(rename = "strategy")]
    pub name: String,
    #[serde(skip)]
    pub strategy: Strategy,
    pub guard: bool,
    /// Whether one turn serves everyone who waits. Unknown if the shop does not say.
    pub batches: Option<bool>,
    pub rounds: u32,
    pub rounds_oversold: u32,
    #[serde(flatten)]
    pub speed: Speed,
    #[serde(flatten)]
    pub worst: Round,
    /// The faults that fired, in all rounds.
    pub faults: Vec<FaultEvent>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Round {
    /// Counted from 1.
    #[serde(rename = "worst_round")]
    pub number: u32,
    pub sale: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// Every reply by its code, those to repeats and retries included.
    pub answers: BTreeMap<String, u64>,
    pub timeline: Vec<Moment>,
}

impl Round {
    /// Of two exact rounds, the worse is the one that needed more help.
    pub(super) fn is_worse_than(&self, other: &Self) -> bool {
        let rank = |round: &Judgement| {
            (
                severity(round.verdict),
                round.oversold,
                round.guard_refusals,
                round.rebuilds,
            )
        };
        rank(&self.judgement) > rank(&other.judgement)
    }
}

impl Run {
    pub fn verdict(&self) -> Verdict {
        self.worst.judgement.verdict
    }

    /// Whether it sold wrongly, or would have without the guard.
    fn was_caught(&self) -> bool {
        !matches!(self.verdict(), Verdict::Exact | Verdict::Inconclusive)
            || self.worst.judgement.guard_refusals > Some(0)
    }

    /// The verdict in a few words. It never calls an unsafe strategy exact for being lucky.
    pub fn headline(&self) -> String {
        let round = &self.worst.judgement;
        match round.verdict {
            Verdict::Oversold if round.oversold > 0 => {
                format!("oversold by {}", number(round.oversold))
            }
            Verdict::Exact if self.strategy.is_safe() => "exact".into(),
            Verdict::Exact if round.guard_refusals > Some(0) => "saved by the guard".into(),
            Verdict::Exact => "not caught this time".into(),
            verdict => verdict.to_string(),
        }
    }

    /// `good`, `bad` or `unsure`, for choosing a colour.
    pub fn mood(&self) -> &'static str {
        match self.verdict() {
            Verdict::Exact if self.strategy.is_safe() => "good",
            Verdict::Exact | Verdict::Inconclusive => "unsure",
            _ => "bad",
        }
    }
}

/// `STRATEGY=VERDICT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expectation {
    pub strategy: Strategy,
    pub verdict: Verdict,
}

impl FromStr for Expectation {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let example = || Invalid::NotLike {
            example: "no-lock=oversold",
        };
        let in_part = |part, cause| Invalid::Part {
            part,
            cause: Box::new(cause),
        };
        let (strategy, verdict) = text.split_once('=').ok_or_else(example)?;
        let strategy = strategy
            .parse()
            .map_err(|cause| in_part("strategy", cause))?;
        let verdict = verdict
            .parse()
            .ok()
            .filter(|verdict| *verdict != Verdict::Settling);
        let verdicts = vec![
            "exact",
            "oversold",
            "undersold",
            "drifted",
            "lost-orders",
            "inconclusive",
        ];
        Ok(Self {
            strategy,
            verdict: verdict.ok_or_else(|| in_part("verdict", Invalid::NotOneOf(verdicts)))?,
        })
    }
}

/// What a race comes to, with the reason in words. Ordered from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "outcome", content = "reason", rename_all = "snake_case")]
pub enum Outcome {
    Passed(String),
    ProvedNothing(String),
    Failed(String),
}

impl Results {
    /// A safe strategy must be exact, unless something else is expected of it.
    pub fn outcome(&self, expectations: &[Expectation]) -> Outcome {
        let (mut broken, mut unproved) = (Vec::new(), Vec::new());
        for run in &self.runs {
            let (strategy, verdict) = (run.strategy, run.verdict());
            let name = self.name_of(run);
            match expectations
                .iter()
                .find(|it| it.strategy == strategy)
                .map(|it| it.verdict)
            {
                Some(expected) if expected == verdict => {}
                _ if verdict == Verdict::Inconclusive => unproved.push(name),
                Some(expected) => {
                    broken.push(format!("{name} was {verdict}, not {expected} as expected"))
                }
                None if strategy.is_safe() && verdict != Verdict::Exact => {
                    broken.push(format!("{name} should be exact, and was {verdict}"));
                }
                None => {}
            }
        }
        let raced = |strategy| self.runs.iter().any(|run| run.strategy == strategy);
        unproved.extend(
            expectations
                .iter()
                .map(|it| it.strategy)
                .filter(|it| !raced(*it))
                .map(|it| it.name()),
        );

        if !broken.is_empty() {
            return Outcome::Failed(broken.join("; "));
        }
        if !unproved.is_empty() {
            let names = unproved.join(", ");
            return Outcome::ProvedNothing(format!("there is no verdict on {names}"));
        }
        // A crowd that breaks no unsafe strategy may be too weak to test a safe one.
        let mut unsafe_runs = self.runs.iter().filter(|run| !run.strategy.is_safe());
        let is_expected = |run: &Run| expectations.iter().any(|it| it.strategy == run.strategy);
        if !unsafe_runs.clone().all(is_expected) && !unsafe_runs.any(Run::was_caught) {
            return Outcome::ProvedNothing("no unsafe strategy was caught".into());
        }
        let any_safe = self.runs.iter().any(|run| run.strategy.is_safe());
        let reason = match (expectations.is_empty(), any_safe) {
            (false, _) => "every verdict is as expected",
            (true, true) if !self.has_audit() => "the shop sold exactly its stock",
            (true, true) => "every safe strategy sold exactly its stock",
            (true, false) => "no safe strategy ran, so no promise was broken",
        };
        Outcome::Passed(reason.into())
    }

    /// A shop without one is a stranger's, and may know nothing of strategies, gates or guards.
    pub fn has_audit(&self) -> bool {
        self.books.contains(&"audit")
    }

    /// Whether every strategy sold for long enough that its orders a second mean something.
    pub fn has_rates(&self) -> bool {
        let mut speeds = self.runs.iter().map(|run| &run.speed);
        speeds.all(|speed| speed.selling_ms >= MIN_SELLING_MS)
    }

    /// Whether the sales batched, in one sentence, if the shop said the same of them all.
    pub fn batching(&self) -> Option<&'static str> {
        let batches = self.runs.first()?.batches?;
        let all_alike = self.runs.iter().all(|run| run.batches == Some(batches));
        all_alike.then_some(match batches {
            true => {
                "Batching was on: one run of a strategy served all of a server's waiting buyers."
            }
            false => "Batching was off: every purchase had its own run of the strategy.",
        })
    }

    /// A stranger's shop takes stock in its own way, unless a strategy was asked of it.
    pub fn name_of<'a>(&self, run: &'a Run) -> &'a str {
        let was_asked = !self.plan.strategies.is_empty() || self.plan.own_strategy.is_some();
        if !self.has_audit() && !was_asked {
            "this shop"
        } else {
            &run.name
        }
    }

    /// The experiment in one sentence.
    pub fn setting(&self) -> String {
        let plan = &self.plan;
        let mut text = format!(
            "{} for {}",
            count(plan.buyers, "buyer"),
            count(plan.stock, "unit")
        );
        if plan.quantities.most() > 1 {
            text += &format!(", wanting {} each", plan.quantities);
        }
        if let Some(rate) = plan.rate {
            text += &format!(", at {} a second", count(rate, "click"));
        }
        let connections = count(plan.connections.min(plan.clicks()), "connection");
        text += &format!(", over {connections} to {}", count(self.servers, "server"));
        if plan.distance_ms > 0 {
            text += &format!(", with Redis and Postgres {} ms away", plan.distance_ms);
        }
        text
    }

    /// Which books the verdicts rest on, in one sentence.
    pub fn books_checked(&self) -> &'static str {
        match (self.books.contains(&"orders"), self.has_audit()) {
            (true, true) => {
                "Books checked: the clients' receipts, the orders in Postgres and the counter in Redis."
            }
            (true, false) => {
                "Books checked: the clients' receipts and the list of orders. The shop has no audit."
            }
            (false, true) => {
                "Books checked: the clients' receipts and the audit. The shop has no list of orders."
            }
            (false, false) => {
                "Books checked: only the clients' receipts. The shop has no audit or list of orders."
            }
        }
    }
}

impl Outcome {
    /// The word for it, and the reason.
    pub fn words(&self) -> (&'static str, &str) {
        match self {
            Self::Passed(reason) => ("Passed", reason),
            Self::ProvedNothing(reason) => ("Nothing proved", reason),
            Self::Failed(reason) => ("Failed", reason),
        }
    }

    /// `good`, `bad` or `unsure`, for choosing a colour.
    pub fn mood(&self) -> &'static str {
        match self {
            Self::Passed(_) => "good",
            Self::ProvedNothing(_) => "unsure",
            Self::Failed(_) => "bad",
        }
    }
}
