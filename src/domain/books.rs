//! What the gate and the ledger tell each other.

use super::SaleId;

/// A gate that nobody has used for this many seconds disappears. The next buyer brings it back.
pub const GATE_LIFETIME: i64 = 3600;

/// Units that the gate has let one batch of purchases have. The ledger sells no more than these,
/// and returns what it does not sell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The gate's epoch. Once the gate has been rebuilt, the claim is void.
    pub epoch: i64,
    pub units: i64,
    /// The gate's stock just after the units were taken.
    pub left: i64,
}

/// The ledger's figures for a sale, from which its gate can be built at any time.
#[derive(Clone, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct Books {
    pub id: SaleId,
    pub epoch: i64,
    pub stock: i64,
    pub sold: i64,
    /// Units that left the gate and have come back: cancelled, expired, or claimed and not sold.
    pub returned: i64,
}
