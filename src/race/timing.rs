//! How fast it went: latencies, orders a second, and a round's course over time.

use hdrhistogram::Histogram;
use serde::Serialize;

use super::{Plan, answer::Click};

/// A strategy's times, over all of its rounds.
#[derive(Clone, Debug)]
pub(super) struct Stopwatch {
    /// In microseconds.
    latencies: Histogram<u64>,
    rounds: u32,
    orders: usize,
    /// Microseconds from each round's start to its last order.
    selling: u64,
    answers: usize,
    /// And to its last answer.
    answering: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Speed {
    /// While there was stock to sell.
    pub orders_per_second: f64,
    /// Yeses and noes, over the whole round.
    pub answers_per_second: f64,
    /// From a round's first click to its last order, and to its last answer, on average.
    pub selling_ms: f64,
    pub round_ms: f64,
    /// From when a click was due to its yes or no, retries included.
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
    pub latency_histogram: Vec<Bucket>,
}

/// The clicks that took less than this long, and at least half as long.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bucket {
    pub under_ms: u64,
    pub clicks: u64,
}

impl Bucket {
    /// The limit in three characters: `512`, then `1s`.
    pub fn label(&self) -> String {
        match self.under_ms {
            ms @ ..1000 => ms.to_string(),
            ms => format!("{}s", ms / 1000),
        }
    }
}

/// The slice of a round that ends at `at_ms`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Moment {
    pub at_ms: f64,
    /// The stock less the units that clients had been promised.
    pub stock_left: i64,
    pub orders: usize,
    pub answers: usize,
    pub orders_per_second: f64,
    pub answers_per_second: f64,
    /// The longest wait that ended in this slice.
    pub slowest_ms: Option<f64>,
}

impl Stopwatch {
    pub fn new() -> Self {
        let latencies = Histogram::new(3).expect("three digits are a valid precision");
        Self {
            latencies,
            rounds: 0,
            orders: 0,
            selling: 0,
            answers: 0,
            answering: 0,
        }
    }

    /// `orders` are the first confirmations among `receipts`, the earliest first.
    pub fn add(&mut self, receipts: &[Click], orders: &[&Click]) {
        for click in answered(receipts) {
            self.latencies += click.answered - click.due;
            self.answers += 1;
        }
        self.rounds += 1;
        self.answering += end(receipts);
        self.orders += orders.len();
        self.selling += orders.last().map_or(0, |click| click.answered);
    }

    pub fn speed(&self) -> Speed {
        let mut histogram: Vec<Bucket> = Vec::new();
        for value in self.latencies.iter_recorded() {
            let bucket = (u64::BITS - (value.value_iterated_to() / 1000).leading_zeros()) as usize;
            histogram.extend((histogram.len()..=bucket).map(|power| Bucket {
                under_ms: 1 << power,
                clicks: 0,
            }));
            histogram[bucket].clicks += value.count_at_value();
        }
        Speed {
            orders_per_second: per_second(self.orders, self.selling),
            answers_per_second: per_second(self.answers, self.answering),
            selling_ms: millis(self.selling / u64::from(self.rounds.max(1))),
            round_ms: millis(self.answering / u64::from(self.rounds.max(1))),
            p50_ms: millis(self.latencies.value_at_quantile(0.5)),
            p99_ms: millis(self.latencies.value_at_quantile(0.99)),
            max_ms: millis(self.latencies.max()),
            latency_histogram: histogram,
        }
    }
}

pub(super) fn timeline(plan: &Plan, receipts: &[Click], orders: &[&Click]) -> Vec<Moment> {
    #[derive(Clone, Default)]
    struct Slice {
        orders: usize,
        units: i64,
        answers: usize,
        slowest: Option<u64>,
    }

    // Answers come in batches. Too thin a slice would show the batches and hide the trend.
    let count = (receipts.len() / 40).clamp(10, 80);
    let width = end(receipts) / count as u64 + 1;
    let mut slices = vec![Slice::default(); count];
    for click in answered(receipts) {
        let slice = &mut slices[(click.answered / width) as usize];
        slice.answers += 1;
        slice.slowest = slice.slowest.max(Some(click.answered - click.due));
    }
    for click in orders {
        let slice = &mut slices[(click.answered / width) as usize];
        slice.orders += 1;
        slice.units += plan.quantities.of(click.buyer);
    }
    let mut stock_left = plan.stock;
    let moments = slices.into_iter().zip(1..).map(|(slice, number)| {
        stock_left -= slice.units;
        Moment {
            at_ms: millis(number * width),
            stock_left,
            orders: slice.orders,
            answers: slice.answers,
            orders_per_second: per_second(slice.orders, width),
            answers_per_second: per_second(slice.answers, width),
            slowest_ms: slice.slowest.map(millis),
        }
    });
    moments.collect()
}

fn answered(receipts: &[Click]) -> impl Iterator<Item = &Click> {
    receipts.iter().filter(|click| click.answer.is_final())
}

fn end(receipts: &[Click]) -> u64 {
    receipts
        .iter()
        .map(|click| click.answered)
        .max()
        .unwrap_or(0)
}

fn per_second(events: usize, micros: u64) -> f64 {
    (events as f64 * 1e7 / micros.max(1) as f64).round() / 10.0
}

pub(super) fn millis(micros: u64) -> f64 {
    micros as f64 / 1000.0
}
