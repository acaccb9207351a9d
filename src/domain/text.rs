//! Names and other short texts.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize};
use unicode_normalization::UnicodeNormalization;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use uuid::Uuid;

use super::{Invalid, invalid::deserialize_parsed};

// What `slug` and `printable` allow, in the terms of the API's description.
const SLUG: &str = "^[A-Za-z0-9_-]+$";
const PRINTABLE: &str = r"^[^\x00-\x1F\x7F-\x9F]+$";

/// Declares a text of 1 to `$max` characters that `$clean` has accepted.
macro_rules! text {
    ($(#[$doc:meta])* $name:ident, $max:literal, $clean:ident, $pattern:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, sqlx::Type)]
        #[sqlx(transparent, no_pg_array)]
        pub struct $name(Arc<str>);

        impl $name {
            pub const MAX_LENGTH: usize = $max;

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                let text = $clean(text.trim())?;
                match text.chars().count() {
                    0 => Err(Invalid::Empty),
                    1..=$max => Ok(Self(text)),
                    _ => Err(Invalid::TooLong { max: $max }),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                deserialize_parsed(input)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let text = ObjectBuilder::new().schema_type(Type::String).pattern(Some($pattern));
                text.min_length(Some(1)).max_length(Some($max)).into()
            }
        }
    };
}

text! {
    /// A name that is safe in a path and in a Redis key: `a-z`, `0-9`, `-` and `_`.
    Slug, 64, slug, SLUG
}
text! {
    /// What people call a sale.
    Name, 200, printable, PRINTABLE
}
text! {
    /// Who buys. Letter case counts, because other systems' user ids often differ only in it.
    Buyer, 200, printable, PRINTABLE
}
text! {
    /// What a guest likes to be called in front of others.
    Nickname, 30, printable, PRINTABLE
}
text! {
    /// Marks a purchase, so that a repeat of it is recognised.
    Key, 255, printable, PRINTABLE
}

pub type SaleId = Slug;

impl Slug {
    pub fn random() -> Self {
        Self(Uuid::new_v4().simple().to_string()[..12].into())
    }
}

impl Buyer {
    /// A new guest. The ledger knows guests by the prefix.
    pub fn new_guest() -> Self {
        Self(format!("guest-{}", Uuid::new_v4().simple()).into())
    }
}

fn slug(text: &str) -> Result<Arc<str>, Invalid> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    match text.chars().find(|&c| !allowed(c)) {
        Some(c) => Err(Invalid::NotInSlug(c)),
        None => Ok(text.to_ascii_lowercase().into()),
    }
}

/// Any script is welcome. An accent counts the same whether or not it was typed apart.
fn printable(text: &str) -> Result<Arc<str>, Invalid> {
    match text.chars().find(|c| c.is_control()) {
        Some(c) => Err(Invalid::ControlCharacter(c)),
        None if unicode_normalization::is_nfc(text) => Ok(text.into()),
        None => Ok(text.nfc().collect::<String>().into()),
    }
}
