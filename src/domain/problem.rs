//! Every way in which the shop says no.

use super::{BadRequest, Invalid, Status};

/// Why a request was not carried out. Only after `OutcomeUnknown` may it have had an effect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    InvalidRequest(#[from] BadRequest),
    #[error("This key was already used for an order of another quantity.")]
    KeyReused,
    #[error("Send the operator's token as `Authorization: Bearer TOKEN`, or a guest's cookie.")]
    Unauthorized,
    #[error("{0}")]
    Forbidden(Forbidden),
    #[error("{0}")]
    NotFound(Missing),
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
    #[error("{0} This request changed nothing. Try again in a second.")]
    Busy(Busy),
    #[error("The shop cannot tell whether this went through. Repeat it, with the same key.")]
    OutcomeUnknown,
}

/// Why the caller may not do this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Forbidden {
    #[error("Only the operator may do this.")]
    OperatorOnly,
    #[error("A guest can buy only as itself.")]
    OtherBuyer,
    #[error("This request came from another site.")]
    OtherSite,
    #[error("The shop needs a cookie to know you by. Allow cookies and try again.")]
    NoCookie,
    #[error(
        "A sale with an unsafe strategy, or without the guard, needs a server started with --lab."
    )]
    NeedsLab,
    #[error("A zookeeper-lock sale needs a server started with --zookeeper or ZOOKEEPER_URL.")]
    NeedsZooKeeper,
    #[error("Only an unlisted sale can be deleted. End this one instead.")]
    SaleIsListed,
    #[error("The class is full.")]
    ClassFull,
}

/// What was asked for and does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    #[error("There is no such sale.")]
    Sale,
    #[error("There is no such order.")]
    Order,
    #[error("There is no such route.")]
    Route,
    #[error("There is no such file.")]
    File,
    #[error("There is no such lesson.")]
    Lesson,
    #[error("There is no such rush.")]
    Rush,
    #[error("There is no such guest.")]
    Guest,
}

/// Why the shop cannot serve a request just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Busy {
    #[error("The queue is full.")]
    QueueFull,
    #[error("The queue is too slow.")]
    QueueTooSlow,
    #[error("The last units are being counted.")]
    CountingLastUnits,
    #[error("Redis is unreachable or overloaded.")]
    Redis,
    #[error("Another server holds the sale's lock.")]
    LockTaken,
    #[error("ZooKeeper is unreachable or overloaded.")]
    ZooKeeper,
    #[error("This sale needs ZooKeeper, and this server was started without it.")]
    NoZooKeeper,
    #[error("Postgres is unreachable, read-only or overloaded.")]
    Postgres,
    #[error("Another transaction in Postgres keeps the sale locked.")]
    SaleLocked,
    #[error("Postgres did not count the orders in time.")]
    AuditTooSlow,
    #[error("The shop could not answer in time.")]
    RequestTooSlow,
    #[error("Too many people are watching.")]
    TooManyWatchers,
    #[error("Another rush is in the way.")]
    RushRunning,
    #[error("The search is still running.")]
    SearchRunning,
    #[error("The lab is full.")]
    LabFull,
    #[error("Postgres is unreachable, or does not let the lab use the schema seckill_lab.")]
    LabSchema,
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
        Invalid::NotAfterStart.in_field("ends_at")
    }
}
