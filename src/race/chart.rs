//! Lays out a round's timeline as line charts, in the coordinates of the report's SVG.

use super::{
    Moment, Run,
    words::{duration, number},
};

/// The plotting area. The template leaves room around it for the labels.
const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 130.0;

pub(super) struct Chart {
    pub title: String,
    pub lines: Vec<Line>,
    /// Positions and labels.
    pub x_ticks: Vec<(f64, String)>,
    pub y_ticks: Vec<(f64, String)>,
    /// Where zero is, if a line goes below it.
    pub below_zero: Option<f64>,
    /// The start and the width of each fault.
    pub faults: Vec<(f64, f64)>,
}

pub(super) struct Line {
    pub name: &'static str,
    pub path: String,
}

type Series = (&'static str, Vec<(f64, Option<f64>)>);

pub(super) fn charts(run: &Run) -> [Chart; 3] {
    let series = |value: fn(&Moment) -> Option<f64>| -> Vec<_> {
        run.worst
            .timeline
            .iter()
            .map(|moment| (moment.at_ms, value(moment)))
            .collect()
    };
    let mut stock = series(|moment| Some(moment.stock_left as f64));
    stock.insert(0, (0.0, Some(run.worst.judgement.stock as f64)));
    // A slice may last only milliseconds, so the chart shows its counts, and not a rate.
    let slice = duration(run.worst.timeline.first().map_or(0.0, |first| first.at_ms));
    let answers = ("answers", series(|moment| Some(moment.answers as f64)));
    let orders = ("orders", series(|moment| Some(moment.orders as f64)));
    [
        Chart::new("Stock left, by the receipts", run, vec![("", stock)]),
        Chart::new(&format!("In each {slice}:"), run, vec![orders, answers]),
        Chart::new(
            "Slowest answer, in ms",
            run,
            vec![("", series(|moment| moment.slowest_ms))],
        ),
    ]
}

impl Chart {
    fn new(title: &str, run: &Run, series: Vec<Series>) -> Self {
        let values = series
            .iter()
            .flat_map(|(_, points)| points)
            .filter_map(|(_, value)| *value);
        let (least, most) = values.fold((0.0, 1.0), |(least, most), value| {
            (value.min(least), value.max(most))
        });
        let step = round_step((most - least) / 4.0);
        let (first, last) = ((least / step).floor() as i64, (most / step).ceil() as i64);
        let y = |value: f64| tidy(HEIGHT * (last as f64 - value / step) / (last - first) as f64);

        let end = run.worst.timeline.last().map_or(1.0, |moment| moment.at_ms);
        let x = |ms: f64| tidy(WIDTH * (ms / end).min(1.0));
        let x_step = round_step(end / 4.0);
        let x_ticks = (0..=(end / x_step) as u32).map(|tick| f64::from(tick) * x_step);
        // A line breaks where it has no value. `h0` makes a dot of a value that stands alone.
        let line = |(name, points): Series| {
            let mut path = String::new();
            for stretch in points.split(|(_, value)| value.is_none()) {
                for (&(ms, value), step) in stretch.iter().zip(0..) {
                    let pen = if step == 0 { 'M' } else { 'L' };
                    path += &format!("{pen}{} {}h0", x(ms), y(value.unwrap_or(0.0)));
                }
            }
            Line { name, path }
        };
        let events = run
            .faults
            .iter()
            .filter(|event| event.round == run.worst.number);
        Self {
            title: title.into(),
            x_ticks: x_ticks
                .map(|ms| (x(ms), if ms == 0.0 { "0".into() } else { duration(ms) }))
                .collect(),
            y_ticks: (first..=last)
                .map(|tick| tick as f64 * step)
                .map(|value| (y(value), number(value)))
                .collect(),
            below_zero: (least < 0.0).then(|| y(0.0)),
            faults: events
                .map(|event| (x(event.at_ms), x(event.lasted_ms).max(2.0)))
                .collect(),
            lines: series.into_iter().map(line).collect(),
        }
    }
}

/// The first of 1, 2, 5, 10, 20... that is at least `least`.
fn round_step(least: f64) -> f64 {
    let steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| (digit * 10_u64.pow(power)) as f64));
    steps
        .into_iter()
        .find(|step| *step >= least)
        .unwrap_or(least)
}

fn tidy(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}
