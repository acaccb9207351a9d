//! Moments in time.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, civil, tz::Offset};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Invalid, invalid::deserialize_parsed};

/// A moment, written in RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, sqlx::Type, utoipa::ToSchema)]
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
            _ => Err(Invalid::Before1970),
        }
    }
}

impl FromStr for Time {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        match text.parse::<Timestamp>() {
            Ok(moment) => moment.try_into(),
            Err(_) if text.parse::<civil::DateTime>().is_ok() => Err(Invalid::NoTimeZone),
            Err(_) => Err(Invalid::NotRfc3339),
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        deserialize_parsed(input)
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
