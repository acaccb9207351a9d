//! What a lesson is made of.

use std::{fmt, str::FromStr};

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::{
    LESSONS, LessonText, Listing, Move, Scene, SourceFile,
    buyer::{Done, LabBuyer},
    source,
};
use crate::domain::{Invalid, Strategy};

pub struct Lesson {
    pub name: &'static str,
    /// Its Rust file, which has the functions `broken` and `fixed`.
    pub(super) source: SourceFile,
    /// Its Markdown file. See [`LessonText`].
    pub(super) text: &'static str,
    pub stock: i64,
    /// What each buyer wants.
    pub quantity: i64,
    /// For each buyer, the server that it is on, from 1.
    pub servers: &'static [usize],
    pub faults: Faults,
    /// What else must never happen, besides overselling. It is given a move with the scenes before
    /// and after it, and says what went wrong.
    pub(super) breach: fn(&Scene, Move, &Scene) -> Option<String>,
    pub(super) broken: Variant,
    pub(super) fixed: Variant,
}

pub struct Variant {
    pub(super) buy: fn(LabBuyer) -> BoxFuture<'static, Done>,
    pub has_lock: bool,
    /// The sale's strategy and guard, if it is kept in Postgres. Otherwise a claim is an order.
    pub(super) ledger: Option<(Strategy, bool)>,
    /// The shop's files that it runs or follows. Its scripts are found from its listing.
    pub(super) sources: &'static [SourceFile],
}

/// How often each fault may happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Faults {
    pub ticks: u8,
    pub crashes: u8,
    pub freezes: u8,
    pub failovers: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    #[default]
    Broken,
    Fixed,
}

impl Lesson {
    /// Two buyers on two servers want the last unit, and nothing fails.
    pub(super) const USUAL: Self = Self {
        name: "",
        source: SourceFile { path: "", text: "" },
        text: "",
        stock: 1,
        quantity: 1,
        servers: &[1, 2],
        faults: Faults::NONE,
        breach: |_, _, _| None,
        broken: Variant::USUAL,
        fixed: Variant::USUAL,
    };

    /// Finds a lesson by its name or its number.
    pub fn named(name: &str) -> Result<&'static Self, Invalid> {
        let name = name.trim().to_lowercase().replace(['_', ' '], "-");
        let mut lessons = LESSONS.iter();
        let found = lessons.find(|it| it.name == name || it.number().to_string() == name);
        found.ok_or_else(|| Invalid::NotOneOf(LESSONS.iter().map(|it| it.name).collect()))
    }

    /// Counted from 1.
    pub fn number(&self) -> usize {
        1 + LESSONS.iter().take_while(|it| it.name != self.name).count()
    }

    pub fn next(&self) -> Option<&'static Self> {
        LESSONS.get(self.number())
    }

    pub fn text(&self) -> LessonText {
        LessonText(self.text)
    }

    pub fn variant(&self, side: Side) -> &Variant {
        match side {
            Side::Broken => &self.broken,
            Side::Fixed => &self.fixed,
        }
    }

    pub fn listing(&self, side: Side) -> Listing {
        self.text().listing(side)
    }

    /// The code that really runs: the lesson's own function, then what that calls.
    pub fn sources(&self, side: Side) -> Vec<SourceFile> {
        let lines = self.listing(side).lines;
        let scripts = lines.iter().filter_map(|line| source::script(line.command));
        let mut sources = vec![self.source.function(&side.to_string())];
        sources.extend(self.variant(side).sources);
        sources.extend(scripts);
        sources
    }
}

impl Variant {
    pub(super) const USUAL: Self = Self {
        buy: |_| Box::pin(async { Ok(()) }),
        has_lock: false,
        ledger: None,
        sources: &[],
    };
    pub(super) const LOCKED: Self = Self {
        has_lock: true,
        ..Self::USUAL
    };
}

impl Faults {
    pub const NONE: Self = Self {
        ticks: 0,
        crashes: 0,
        freezes: 0,
        failovers: 0,
    };

    /// Whether a move is one of these faults, or goes with one.
    pub fn offer(mut self, made: Move) -> bool {
        match made {
            Move::Sync => self.failovers > 0,
            _ => self.spent_by(made).is_some_and(|count| *count > 0),
        }
    }

    /// The count that a move uses up, if it is a fault.
    pub(super) fn spent_by(&mut self, fault: Move) -> Option<&mut u8> {
        match fault {
            Move::Tick => Some(&mut self.ticks),
            Move::Crash(_) => Some(&mut self.crashes),
            Move::Freeze(_) => Some(&mut self.freezes),
            Move::Promote => Some(&mut self.failovers),
            Move::Step(_) | Move::Sync => None,
        }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            (self.ticks, "tick", "ticks"),
            (self.crashes, "crash", "crashes"),
            (self.freezes, "freeze", "freezes"),
            (self.failovers, "failover", "failovers"),
        ];
        let allowed = kinds.into_iter().filter(|&(count, ..)| count > 0);
        let words =
            Vec::from_iter(allowed.map(|(count, one, many)| {
                format!("{count} {}", if count == 1 { one } else { many })
            }));
        match words.is_empty() {
            true => f.write_str("no faults"),
            false => write!(f, "up to {}", words.join(" and ")),
        }
    }
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Broken, Self::Fixed];
}

impl FromStr for Side {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().to_lowercase().as_str() {
            "" | "broken" => Ok(Self::Broken),
            "fixed" => Ok(Self::Fixed),
            _ => Err(Invalid::NotOneOf(vec!["broken", "fixed"])),
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
