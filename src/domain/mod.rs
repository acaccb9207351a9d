//! The shop's words as types. Input is parsed into them once, at the edge, and is valid from then on.

mod audit;
mod books;
mod invalid;
mod number;
mod order;
mod problem;
mod sale;
mod strategy;
mod text;
mod time;
pub mod words;

pub use audit::{Audit, Verdict};
pub use books::{Books, Claim, GATE_LIFETIME};
pub use invalid::{BadRequest, Invalid, Obstacle};
pub use number::{Cents, HoldSeconds, PageSize, Quantity, Stock};
pub use order::{Order, Purchase, Status};
pub use problem::{Busy, Forbidden, Missing, Problem};
pub use sale::{NewSale, Sale, SaleChange, SaleState};
pub use strategy::Strategy;
pub use text::{Buyer, Key, Name, Nickname, SaleId, Slug};
pub use time::Time;

#[cfg(test)]
mod tests;
