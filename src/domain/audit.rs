//! A sale's books side by side, and what they prove.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};
use utoipa::ToSchema;

use super::Invalid;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Audit {
    pub stock: i64,
    /// Summed over the reserved and paid orders in Postgres.
    pub units_sold: i64,
    /// Units sold beyond the stock.
    pub oversold: i64,
    /// Buyers who hold more than the limit.
    #[serde(default)]
    pub buyers_over_limit: i64,
    /// Units left by the counter in Redis, if there is one.
    pub gate_stock: Option<i64>,
    /// The lowest value that any stock write produced.
    pub lowest_stock: i64,
    /// Purchases that the gate let through and Postgres had no units for.
    pub guard_refusals: i64,
    /// Repairs of the gate.
    pub rebuilds: i64,
    pub verdict: Verdict,
}

impl Audit {
    /// The verdict once there is no more waiting for the books to settle.
    pub fn final_verdict(&self) -> Verdict {
        match (self.verdict, self.gate_stock) {
            (Verdict::Settling, Some(left)) if left < self.stock - self.units_sold => {
                Verdict::Undersold
            }
            (Verdict::Settling, _) => Verdict::Drifted,
            (verdict, _) => verdict,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Not oversold, and the gate holds just what is left.
    Exact,
    /// Units sold exceed the stock, or one buyer's exceed the limit.
    Oversold,
    /// The gate and the ledger differ, for now.
    Settling,
    /// The gate stayed too low.
    Undersold,
    /// The gate stayed too high, or missing.
    Drifted,
    /// A client was told of an order that Postgres lacks, or a refusal became one.
    LostOrders,
    /// The crowd never exhausted the stock.
    Inconclusive,
}

impl FromStr for Verdict {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = text.trim().to_lowercase().replace(['_', ' '], "-");
        Self::deserialize(name.into_deserializer())
            .map_err(|error: serde::de::value::Error| Invalid::from_serde(error))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
