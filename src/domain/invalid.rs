//! What can be wrong with input. Each reason is a variant with its figures, so that code can match
//! on it and a page can word it in another language.

use std::{cell::Cell, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, de};

/// Why a request is an `invalid_request`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRequest {
    #[error("{name}: {cause}")]
    Field { name: String, cause: Invalid },
    #[error("Send the body with `Content-Type: {expected}`.")]
    ContentType { expected: &'static str },
    #[error("The body did not arrive in time.")]
    BodyTooSlow,
    #[error("The body is longer than {max} bytes.")]
    BodyTooLong { max: usize },
    #[error("The body ended early, or its chunks are malformed.")]
    BodyBroken,
    #[error("The body must be a JSON object.")]
    NotAnObject,
    /// `cause` is in the parser's own words, with the line and column.
    #[error("The body is not JSON: {cause}")]
    NotJson { cause: String },
    #[error("Nobody has tapped yet.")]
    NoTaps,
    #[error("The address is too long for a QR code.")]
    AddressTooLong,
}

/// What is wrong with one value, worded to follow the name of its field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("is missing")]
    Missing,
    #[error("must be filled in")]
    Blank,
    #[error("must be given only once")]
    Repeated,
    #[error("is not a known field. The fields are {}", .known.join(", "))]
    UnknownField { known: &'static [&'static str] },
    #[error("must be one of {}", .0.join(", "))]
    NotOneOf(Vec<&'static str>),
    #[error("must be true or false")]
    NotBoolean,
    /// A library refused the value, and gave only these words.
    #[error("{0}")]
    Unreadable(String),

    #[error("must be a string")]
    NotText,
    #[error("must be UTF-8")]
    NotUtf8,
    #[error("must not be empty")]
    Empty,
    #[error("must be at most {max} characters long")]
    TooLong { max: usize },
    #[error("may contain only a-z, 0-9, '-' and '_', not {0:?}")]
    NotInSlug(char),
    #[error("must not contain the control character {0:?}")]
    ControlCharacter(char),

    #[error("must be a whole number")]
    NotWhole,
    #[error("must be a whole number from {min} to {max}")]
    NotInRange { min: i64, max: i64 },
    #[error("must have the smaller number first, as in {min}-{max}")]
    RangeReversed { min: i64, max: i64 },
    #[error("must be in dollars with at most two decimals, as in 1299 or 12.99")]
    NotPrice,
    #[error("must be at most {max_dollars} dollars")]
    PriceTooHigh { max_dollars: i64 },

    #[error("must be a time in RFC 3339, as in 2030-11-11T20:00:00+08:00")]
    NotRfc3339,
    #[error("needs a time and a time zone, as in 2030-11-11T20:00:00+08:00")]
    NoTimeZone,
    #[error("must be a date, year first, and a time, as in 2030-11-11 20:00")]
    NotLocalTime,
    #[error("must not be before 1970")]
    Before1970,
    #[error("is too far off")]
    TooFarOff,
    #[error("is a time that the clocks in {zone} skip")]
    SkippedTime { zone: String },
    #[error("comes twice in {zone}, as the clocks go back: choose another time or zone")]
    RepeatedTime { zone: String },
    #[error("must be a zone such as Asia/Shanghai, or an offset such as UTC+8")]
    NotTimeZone,

    #[error("is taken by another sale: choose a new one")]
    IdTaken,
    #[error("must cover the units already sold")]
    BelowSold,
    #[error("must be later than the sale's start")]
    NotAfterStart,

    #[error("must look like {example}")]
    NotLike { example: &'static str },
    /// One part of a value that has several.
    #[error("the {part} {cause}")]
    Part {
        part: &'static str,
        cause: Box<Self>,
    },

    #[error(
        "`{0:.20}` is not a move. The moves are a, b, c, crash-a, freeze-a (or -b, -c), tick, sync \
         and promote, with commas or spaces between them"
    )]
    NotMove(String),
    #[error("must have at most {max} moves")]
    TooManyMoves { max: usize },
    #[error("move {number} (`{word}`) is impossible, because {obstacle}")]
    ImpossibleMove {
        /// Counted from 1.
        number: usize,
        word: String,
        obstacle: Obstacle,
    },
}

/// Why a move in a lesson cannot be made. Where it is about a buyer, it has the buyer's letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("the shop is already broken")]
    AlreadyBroken,
    #[error("the schedule is full")]
    ScheduleFull,
    #[error("this lesson has no buyer {0}")]
    NoSuchBuyer(&'static str),
    #[error("{0} has finished")]
    Finished(&'static str),
    #[error("{0} has crashed")]
    Crashed(&'static str),
    #[error("{0} is frozen")]
    Frozen(&'static str),
    #[error("the lesson allows no more faults of that kind")]
    NoFaultsLeft,
    #[error("there is no replica")]
    NoReplica,
    #[error("the replica is up to date")]
    ReplicaUpToDate,
}

thread_local! {
    /// Serde passes a value's error to the deserializer only as text. During that one call, the
    /// typed error is kept here.
    static BEING_RAISED: Cell<Option<Invalid>> = const { Cell::new(None) };
}

impl Invalid {
    /// The problem of a request in which this field has this mistake.
    pub fn in_field(self, name: impl Into<String>) -> super::Problem {
        let (name, cause) = (name.into(), self);
        super::Problem::InvalidRequest(BadRequest::Field { name, cause })
    }

    /// Turns it into a deserializer's error. See [`Self::from_serde`].
    pub fn into_serde<E: de::Error>(self) -> E {
        BEING_RAISED.set(Some(self.clone()));
        let error = E::custom(self);
        BEING_RAISED.take();
        error
    }

    /// For a deserializer's `Error::custom`: gets back the value that `into_serde` was called on.
    pub fn from_serde(message: impl fmt::Display) -> Self {
        let raised = BEING_RAISED.take();
        raised.unwrap_or_else(|| Self::Unreadable(message.to_string()))
    }
}

/// Deserializes a string and parses it. Unlike `#[serde(try_from)]`, it keeps the error's type.
pub fn deserialize_parsed<'de, T: FromStr<Err = Invalid>, D: Deserializer<'de>>(
    input: D,
) -> Result<T, D::Error> {
    let parsed = String::deserialize(input)?.parse();
    parsed.map_err(Invalid::into_serde)
}
