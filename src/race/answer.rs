//! What a shop's reply to a purchase means.

use std::{
    borrow::Cow,
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use anyhow::{Result, bail};
use serde::{Deserialize, Deserializer, de::Visitor};

use super::http::Reply;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Order(OrderId),
    /// No, for want of stock.
    SoldOut,
    /// No, for another reason.
    Refused,
    Busy,
    Unknown,
}

impl Answer {
    /// The answer and its code. A reply that no shop should give to a purchase is an error.
    pub fn read(reply: &Reply, wanted: i64) -> Result<(Self, Cow<'_, str>)> {
        #[derive(Deserialize)]
        struct Order {
            id: OrderId,
            quantity: Option<i64>,
        }
        #[derive(Deserialize)]
        struct Problem<'a> {
            code: &'a str,
        }

        let status = reply.status.as_u16();
        if let 200 | 201 = status {
            let Ok(Order { id, quantity }) = serde_json::from_slice(&reply.body) else {
                bail!("answered a purchase with {reply}, which is not an order with an id");
            };
            if let Some(quantity) = quantity.filter(|quantity| *quantity != wanted) {
                bail!("answered a purchase of {wanted} with an order for {quantity}");
            }
            return Ok((
                Self::Order(id),
                if status == 201 { "created" } else { "repeat" }.into(),
            ));
        }
        let code = serde_json::from_slice(&reply.body)
            .ok()
            .map(|Problem { code }| code);
        let code =
            code.filter(|code| code.len() <= 40 && code.bytes().all(|c| c.is_ascii_graphic()));
        let answer = match (status, code) {
            (409, Some("not_started" | "ended" | "limit_reached")) => Self::Refused,
            (409, _) => Self::SoldOut,
            (408 | 429, _) | (503, Some("busy")) => Self::Busy,
            (500.., _) => Self::Unknown,
            _ => bail!("answered a purchase with {reply}"),
        };
        Ok((
            answer,
            code.map_or_else(|| format!("http_{status}").into(), Cow::from),
        ))
    }

    /// Whether it is a yes or a no, so that asking again is pointless.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Busy | Self::Unknown)
    }

    pub fn is_no(self) -> bool {
        matches!(self, Self::SoldOut | Self::Refused)
    }

    pub fn order(self) -> Option<OrderId> {
        match self {
            Self::Order(id) => Some(id),
            _ => None,
        }
    }
}

/// A hash of an order's id, which may be any text or number. Millions of them stay small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OrderId(pub u64);

impl<'de> Deserialize<'de> for OrderId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Hasher;

        impl Visitor<'_> for Hasher {
            type Value = OrderId;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an order's id")
            }

            fn visit_str<E>(self, id: &str) -> Result<OrderId, E> {
                Ok(OrderId(
                    BuildHasherDefault::<DefaultHasher>::new().hash_one(id),
                ))
            }

            fn visit_u64<E>(self, id: u64) -> Result<OrderId, E> {
                Ok(OrderId(id))
            }
        }

        deserializer.deserialize_any(Hasher)
    }
}

/// One purchase request with its retries, and the last thing that the shop said to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Click {
    pub buyer: u32,
    pub answer: Answer,
    /// Microseconds from the start of the round until the click was due.
    pub due: u64,
    /// Until it first left.
    pub sent: u64,
    /// Until its last answer, retries included.
    pub answered: u64,
}

pub(super) const BUYER: &str = "buyer-";
