//! Tries every schedule within a lesson's faults, shortest first, each against the real stores.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::Mutex;

use super::{Lab, Lesson, PLAYS_AT_ONCE, PlayMode, PlayResult, Schedule, Side};
use crate::domain::Problem;

/// Where a search gives up. The largest lesson needs a tenth of this.
const MAX_SCHEDULES: usize = 20_000;

#[derive(Clone, Debug, Default, Serialize)]
pub struct SearchResult {
    pub schedules_tried: usize,
    /// The different scenes that they led to.
    pub states: usize,
    /// The schedules tried that broke the shop.
    pub violations: usize,
    /// Whether every possible move was tried from every scene that can be reached.
    pub exhaustive: bool,
    pub shortest: Option<Schedule>,
}

/// The search of one variant, on one server.
#[derive(Default)]
pub(super) struct Search {
    result: OnceLock<SearchResult>,
    running: Arc<Mutex<()>>,
}

impl Lab {
    /// Tries every schedule. A server does that once for each variant, however many ask. The search
    /// goes on if its caller stops waiting, so a slow one is ready for whoever asks again.
    pub async fn search(
        &self,
        lesson: &'static Lesson,
        side: Side,
    ) -> Result<&SearchResult, Problem> {
        let key = (lesson.name, side);
        let search = &self.0.searches[&key];
        let running = search.running.clone().lock_owned().await;
        if search.result.get().is_none() {
            let lab = self.clone();
            let task = self.0.runtime.spawn(async move {
                let _running = running;
                let found = run(&lab, lesson, side).await;
                found.map(|found| _ = lab.0.searches[&key].result.set(found))
            });
            task.await.expect("a search does not panic")?;
        }
        Ok(search.result.get().expect("the search has succeeded"))
    }
}

async fn run(lab: &Lab, lesson: &'static Lesson, side: Side) -> Result<SearchResult, Problem> {
    let mut findings = SearchResult::default();
    let mut seen = HashSet::new();
    let mut schedules = vec![Schedule::default()];

    while let Some(first) = schedules.first() {
        let too_many = findings.schedules_tried + schedules.len() > MAX_SCHEDULES;
        if too_many || first.moves().len() == Schedule::MAX_LENGTH {
            return Ok(findings);
        }
        let mut longer = Vec::new();
        let mut outcomes = stream::iter(schedules)
            .map(|schedule| lab.play(lesson, side, schedule, PlayMode::Exact))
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

impl SearchResult {
    fn count(&mut self, outcome: &PlayResult) {
        self.schedules_tried += 1;
        if outcome.violation.is_some() {
            self.violations += 1;
            self.shortest.get_or_insert_with(|| outcome.schedule());
        }
    }
}
