//! Plays one schedule: makes each move, looks at the stores, and judges what it sees.

use std::{mem, sync::Arc};

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::{
    Answer, Exchange, Lesson, Life, Listing, Move, Scene, Schedule, Side, Store, Who,
    buyer::{Buyer, Done},
    sandbox::Sandbox,
    turn::Seat,
};
use crate::domain::{Invalid, Obstacle, Problem};

/// How to take a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// An impossible move is an error.
    Exact,
    /// For a schedule made on the other variant: impossible moves are left out, and then the
    /// buyers finish one after another.
    Adapted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outcome {
    pub timeline: Vec<Event>,
    pub scene: Scene,
    /// What went wrong. A play ends there.
    pub violation: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Event {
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

impl Outcome {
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
    pub fn last_step(&self, who: Who) -> Option<&Event> {
        self.timeline.iter().rfind(|it| it.made == Move::Step(who))
    }
}

pub(super) async fn run(
    sandbox: Sandbox,
    lesson: &'static Lesson,
    side: Side,
    schedule: &Schedule,
    reading: Reading,
) -> Result<Outcome, Problem> {
    let sandbox = Arc::new(sandbox);
    let outcome = async {
        let mut play = Play::start(lesson, side, sandbox.clone()).await?;
        play.follow(schedule, reading).await?;
        Ok(play.outcome)
    };
    let outcome = outcome.await;
    sandbox.remove().await.and(outcome)
}

struct Play {
    lesson: &'static Lesson,
    listing: Listing,
    sandbox: Arc<Sandbox>,
    buyers: Vec<(Seat, BoxFuture<'static, Done>)>,
    outcome: Outcome,
}

impl Play {
    async fn start(
        lesson: &'static Lesson,
        side: Side,
        sandbox: Arc<Sandbox>,
    ) -> Result<Self, Problem> {
        let mut buyers = Vec::new();
        for &who in &Who::ALL[..lesson.servers.len()] {
            let seat = Seat::default();
            let buyer = Buyer::new(who, lesson, sandbox.clone(), seat.clone());
            let mut buying = (lesson.variant(side).buy)(buyer);
            seat.advance(&mut buying).await?;
            buyers.push((seat, buying));
        }
        let states = buyers.iter().map(|(seat, _)| seat.notes().state.clone());
        let scene = Scene {
            stock: lesson.stock,
            buyers: states.collect(),
            redis: sandbox.look_at_redis().await?,
            ledger: sandbox.look_at_ledger().await?,
            faults_left: lesson.faults,
        };
        let outcome = Outcome {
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

    async fn follow(&mut self, schedule: &Schedule, reading: Reading) -> Done {
        for (index, &next) in schedule.moves().iter().enumerate() {
            match (self.outcome.obstacle(next), reading) {
                (None, _) => self.make(next).await?,
                (Some(_), Reading::Adapted) => {}
                (Some(obstacle), Reading::Exact) => {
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
            .filter(|_| reading == Reading::Adapted)
        {
            self.make(next).await?;
        }
        Ok(())
    }

    /// Whoever holds a lock goes first. Nobody is stepped just to wait again.
    fn step_towards_the_end(&self) -> Option<Move> {
        let Outcome { scene, .. } = &self.outcome;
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
            _ => self.disturb(next).await?,
        };

        let mut scene = self.outcome.scene.clone();
        for (state, (seat, _)) in scene.buyers.iter_mut().zip(&self.buyers) {
            state.clone_from(&seat.notes().state);
        }
        if let Some(count) = scene.faults_left.spent_by(next) {
            *count -= 1;
        }
        match event.exchange.as_ref().map(|exchange| exchange.store) {
            Some(Store::Redis) => scene.redis = self.sandbox.look_at_redis().await?,
            Some(Store::Postgres) => scene.ledger = self.sandbox.look_at_ledger().await?,
            Some(Store::Memory) | None => {}
        }

        let before = mem::replace(&mut self.outcome.scene, scene);
        let after = &self.outcome.scene;
        let breach = || (self.lesson.breach)(&before, next, after);
        self.outcome.violation = after.oversold().or_else(breach);
        self.outcome.timeline.push(event);
        Ok(())
    }

    async fn step(&mut self, who: Who) -> Result<Event, Problem> {
        let before = &self.outcome.scene.buyers[who as usize];
        let command = before.next.as_deref().unwrap_or_default();
        let line = self.listing.position_of(command);
        let line = line.unwrap_or_else(|| panic!("the listing has no line for `{command}`"));

        let (seat, buying) = &mut self.buyers[who as usize];
        seat.notes().state.life = Life::Running;
        seat.advance(buying).await?;
        let mut notes = seat.notes();
        Ok(Event {
            made: Move::Step(who),
            action: self.listing.lines[line].code.trim(),
            exchange: notes.exchange.take(),
            waited: notes.waited,
            answer: notes.state.answer.filter(|_| before.answer.is_none()),
        })
    }

    async fn disturb(&mut self, made: Move) -> Result<Event, Problem> {
        let sandbox = &self.sandbox;
        let (action, exchange) = match made {
            Move::Step(_) => unreachable!("a step is no disturbance"),
            // It is never polled again, so it cleans nothing up.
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
        Ok(Event {
            made,
            action,
            exchange,
            waited: false,
            answer: None,
        })
    }
}
