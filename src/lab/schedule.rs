//! A schedule, and how it is written: `a b tick crash-a`.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;

use crate::domain::Invalid;

/// One of a lesson's buyers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Who {
    A,
    B,
    C,
}

impl Who {
    pub const ALL: [Self; 3] = [Self::A, Self::B, Self::C];

    pub fn name(self) -> &'static str {
        ["A", "B", "C"][self as usize]
    }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Move {
    /// The buyer sends one command. A frozen buyer wakes up to do so.
    Step(Who),
    Crash(Who),
    /// The buyer's process stops, and its watchdog with it.
    Freeze(Who),
    /// A whole lease goes by.
    Tick,
    /// The replica catches up.
    Sync,
    /// The replica takes the primary's place.
    Promote,
}

impl Move {
    pub fn all() -> impl Iterator<Item = Self> {
        let of_buyers = [Self::Step, Self::Crash, Self::Freeze].map(|kind| Who::ALL.map(kind));
        let of_no_buyer = [Self::Tick, Self::Sync, Self::Promote];
        of_buyers.into_iter().flatten().chain(of_no_buyer)
    }

    pub fn who(self) -> Option<Who> {
        match self {
            Self::Step(who) | Self::Crash(who) | Self::Freeze(who) => Some(who),
            Self::Tick | Self::Sync | Self::Promote => None,
        }
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Step(_) => "",
            Self::Crash(_) => "crash-",
            Self::Freeze(_) => "freeze-",
            Self::Tick => "tick",
            Self::Sync => "sync",
            Self::Promote => "promote",
        })?;
        f.write_str(self.who().map_or("", |who| ["a", "b", "c"][who as usize]))
    }
}

impl FromStr for Move {
    type Err = Invalid;

    fn from_str(word: &str) -> Result<Self, Invalid> {
        let known = Self::all().find(|known| known.to_string() == word.replace('_', "-"));
        known.ok_or_else(|| Invalid::NotMove(word.into()))
    }
}

impl Serialize for Move {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schedule(Vec<Move>);

impl Schedule {
    /// Several times as many moves as any lesson needs.
    pub const MAX_LENGTH: usize = 60;

    pub fn moves(&self) -> &[Move] {
        &self.0
    }

    pub fn then(&self, next: Move) -> Self {
        self.0.iter().copied().chain([next]).collect()
    }
}

impl FromIterator<Move> for Schedule {
    fn from_iter<I: IntoIterator<Item = Move>>(moves: I) -> Self {
        Self(Vec::from_iter(moves))
    }
}

impl FromStr for Schedule {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.nfkc().collect::<String>().to_lowercase();
        let words = text
            .split(|c: char| c.is_whitespace() || matches!(c, ',' | '、'))
            .filter(|word| !word.is_empty());
        if words.clone().count() > Self::MAX_LENGTH {
            return Err(Invalid::TooManyMoves {
                max: Self::MAX_LENGTH,
            });
        }
        words.map(str::parse).collect()
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(Move::to_string)).join(","))
    }
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn a_schedule_reads_back_however_it_is_typed(
            moves in vec(select(Vec::from_iter(Move::all())), 0..=Schedule::MAX_LENGTH),
            gap in select(vec![",", " ", " , ", "，", "\n"]),
        ) {
            let schedule = Schedule(moves);
            let typed = schedule.to_string().replace(',', gap).to_uppercase();
            prop_assert_eq!(typed.parse(), Ok(schedule));
        }

        #[test]
        fn any_text_is_a_schedule_or_gets_a_short_reason(text in "\\PC{0,300}") {
            if let Err(reason) = text.parse::<Schedule>() {
                prop_assert!(reason.to_string().chars().count() < 200);
            }
        }
    }
}
