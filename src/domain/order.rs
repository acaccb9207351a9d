//! A wish to buy, and the order that it may become.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Buyer, Key, Quantity, Slug, Time};

#[derive(Clone, Debug)]
pub struct Purchase {
    pub buyer: Buyer,
    pub quantity: Quantity,
    pub key: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::FromRow, ToSchema)]
pub struct Order {
    pub id: Uuid,
    pub sale_id: Slug,
    /// 1 for the sale's first order, 2 for the next, and so on.
    pub number: i64,
    pub buyer: Buyer,
    pub quantity: Quantity,
    pub status: Status,
    pub created_at: Time,
    /// When the units go back on sale, unless the order is paid.
    pub expires_at: Time,
}

impl Order {
    /// Another buyer's order must look like no order at all. `None` is the operator.
    pub fn is_visible_to(&self, buyer: Option<&Buyer>) -> bool {
        buyer.is_none_or(|buyer| *buyer == self.buyer)
    }
}

/// Only a reserved order ever changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Type, ToSchema)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Status {
    Reserved,
    Paid,
    Cancelled,
    Expired,
}

impl Status {
    /// Whether the order's units count as sold.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Reserved | Self::Paid)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
