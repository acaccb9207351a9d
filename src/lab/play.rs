//! Plays one schedule: makes each move, looks at the stores, and judges what it sees.

use std::{mem, sync::Arc};

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::{
    Answer, Destination, Exchange, Lesson, Life, Listing, Move, Scene, Schedule, Side, Who,
    buyer::{Done, LabBuyer},
    sandbox::Sandbox,
    stepper::Stepper,
};
use crate::domain::{Invalid, Obstacle, Problem};

/// What to do with a move that is impossible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlayMode {
    /// An impossible move is an error.
    Exact,
    /// For a schedule made on the other variant: impossible moves are left out, and then the
    /// buyers finish one after another.
    Adapted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PlayResult {
    pub timeline: Vec<TimelineEntry>,
    pub scene: Scene,
    /// What went wrong. A play ends there.
    pub violation: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TimelineEntry {
    #[serde(rename = "move")]
    pub made: Move,
    /// The line of the listing that ran, or what the fault was.
    pub action: &'static str,
    /// A crash or a freeze sends nothing.
    pub exchange: Option<Exchange>,
    /// Whether the buyer only found that it has to wait.
    pub waited: bool,
    /// What the buyer was told, if that was settled by this move.
    pub answer: Option<Answer>,
}

impl PlayResult {
    pub fn schedule(&self) -> Schedule {
        self.timeline.iter().map(|event| event.made).collect()
    }

    pub fn obstacle(&self, next: Move) -> Option<Obstacle> {
        if self.violation.is_some() {
            Some(Obstacle::AlreadyBroken)
        } else if self.timeline.len() >= Schedule::MAX_LENGTH {
            Some(Obstacle::ScheduleFull)
        } else {
            self.scene.obstacle(next)
        }
    }

    pub fn possible_moves(&self) -> impl Iterator<Item = Move> {
        Move::all().filter(|&next| self.obstacle(next).is_none())
    }

    /// The last step that a buyer took.
    pub fn last_step(&self, who: Who) -> Option<&TimelineEntry> {
        self.timeline.iter().rfind(|it| it.made == Move::Step(who))
    }
}

pub(super) async fn run(
    sandbox: Sandbox,
    lesson: &'static Lesson,
    side: Side,
    schedule: &Schedule,
    mode: PlayMode,
) -> Result<PlayResult, Problem> {
    let sandbox = Arc::new(sandbox);
    let outcome = async {
        let mut play = Play::start(lesson, side, sandbox.clone()).await?;
        play.follow(schedule, mode).await?;
        Ok(play.outcome)
    };
    let outcome = outcome.await;
    sandbox.remove().await.and(outcome)
}

struct Play {
    lesson: &'static Lesson,
    listing: Listing,
    sandbox: Arc<Sandbox>,
    buyers: Vec<(Stepper, BoxFuture<'static, Done>)>,
    outcome: PlayResult,
}

impl Play {
    async fn start(
        lesson: &'static Lesson,
        side: Side,
        sandbox: Arc<Sandbox>,
    ) -> Result<Self, Problem> {
        let mut buyers = Vec::new();
        for &who in &Who::ALL[..lesson.servers.len()] {
            let stepper = Stepper::default();
            let buyer = LabBuyer::new(who, lesson, sandbox.clone(), stepper.clone());
            let mut buying = (lesson.variant(side).buy)(buyer);
            stepper.advance(&mut buying).await?;
            buyers.push((stepper, buying));
        }
        let states = buyers
            .iter()
            .map(|(stepper, _)| stepper.notes().state.clone());
        let scene = Scene {
            stock: lesson.stock,
            buyers: states.collect(),
            redis: sandbox.look_at_redis().await?,
            ledger: sandbox.look_at_ledger().await?,
            faults_left: lesson.faults,
        };
        let outcome = PlayResult {
            timeline: Vec::new(),
            scene,
            violation: None,
        };
        Ok(Self {
            lesson,
            listing: lesson.listing(side),
            sandbox,
            buyers,
            outcome,
        })
    }

    async fn follow(&mut self, schedule: &Schedule, mode: PlayMode) -> Done {
        for (index, &next) in schedule.moves().iter().enumerate() {
            match (self.outcome.obstacle(next), mode) {
                (None, _) => self.make(next).await?,
                (Some(_), PlayMode::Adapted) => {}
                (Some(obstacle), PlayMode::Exact) => {
                    let cause = Invalid::ImpossibleMove {
                        number: index + 1,
                        word: next.to_string(),
                        obstacle,
                    };
                    return Err(cause.in_field("schedule"));
                }
            }
        }
        while let Some(next) = self
            .step_towards_the_end()
            .filter(|_| mode == PlayMode::Adapted)
        {
            self.make(next).await?;
        }
        Ok(())
    }

    /// Whoever holds a lock goes first. A buyer who would only wait again is left out.
    fn step_towards_the_end(&self) -> Option<Move> {
        let PlayResult { scene, .. } = &self.outcome;
        let waits = |who| self.outcome.last_step(who).is_some_and(|step| step.waited);
        let ready = scene.each_buyer().filter(|&(who, _)| {
            let stuck = waits(who) && scene.redis.lock.is_some();
            !stuck && self.outcome.obstacle(Move::Step(who)).is_none()
        });
        let first = ready.min_by_key(|(_, buyer)| !buyer.holds_lock);
        first.map(|(who, _)| Move::Step(who))
    }

    async fn make(&mut self, next: Move) -> Done {
        let event = match next {
            Move::Step(who) => self.step(who).await?,
            _ => self.apply_fault(next).await?,
        };

        let mut scene = self.outcome.scene.clone();
        for (state, (stepper, _)) in scene.buyers.iter_mut().zip(&self.buyers) {
            state.clone_from(&stepper.notes().state);
        }
        if let Some(count) = scene.faults_left.spent_by(next) {
            *count -= 1;
        }
        match event.exchange.as_ref().map(|exchange| exchange.store) {
            Some(Destination::Redis) => scene.redis = self.sandbox.look_at_redis().await?,
            Some(Destination::Postgres) => scene.ledger = self.sandbox.look_at_ledger().await?,
            Some(Destination::Memory) | None => {}
        }

        let before = mem::replace(&mut self.outcome.scene, scene);
        let after = &self.outcome.scene;
        let breach = || (self.lesson.breach)(&before, next, after);
        self.outcome.violation = after.oversold().or_else(breach);
        self.outcome.timeline.push(event);
        Ok(())
    }

    async fn step(&mut self, who: Who) -> Result<TimelineEntry, Problem> {
        let before = &self.outcome.scene.buyers[who as usize];
        let command = before.next.as_deref().unwrap_or_default();
        let line = self.listing.position_of(command);
        let line = line.unwrap_or_else(|| panic!("the listing has no line for `{command}`"));

        let (stepper, buying) = &mut self.buyers[who as usize];
        stepper.notes().state.life = Life::Running;
        stepper.advance(buying).await?;
        let mut notes = stepper.notes();
        Ok(TimelineEntry {
            made: Move::Step(who),
            action: self.listing.lines[line].code.trim(),
            exchange: notes.exchange.take(),
            waited: notes.waited,
            answer: notes.state.answer.filter(|_| before.answer.is_none()),
        })
    }

    async fn apply_fault(&mut self, made: Move) -> Result<TimelineEntry, Problem> {
        let sandbox = &self.sandbox;
        let (action, exchange) = match made {
            Move::Step(_) => unreachable!("a step is not a fault"),
            // The buyer's future is never polled again, so it cleans nothing up.
            Move::Crash(who) => {
                self.buyers[who as usize].0.end(Life::Crashed);
                ("crashes", None)
            }
            Move::Freeze(who) => {
                self.buyers[who as usize].0.notes().state.life = Life::Frozen;
                ("freezes", None)
            }
            Move::Tick => {
                let renewing = self
                    .outcome
                    .scene
                    .each_buyer()
                    .filter(|(_, it)| it.renews());
                let watchdogs = renewing.map(|(who, _)| who).collect();
                ("Time passes", Some(sandbox.tick(watchdogs).await?))
            }
            Move::Sync => ("Replication", Some(sandbox.copy("stock", "replica").await?)),
            Move::Promote => ("Failover", Some(sandbox.copy("replica", "stock").await?)),
        };
        Ok(TimelineEntry {
            made,
            action,
            exchange,
            waited: false,
            answer: None,
        })
    }
}
