//! Every way in which the shop says no.

use super::Status;

/// What is wrong with a piece of input, worded to follow the field's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Why a request was not carried out. Only after `OutcomeUnknown` may it have had an effect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    InvalidRequest(String),
    #[error("This key was already used for an order of another quantity.")]
    KeyReused,
    #[error("Send the operator's token as `Authorization: Bearer TOKEN`, or a guest's cookie.")]
    Unauthorized,
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("There is no such {0}.")]
    NotFound(&'static str),
    #[error("A sale with this id already exists.")]
    SaleExists,
    #[error("More units than that are already sold.")]
    StockBelowSold,
    #[error("The sale has not started yet.")]
    NotStarted,
    #[error("The sale has ended.")]
    Ended,
    #[error("That would be more units than one buyer may have.")]
    LimitReached,
    #[error("No units are left.")]
    SoldOut,
    #[error("Fewer units than that are left.")]
    NotEnoughStock,
    #[error("The order is already {0}.")]
    OrderClosed(Status),
    #[error("That was too many requests at once. Wait a second.")]
    RateLimited,
    #[error("{0} Nothing was changed. Try again in a second.")]
    Busy(&'static str),
    #[error("The shop cannot tell whether this went through. Repeat it, with the same key.")]
    OutcomeUnknown,
}

impl Problem {
    /// The stable name that programs match on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::InvalidRequest(_) => "invalid_request",
            Self::KeyReused => "key_reused",
            Self::Unauthorized => "unauthorized",
            Self::Forbidden(_) => "forbidden",
            Self::NotFound(_) => "not_found",
            Self::SaleExists => "sale_exists",
            Self::StockBelowSold => "stock_below_sold",
            Self::NotStarted => "not_started",
            Self::Ended => "ended",
            Self::LimitReached => "limit_reached",
            Self::SoldOut => "sold_out",
            Self::NotEnoughStock => "not_enough_stock",
            Self::OrderClosed(_) => "order_closed",
            Self::RateLimited => "rate_limited",
            Self::Busy(_) => "busy",
            Self::OutcomeUnknown => "outcome_unknown",
        }
    }

    pub(crate) fn ends_before_start() -> Self {
        Self::InvalidRequest("ends_at: must be later than starts_at".into())
    }
}
