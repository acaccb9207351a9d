//! Where a learner is in a lesson. It lives in the page's address, so any server can take the next
//! move, and any screen can be shared as a link.

use serde::Deserialize;

use super::field;
use crate::{
    domain::Problem,
    lab::{Lesson, Move, Position, Schedule},
};

pub struct Playback {
    pub at: Position,
    /// The moves that Next will make: those undone, or those of a schedule that is being shown.
    pub ahead: Schedule,
}

/// The same as text, in a link or a form.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlaybackFields {
    side: String,
    schedule: String,
    ahead: String,
    /// The button that was pressed.
    pub press: String,
}

impl Playback {
    pub fn read(lesson: &'static Lesson, fields: &PlaybackFields) -> Result<Self, Problem> {
        let at = Position {
            lesson,
            side: field("side", &fields.side)?,
            schedule: field("schedule", &fields.schedule)?,
        };
        let ahead = field("ahead", &fields.ahead)?;
        Ok(Self { at, ahead })
    }

    pub fn next(&self) -> Option<Move> {
        self.ahead.moves().first().copied()
    }

    /// Any other move than the next one discards the moves that are ahead.
    pub fn make(&mut self, made: Move) {
        self.ahead = match self.ahead.moves() {
            [next, rest @ ..] if *next == made => rest.iter().copied().collect(),
            _ => Schedule::default(),
        };
        self.at.schedule = self.at.schedule.then(made);
    }

    pub fn undo(&mut self, count: usize) {
        let made = self.at.schedule.moves();
        let (kept, undone) = made.split_at(made.len().saturating_sub(count));
        let ahead = undone.iter().chain(self.ahead.moves()).copied();
        self.ahead = ahead.take(Schedule::MAX_LENGTH).collect();
        self.at.schedule = kept.iter().copied().collect();
    }

    /// Goes to the start, with these moves ahead.
    pub fn restart_with(&mut self, moves: Schedule) {
        (self.at.schedule, self.ahead) = (Schedule::default(), moves);
    }

    pub fn link(&self) -> String {
        match self.next() {
            Some(_) => format!("{}&ahead={}", link(&self.at), self.ahead),
            None => link(&self.at),
        }
    }
}

pub fn link(at: &Position) -> String {
    let name = at.lesson.name;
    format!("/lab/{name}?side={}&schedule={}", at.side, at.schedule)
}
