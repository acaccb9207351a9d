//! Tries every schedule within a lesson's faults, shortest first, each against the real stores.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use serde::Serialize;

use super::{Lab, Lesson, Outcome, PLAYS_AT_ONCE, Reading, Schedule, Side};
use crate::domain::Problem;

/// Where a search gives up. The largest lesson needs a tenth of this.
const MAX_SCHEDULES: usize = 20_000;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    pub schedules_tried: usize,
    /// The different scenes that they led to.
    pub states: usize,
    /// The schedules tried that broke the shop.
    pub violations: usize,
    /// Whether every possible move was tried from every scene that can be reached.
    pub exhaustive: bool,
    pub shortest: Option<Schedule>,
}

pub(super) async fn run(
    lab: &Lab,
    lesson: &'static Lesson,
    side: Side,
) -> Result<Findings, Problem> {
    let mut findings = Findings::default();
    let mut seen = HashSet::new();
    let mut schedules = vec![Schedule::default()];

    while let Some(first) = schedules.first() {
        let too_many = findings.schedules_tried + schedules.len() > MAX_SCHEDULES;
        if too_many || first.moves().len() == Schedule::MAX_LENGTH {
            return Ok(findings);
        }
        let mut longer = Vec::new();
        let mut outcomes = stream::iter(schedules)
            .map(|schedule| lab.play(lesson, side, schedule, Reading::Exact))
            .buffered(PLAYS_AT_ONCE);
        while let Some(outcome) = outcomes.next().await {
            let outcome = outcome?;
            findings.count(&outcome);
            if outcome.violation.is_none() && seen.insert(outcome.scene.clone()) {
                findings.states += 1;
                let schedule = outcome.schedule();
                longer.extend(outcome.possible_moves().map(|next| schedule.then(next)));
            }
        }
        schedules = longer;
    }
    findings.exhaustive = true;
    Ok(findings)
}

impl Findings {
    fn count(&mut self, outcome: &Outcome) {
        self.schedules_tried += 1;
        if outcome.violation.is_some() {
            self.violations += 1;
            self.shortest.get_or_insert_with(|| outcome.schedule());
        }
    }
}
