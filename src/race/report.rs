//! A race as one HTML file that needs nothing else.

use askama::Template;

use super::{
    Bucket, Outcome, Results, Run,
    chart::charts,
    words::{count, duration, number, optional},
};

#[derive(Template)]
#[template(path = "report/report.html")]
pub struct Report<'a> {
    pub results: &'a Results,
    pub outcome: &'a Outcome,
    /// The command line that runs it again.
    pub command: &'a str,
    /// The programs and the machine.
    pub versions: &'a [String],
    pub date: &'a str,
}

/// Each bucket of the latency histogram, with its height as a percentage of the tallest.
fn bars(run: &Run) -> impl Iterator<Item = (&Bucket, u64)> {
    let buckets = &run.speed.latency_histogram;
    let tallest = buckets
        .iter()
        .map(|bucket| bucket.clicks)
        .max()
        .unwrap_or(1);
    buckets
        .iter()
        .map(move |bucket| (bucket, (bucket.clicks * 100).div_ceil(tallest)))
}
