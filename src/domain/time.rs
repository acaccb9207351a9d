//! Moments in time.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, civil, tz::Offset};
use serde::{Deserialize, Serialize, Serializer};

use super::Invalid;

/// A moment, written in RFC 3339.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, sqlx::Type, utoipa::ToSchema,
)]
#[serde(try_from = "String")]
#[sqlx(transparent, no_pg_array)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(jiff_sqlx::Timestamp);

impl Time {
    pub fn get(self) -> Timestamp {
        self.0.to_jiff()
    }
}

impl TryFrom<Timestamp> for Time {
    type Error = Invalid;

    fn try_from(moment: Timestamp) -> Result<Self, Invalid> {
        match Offset::UTC.to_datetime(moment).year() {
            1970.. => Ok(Self(moment.into())),
            _ => Err(Invalid("must not be before 1970".into())),
        }
    }
}

impl FromStr for Time {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let advice = match text.parse::<Timestamp>() {
            Ok(moment) => return moment.try_into(),
            Err(_) if text.parse::<civil::DateTime>().is_ok() => "needs a time and a time zone",
            Err(_) => "must be a time in RFC 3339",
        };
        Err(Invalid(format!(
            "{advice}, as in 2030-11-11T20:00:00+08:00"
        )))
    }
}

impl TryFrom<String> for Time {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}
