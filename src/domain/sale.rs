//! A sale: as it is asked for, as it is changed, and as it stands.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{Cents, HoldSeconds, Name, Quantity, SaleId, Slug, Stock, Strategy, Time};

#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow, ToSchema)]
pub struct Sale {
    pub id: Slug,
    pub name: Name,
    pub price_cents: Cents,
    pub usual_price_cents: Option<Cents>,
    pub picture: Option<Slug>,
    pub listed: bool,
    pub strategy: Strategy,
    pub guard: bool,
    pub batch: bool,
    pub per_buyer_limit: Option<Quantity>,
    pub hold_seconds: HoldSeconds,
    pub starts_at: Time,
    pub ends_at: Option<Time>,
    pub created_at: Time,
    /// The shop's clock when this was read.
    pub now: Time,
    pub state: SaleState,
    /// All units, sold or not.
    pub stock: i64,
    /// Units on sale. Negative if the sale is oversold.
    pub available: i64,
    /// Units that are held but not paid for.
    pub reserved: i64,
    pub paid: i64,
    /// Orders ever made, cancelled and expired ones included.
    pub orders: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Type, ToSchema)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum SaleState {
    Upcoming,
    Live,
    /// No unit is left, but unpaid ones may come back.
    AllHeld,
    SoldOut,
    Ended,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSale {
    /// Letters, digits, `-` and `_`. Made up if left out.
    #[serde(default = "SaleId::random")]
    pub id: Slug,
    pub name: Name,
    pub stock: Stock,
    #[serde(default)]
    pub price_cents: Cents,
    pub usual_price_cents: Option<Cents>,
    /// Which of the storefront's pictures to show.
    pub picture: Option<Slug>,
    /// An unlisted sale stays off the storefront and the list, and can be deleted.
    #[serde(default = "listed")]
    pub listed: bool,
    #[serde(default)]
    pub strategy: Strategy,
    /// Whether Postgres refuses to oversell, and repairs the gate. Default: if the strategy is safe.
    pub guard: Option<bool>,
    /// Whether one turn serves everyone who waits, or each purchase gets its own run of the strategy.
    /// Default: `true`, but `false` for `no-lock` and `lost-update`.
    pub batch: Option<bool>,
    /// Units for one buyer: 1 if left out, no limit if `null`.
    #[serde(default = "one_each")]
    pub per_buyer_limit: Option<Quantity>,
    #[serde(default)]
    pub hold_seconds: HoldSeconds,
    /// Default: now.
    pub starts_at: Option<Time>,
    /// Default: never.
    pub ends_at: Option<Time>,
}

impl NewSale {
    /// A sale with every default.
    pub fn new(name: Name, stock: Stock) -> Self {
        Self {
            id: SaleId::random(),
            name,
            stock,
            price_cents: Cents::default(),
            usual_price_cents: None,
            picture: None,
            listed: listed(),
            strategy: Strategy::default(),
            guard: None,
            batch: None,
            per_buyer_limit: one_each(),
            hold_seconds: HoldSeconds::default(),
            starts_at: None,
            ends_at: None,
        }
    }

    pub fn is_guarded(&self) -> bool {
        self.guard.unwrap_or(self.strategy.is_safe())
    }

    pub fn is_batched(&self) -> bool {
        self.batch.unwrap_or(self.strategy.batches_by_default())
    }
}

fn listed() -> bool {
    true
}

fn one_each() -> Option<Quantity> {
    Some(Quantity::default())
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SaleChange {
    pub name: Option<Name>,
    /// All units, those already sold included.
    pub stock: Option<Stock>,
    pub starts_at: Option<Time>,
    /// `null` for never.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Time>)]
    pub ends_at: Option<Option<Time>>,
}

/// Tells a `null` from a field that was left out.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<Time>>, D::Error> {
    Deserialize::deserialize(field).map(Some)
}
