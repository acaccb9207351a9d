//! A series of seconds, drawn as an SVG area.

use std::fmt::Write;

pub struct Chart {
    /// The value at the top edge.
    pub top: i64,
    pub latest: i64,
    pub total: i64,
    pub peak: i64,
    pub seconds: usize,
    /// In a box that is `seconds` wide and 100 high.
    pub path: String,
}

impl Chart {
    /// Its top is `min_top`, or a round figure above the peak if that is higher.
    pub fn new(values: &[i64], min_top: i64) -> Self {
        let peak = values.iter().copied().max().unwrap_or(0);
        let top = if peak > min_top {
            round_up(peak)
        } else {
            min_top.max(1)
        };
        let mut path = String::from("M0 100");
        for run in values.chunk_by(|a, b| a == b) {
            // Rounded up, so that one order among thousands still shows.
            let height = (run[0].max(0) as u64 * 100).div_ceil(top as u64);
            _ = write!(path, "V{}h{}", 100 - height, run.len());
        }
        Self {
            top,
            latest: values.last().copied().unwrap_or(0),
            total: values.iter().sum(),
            peak,
            seconds: values.len(),
            path: path + "V100",
        }
    }
}

/// To 1, 2 or 5 times a power of ten, so that the scale seldom jumps.
fn round_up(value: i64) -> i64 {
    let power = 10i64.pow(value.ilog10());
    let steps = [power, 2 * power, 5 * power];
    steps
        .into_iter()
        .find(|step| *step >= value)
        .unwrap_or(10 * power)
}

#[cfg(test)]
mod tests {
    #[test]
    fn heights_are_shares_of_a_round_top_and_never_below_the_axis() {
        let chart = super::Chart::new(&[0, 0, 1, 150, -8], 5);
        assert_eq!((chart.top, chart.latest), (200, -8));
        assert_eq!(chart.path, "M0 100V100h2V99h1V25h1V100h1V100");
    }
}
