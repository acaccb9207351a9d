//! A play as the lesson screen shows it: the gauges, a column for each buyer, and the buttons.

use crate::{
    domain::Problem,
    lab::{
        Answer, BuyerState, Lab, Lesson, Life, Listing, Move, PlayMode, PlayResult, Position, Who,
    },
};

pub struct PlayView {
    pub outcome: PlayResult,
    pub listing: Listing,
    lesson: &'static Lesson,
    has_lock: bool,
}

/// One fact about Redis or Postgres.
pub struct Gauge {
    pub label: &'static str,
    pub value: String,
    pub css_class: &'static str,
}

pub struct Column<'a> {
    pub who: Who,
    pub server: usize,
    pub life: Life,
    /// The line that runs next.
    pub next_line: Option<usize>,
    /// Its last reply, in plain words.
    pub last_reply: &'a str,
    /// The CSS class, and the words.
    pub state: (&'static str, String),
}

impl PlayView {
    pub async fn play(lab: &Lab, at: &Position) -> Result<Self, Problem> {
        let (lesson, side) = (at.lesson, at.side);
        let play = lab.play(lesson, side, at.schedule.clone(), PlayMode::Exact);
        Ok(Self {
            outcome: play.await?,
            listing: lesson.listing(side),
            lesson,
            has_lock: lesson.variant(side).has_lock,
        })
    }

    pub fn gauges(&self) -> Vec<Gauge> {
        let (scene, mut gauges) = (&self.outcome.scene, Vec::new());
        let mut add = |label, value, css_class| {
            gauges.push(Gauge {
                label,
                value,
                css_class,
            })
        };

        let in_postgres = scene.ledger.as_ref().map(|ledger| ledger.available);
        for (label, left) in [
            ("Redis stock", scene.redis.gate_stock),
            ("Replica’s copy", scene.redis.replica_stock),
            ("Postgres stock", in_postgres),
        ] {
            if let Some(left) = left {
                add(label, left.to_string(), if left < 0 { "bad" } else { "" });
            }
        }
        if self.has_lock {
            let (owner, lease, css_class) = match &scene.redis.lock {
                Some(lock) if lock.expires => (lock.owner.as_str(), "running", ""),
                Some(lock) => (lock.owner.as_str(), "never ends", "unsure"),
                None => ("free", "none", ""),
            };
            add("Lock", owner.into(), "");
            add("Lease", lease.into(), css_class);
        }
        let sold = format!("{} of {}", scene.units_sold(), scene.stock);
        add("Ordered", sold, scene.oversold().map_or("", |_| "bad"));
        gauges
    }

    pub fn columns(&self) -> Vec<Column<'_>> {
        let column = |(who, buyer): (Who, &BuyerState)| {
            let step = self.outcome.last_step(who);
            let exchange = step.and_then(|step| step.exchange.as_ref());
            let next = buyer.next.as_ref();
            Column {
                who,
                server: self.lesson.servers[who as usize],
                life: buyer.life,
                next_line: next.and_then(|command| self.listing.position_of(command)),
                last_reply: exchange.map_or("", |it| &it.meaning),
                state: self.state(who, buyer),
            }
        };
        self.outcome.scene.each_buyer().map(column).collect()
    }

    fn state(&self, who: Who, buyer: &BuyerState) -> (&'static str, String) {
        let scene = &self.outcome.scene;
        let is_holder = scene.holder().is_some_and(|(holder, _)| holder == who);
        let (css_class, words) = match (buyer.life, buyer.answer) {
            (Life::Crashed, _) => ("bad", "crashed"),
            (Life::Frozen, _) => ("info", "frozen"),
            (_, Some(answer @ Answer::Bought(_))) => return ("good", answer.to_string()),
            (_, Some(answer)) => return ("", answer.to_string()),
            _ if !buyer.holds_lock => return ("", format!("wants {}", self.lesson.quantity)),
            _ if !self.has_lock => ("info", "has a mutex"),
            _ if is_holder => ("info", "has the lock"),
            _ => ("unsure", "trusts its lock"),
        };
        (css_class, words.into())
    }

    /// The lesson's faults of this buyer. With `None`, those that are not about any buyer.
    pub fn faults_of(&self, who: Option<Who>) -> Vec<Move> {
        let offered = |made: &Move| made.who() == who && self.lesson.faults.offer(*made);
        Move::all().filter(offered).collect()
    }

    pub fn allows(&self, next: Move) -> bool {
        self.outcome.obstacle(next).is_none()
    }

    /// Whether there is a result to show.
    pub fn has_ended(&self) -> bool {
        self.outcome.violation.is_some() || self.outcome.scene.is_over()
    }

    /// What a move's button says.
    pub fn label(&self, made: Move) -> String {
        match made {
            Move::Step(who) => format!("Step {who}"),
            Move::Crash(who) => format!("Crash {who}"),
            Move::Freeze(who) => format!("Freeze {who}"),
            Move::Tick => {
                let left = self.outcome.scene.faults_left.ticks;
                format!("Tick: let a lease’s time pass ({left} left)")
            }
            Move::Sync => "Sync the replica".into(),
            Move::Promote => "Promote the replica".into(),
        }
    }
}
