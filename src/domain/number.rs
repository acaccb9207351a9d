//! Whole numbers with limits. The limits keep every sum exact in Lua, whose numbers are doubles.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de};
use unicode_normalization::UnicodeNormalization;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

use super::Invalid;

/// Reads `3.0` as 3, as JSON Schema does. What is too large for an `i64` is past every limit.
struct Whole;

impl de::Visitor<'_> for Whole {
    type Value = i64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number")
    }

    fn visit_i64<E>(self, number: i64) -> Result<i64, E> {
        Ok(number)
    }

    fn visit_u64<E>(self, number: u64) -> Result<i64, E> {
        Ok(number.try_into().unwrap_or(i64::MAX))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<i64, E> {
        let whole = (number.fract() == 0.0).then_some(number as i64);
        whole.ok_or_else(|| Invalid::NotWhole.into_serde())
    }
}

/// Declares a whole number from `$min` to `$max`.
macro_rules! number {
    ($(#[$doc:meta])* $name:ident, $min:literal..=$max:literal, default $default:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(i64);

        impl $name {
            pub const MAX: i64 = $max;

            pub fn get(self) -> i64 {
                self.0
            }

            fn invalid() -> Invalid {
                Invalid::NotInRange { min: $min, max: Self::MAX }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self($default)
            }
        }

        impl TryFrom<i64> for $name {
            type Error = Invalid;

            fn try_from(number: i64) -> Result<Self, Invalid> {
                ($min..=$max).contains(&number).then_some(Self(number)).ok_or_else(Self::invalid)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_i64(Whole)?.try_into().map_err(Invalid::into_serde)
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                // NFKC turns the full-width digits of East Asian keyboards into plain ones.
                let digits: String = text.trim().nfkc().collect();
                digits.parse::<i64>().map_err(|_| Self::invalid())?.try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let number = ObjectBuilder::new().schema_type(Type::Integer);
                number.minimum(Some($min)).maximum(Some(Self::MAX)).into()
            }
        }
    };
}

number! {
    /// Units in one order, or for one buyer.
    Quantity, 1..=1_000_000, default 1
}
number! {
    /// All the units of a sale, sold or not.
    Stock, 0..=1_000_000_000, default 0
}
number! {
    /// The price of one unit.
    Cents, 0..=1_000_000_000, default 0
}
number! {
    /// How long an unpaid order keeps its units: up to 30 days.
    HoldSeconds, 1..=2_592_000, default 600
}
number! {
    /// Entries in one page of a list.
    PageSize, 1..=1_000, default 100
}
