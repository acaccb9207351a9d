//! Who is in the class, and what they have solved. It is kept in Redis, so that every server knows.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use redis::{Script, cmd};
use serde::de::DeserializeOwned;

use super::{ClassRush, ClassRushResult, Lesson, Schedule, Side};
use crate::{
    connection::Connection,
    domain::{Buyer, Forbidden, Problem},
};

/// Seconds after its last change at which a class is forgotten.
const LIFETIME: u64 = 12 * 3600;
const MAX_LEARNERS: usize = 300;
/// Two, so that the last rush can be compared with the one before it.
const RESULTS_KEPT: isize = 2;

// The braces keep these keys in one slot of a cluster. The space keeps them apart from any sale's.
const NAMES: &str = "seckill:{the class}:names";
/// A hash. The field `GUEST LESSON` has the play with which the guest solved that lesson, and the
/// field `GUEST` has the play on the guest's screen.
const PLAYS: &str = "seckill:{the class}:plays";
const RUSH: &str = "seckill:{the class}:rush";
const TAPS: &str = "seckill:{the class}:taps";
const RELEASING: &str = "seckill:{the class}:releasing";
const RESULTS: &str = "seckill:{the class}:results";

static JOIN: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("../../lua/lab/join.lua")));
static NOTE: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("../../lua/lab/note.lua")));

pub struct Class(Connection);

pub struct Learner {
    pub guest: String,
    pub name: String,
    pub position: Option<Position>,
    solutions: Vec<Position>,
}

impl Learner {
    pub fn solution(&self, lesson: &Lesson) -> Option<&Position> {
        let mut solutions = self.solutions.iter();
        solutions.find(|it| it.lesson.name == lesson.name)
    }
}

/// What is on a learner's screen.
pub struct Position {
    pub lesson: &'static Lesson,
    pub side: Side,
    pub schedule: Schedule,
}

/// The class rush as it stands.
pub struct ClassRushState {
    /// The rush for which taps are being collected.
    pub open: Option<ClassRush>,
    /// The name of each guest who has tapped.
    pub taps: BTreeMap<String, String>,
    /// Newest first.
    pub results: Vec<ClassRushResult>,
}

impl Class {
    pub(super) fn new(redis: Connection) -> Self {
        Self(redis)
    }

    pub async fn join(&mut self, guest: &Buyer, name: &str) -> Result<(), Problem> {
        let mut join = JOIN.key(NAMES);
        join.arg((guest.as_str(), name, MAX_LEARNERS, LIFETIME));
        match join.invoke_async(&mut self.0).await? {
            true => Ok(()),
            false => Err(Problem::Forbidden(Forbidden::ClassFull)),
        }
    }

    /// `None` if the guest has not joined.
    pub async fn name_of(&mut self, guest: &Buyer) -> Result<Option<String>, Problem> {
        let mut get = cmd("HGET");
        Ok(get
            .arg(NAMES)
            .arg(guest.as_str())
            .query_async(&mut self.0)
            .await?)
    }

    /// Saves the play on the guest's screen. It saves nothing for a guest who has not joined.
    pub async fn note(
        &mut self,
        guest: &Buyer,
        at: &Position,
        solved: bool,
    ) -> Result<(), Problem> {
        let lesson = at.lesson.name;
        let play = format!("{lesson} {} {}", at.side, at.schedule);
        let solution = solved.then(|| format!("{guest} {lesson}"));
        for field in [guest.to_string()].into_iter().chain(solution) {
            let mut note = NOTE.key(&[NAMES, PLAYS]);
            note.arg((guest.as_str(), field, &play, LIFETIME));
            note.invoke_async::<()>(&mut self.0).await?;
        }
        Ok(())
    }

    /// Takes a name off the projector. Its plays stay, in case the guest joins again.
    pub async fn remove(&mut self, guest: &str) -> Result<(), Problem> {
        let mut remove = redis::pipe();
        remove.atomic().hdel(NAMES, guest).hdel(TAPS, guest);
        Ok(remove.exec_async(&mut self.0).await?)
    }

    /// In the order of their names.
    pub async fn learners(&mut self) -> Result<Vec<Learner>, Problem> {
        let mut both = redis::pipe();
        both.hgetall(NAMES).hgetall(PLAYS);
        let (names, plays): (BTreeMap<String, String>, HashMap<String, String>) =
            both.query_async(&mut self.0).await?;

        let play = |field: &String| position(plays.get(field)?);
        let learner = |(guest, name)| {
            let lessons = super::LESSONS.iter();
            let solutions = lessons.filter_map(|it| play(&format!("{guest} {}", it.name)));
            Learner {
                solutions: solutions.collect(),
                position: play(&guest),
                guest,
                name,
            }
        };
        let mut learners = Vec::from_iter(names.into_iter().map(learner));
        learners.sort_by_cached_key(|learner| learner.name.to_lowercase());
        Ok(learners)
    }

    pub async fn rush_state(&mut self) -> Result<ClassRushState, Problem> {
        let mut all = redis::pipe();
        all.atomic().get(RUSH).hgetall(TAPS).lrange(RESULTS, 0, -1);
        let (open, taps, results): (Option<String>, _, Vec<String>) =
            all.query_async(&mut self.0).await?;
        Ok(ClassRushState {
            open: open.as_ref().and_then(from_json),
            taps,
            results: results.iter().filter_map(from_json).collect(),
        })
    }

    /// Starts collecting taps, from none.
    pub async fn open_rush(&mut self, rush: ClassRush) -> Result<(), Problem> {
        let mut open = redis::pipe();
        open.atomic()
            .del(TAPS)
            .set_ex(RUSH, to_json(&rush), LIFETIME);
        Ok(open.exec_async(&mut self.0).await?)
    }

    /// Counts once for a guest who has joined, and only while a rush is open.
    pub async fn tap(&mut self, guest: &Buyer) -> Result<(), Problem> {
        let name = self.name_of(guest).await?.unwrap_or_default();
        let mut tap = NOTE.key(&[NAMES, TAPS, RUSH]);
        tap.arg((guest.as_str(), guest.as_str(), name, LIFETIME));
        Ok(tap.invoke_async(&mut self.0).await?)
    }

    /// Whether this caller is the one to release the taps, however often the button is pressed.
    pub(super) async fn begin_release(&mut self) -> Result<bool, Problem> {
        let mut set = cmd("SET");
        set.arg(RELEASING).arg(1).arg("NX").arg("EX").arg(20);
        Ok(set.query_async(&mut self.0).await?)
    }

    /// If there is no result, the taps are kept for another try.
    pub(super) async fn end_release(
        &mut self,
        result: Option<&ClassRushResult>,
    ) -> Result<(), Problem> {
        let mut end = redis::pipe();
        end.atomic().del(RELEASING);
        if let Some(result) = result {
            end.del(&[RUSH, TAPS]).lpush(RESULTS, to_json(result));
            end.ltrim(RESULTS, 0, RESULTS_KEPT - 1)
                .expire(RESULTS, LIFETIME as i64);
        }
        Ok(end.exec_async(&mut self.0).await?)
    }

    pub async fn reset_rush(&mut self) -> Result<(), Problem> {
        self.forget(&[RUSH, TAPS, RESULTS]).await
    }

    pub async fn dismiss(&mut self) -> Result<(), Problem> {
        self.forget(&[NAMES, PLAYS, RUSH, TAPS, RESULTS]).await
    }

    async fn forget(&mut self, keys: &[&str]) -> Result<(), Problem> {
        Ok(cmd("DEL").arg(keys).exec_async(&mut self.0).await?)
    }
}

fn position(text: &str) -> Option<Position> {
    let mut words = text.split(' ');
    Some(Position {
        lesson: Lesson::named(words.next()?).ok()?,
        side: words.next()?.parse().ok()?,
        schedule: words.next()?.parse().ok()?,
    })
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}

fn from_json<T: DeserializeOwned>(text: impl AsRef<str>) -> Option<T> {
    serde_json::from_str(text.as_ref()).ok()
}
