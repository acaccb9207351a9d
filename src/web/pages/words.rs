//! Figures, times, states and refusals, in the words that the pages use.

use std::borrow::Borrow;

pub use crate::domain::words::{count, number, optional};
use crate::{
    domain::{BadRequest, Cents, Missing, Order, Problem, Sale, SaleState, Status, Time},
    web::assets,
};

pub fn money(cents: i64) -> String {
    match cents % 100 {
        0 => format!("${}", number(cents / 100)),
        rest => format!("${}.{rest:02}", number(cents / 100)),
    }
}

/// Rounded down, so that a buyer never counts on time that is not there.
pub fn time_span(seconds: i64) -> String {
    match seconds {
        ..120 => count(seconds, "second"),
        120..7_200 => count(seconds / 60, "minute"),
        7_200..172_800 => count(seconds / 3_600, "hour"),
        _ => count(seconds / 86_400, "day"),
    }
}

/// It is coarse, so that the text of an event seldom changes. A script shows the seconds.
pub fn relative(moment: impl Borrow<Time>, now: impl Borrow<Time>) -> String {
    match moment
        .borrow()
        .get()
        .duration_since(now.borrow().get())
        .as_secs()
    {
        later @ 120.. => format!("in {}", time_span(later)),
        60.. => "in under two minutes".into(),
        1.. => "in under a minute".into(),
        -119.. => "just now".into(),
        earlier => format!("{} ago", time_span(-earlier)),
    }
}

/// How the templates speak of a sale.
pub trait SaleWords {
    /// The state's CSS class, and its name.
    fn badge(&self) -> (&'static str, &'static str);
    fn picture_name(&self) -> &'static str;
    /// The usual price and the percentage off it, if the sale's is lower.
    fn saving(&self) -> Option<(Cents, i64)>;
    /// The share of the stock in `units`, from 0 to 100.
    fn percent(&self, units: impl Borrow<i64>) -> String;
}

impl SaleWords for Sale {
    fn badge(&self) -> (&'static str, &'static str) {
        match self.state {
            SaleState::Upcoming => ("info", "Upcoming"),
            SaleState::Live => ("good", "Live"),
            SaleState::AllHeld => ("unsure", "All held"),
            SaleState::SoldOut => ("over", "Sold out"),
            SaleState::Ended => ("over", "Ended"),
        }
    }

    fn picture_name(&self) -> &'static str {
        let wanted = self.picture.as_ref().map(|name| name.as_str());
        assets::pictures()
            .find(|name| Some(*name) == wanted)
            .unwrap_or("box")
    }

    fn saving(&self) -> Option<(Cents, i64)> {
        let usual = self
            .usual_price_cents
            .filter(|usual| *usual > self.price_cents)?;
        Some((
            usual,
            ((usual.get() - self.price_cents.get()) * 100 / usual.get()).max(1),
        ))
    }

    fn percent(&self, units: impl Borrow<i64>) -> String {
        let tenths = ((*units.borrow()).max(0) as u64 * 1000)
            .div_ceil(self.stock.max(1) as u64)
            .min(1000);
        format!("{}.{}", tenths / 10, tenths % 10)
    }
}

/// Shows a hold as expired as soon as its time is up. The sweeper marks it a moment later.
pub fn status(order: &Order, sale: &Sale) -> Status {
    match order.status {
        Status::Reserved if order.expires_at <= sale.now => Status::Expired,
        status => status,
    }
}

/// The status's CSS class, and its name.
pub fn badge(status: impl Borrow<Status>) -> (&'static str, &'static str) {
    match status.borrow() {
        Status::Reserved => ("unsure", "Held"),
        Status::Paid => ("good", "Paid"),
        Status::Cancelled => ("over", "Cancelled"),
        Status::Expired => ("over", "Expired"),
    }
}

/// A problem, without the API's talk of routes and keys.
pub fn problem(problem: &Problem) -> String {
    match problem {
        Problem::NotFound(Missing::Route) => "There is no page at this address.".into(),
        Problem::OutcomeUnknown => {
            "The shop cannot tell whether that went through. It is safe to try again.".into()
        }
        other => other.to_string(),
    }
}

/// Why a purchase was not confirmed, given the sale as it was just afterwards.
pub fn refusal(cause: &Problem, sale: &Sale) -> String {
    match (cause, sale.per_buyer_limit) {
        (Problem::InvalidRequest(BadRequest::Field { name, cause }), _) => format!("The {name} {cause}."),
        (Problem::NotStarted, _) => "Not yet: the sale has not started.".into(),
        (Problem::Ended, _) => "Too late: the sale has ended.".into(),
        (Problem::LimitReached, Some(limit)) => format!(
            "The limit is {} for each buyer, counting those that you already hold or have paid for.",
            count(limit, "unit")
        ),
        (Problem::SoldOut, _) if sale.state == SaleState::SoldOut => "Sold out: every unit is paid for.".into(),
        (Problem::SoldOut, _) => "Others hold every unit. Any that they do not pay for will come back.".into(),
        (Problem::NotEnoughStock, _) => {
            format!("There are not that many: only {} left.", number(sale.available.max(0)))
        }
        (Problem::KeyReused, _) => {
            "You have already ordered from this page, with another quantity. Buy again for a second order.".into()
        }
        (Problem::OutcomeUnknown, _) => {
            "The shop cannot tell whether your order went through. Try again: you will not get two.".into()
        }
        (Problem::Busy(_), _) => {
            "The shop is very busy, so this try changed nothing. Try again: you will not get two orders.".into()
        }
        (other, _) => problem(other),
    }
}
