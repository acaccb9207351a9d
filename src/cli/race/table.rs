//! A race's results as text for a terminal.

use std::fmt::{self, Display, Formatter};

use console::{Alignment, Style, measure_text_width, pad_str, style};

use crate::{
    domain::Verdict,
    race::{
        Outcome, Results, Run,
        words::{count, duration, number, optional},
    },
};

pub struct Table<'a> {
    pub results: &'a Results,
    pub outcome: &'a Outcome,
}

impl Display for Table<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n{}.\n", self.results.setting())?;
        self.verdicts(f)?;
        self.findings(f)?;
        self.faults(f)?;
        self.latencies(f)?;
        self.footnotes(f)?;
        let (word, reason) = self.outcome.words();
        writeln!(
            f,
            "\n{} {reason}.",
            colour(self.outcome.mood()).apply_to(format!("{word}:"))
        )
    }
}

impl Table<'_> {
    fn verdicts(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let has_rates = self.results.has_rates();
        let speed = if has_rates { "orders/s" } else { "round time" };
        let heads = [
            "strategy",
            "stock",
            "sold",
            "lowest",
            "oversold in",
            speed,
            "p50",
            "p99",
            "verdict",
        ];
        let rows = self.results.runs.iter().map(|run| {
            let round = &run.worst.judgement;
            vec![
                self.results.name_of(run).to_owned(),
                number(round.stock),
                number(round.units_sold),
                optional(round.lowest_stock),
                format!("{} of {}", run.rounds_oversold, run.rounds),
                match has_rates {
                    true => number(run.speed.orders_per_second.round()),
                    false => duration(run.speed.round_ms),
                },
                duration(run.speed.p50_ms),
                duration(run.speed.p99_ms),
                colour(run.mood()).apply_to(run.headline()).to_string(),
            ]
        });
        columns(f, &heads, rows.collect(), &[0, 8])
    }

    fn findings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut gap = "\n";
        for run in &self.results.runs {
            for remark in remarks(run) {
                writeln!(f, "{gap}{}: {remark}.", self.results.name_of(run))?;
                gap = "";
            }
        }
        Ok(())
    }

    fn faults(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rows: Vec<_> = self
            .results
            .runs
            .iter()
            .flat_map(slowest_recoveries)
            .collect();
        if rows.is_empty() {
            return Ok(());
        }
        writeln!(f)?;
        columns(
            f,
            &[
                "strategy",
                "fault",
                "what was done",
                "times",
                "lasted",
                "slowest recovery",
            ],
            rows,
            &[0, 1, 2, 5],
        )
    }

    fn latencies(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let histograms = self
            .results
            .runs
            .iter()
            .map(|run| &run.speed.latency_histogram);
        let Some(longest) = histograms
            .max_by_key(|buckets| buckets.len())
            .filter(|it| !it.is_empty())
        else {
            return Ok(());
        };
        let limits = longest
            .iter()
            .map(|bucket| format!("{:>4}", bucket.label()))
            .collect::<Vec<_>>()
            .join(" ");
        let rows = self.results.runs.iter().map(|run| {
            let buckets = run
                .speed
                .latency_histogram
                .iter()
                .map(|bucket| bucket.clicks);
            let tallest = buckets.clone().max().unwrap_or(1);
            let bars = buckets.map(|clicks| {
                BARS[(clicks * 8).div_ceil(tallest) as usize]
                    .to_string()
                    .repeat(4)
            });
            vec![
                self.results.name_of(run).to_owned(),
                bars.collect::<Vec<_>>().join(" "),
            ]
        });
        writeln!(f)?;
        columns(f, &["latency under, ms", &limits], rows.collect(), &[0, 1])
    }

    fn footnotes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let runs = &self.results.runs;
        let gated = || {
            runs.iter()
                .filter(|run| self.results.has_audit() && run.strategy.has_gate())
        };
        let guarded: Vec<_> = gated()
            .filter(|run| run.guard)
            .map(|run| run.strategy.name())
            .collect();
        let mut notes = vec![
            "Each round is a fresh sale. Sold and lowest (stock) are of the worst round."
                .to_owned(),
        ];
        notes.extend(self.results.batching().map(String::from));
        if !guarded.is_empty() {
            notes.push(format!(
                "The guard in Postgres was on for {}.",
                guarded.join(", ")
            ));
        } else if gated().next().is_some() {
            notes.push(
                "The guard in Postgres was off, so only the strategy protected the stock.".into(),
            );
        }
        notes.extend(self.results.notes.iter().cloned());
        notes.push(self.results.books_checked().into());
        writeln!(f, "\n{}", style(notes.join("\n")).dim())
    }
}

/// What the table does not already say.
fn remarks(run: &Run) -> Vec<String> {
    let round = &run.worst.judgement;
    let mut remarks = match (round.oversold, run.strategy.is_safe()) {
        (0, _) => round.findings.clone(),
        (_, true) => round.findings[1..].to_vec(),
        (_, false) => Vec::new(),
    };
    if round.verdict == Verdict::Inconclusive && !run.worst.answers.is_empty() {
        let answers = run.worst.answers.iter();
        let answers = Vec::from_iter(answers.map(|(code, n)| format!("{} {code}", number(n))));
        remarks.push(format!("the answers were {}", answers.join(", ")));
    }
    if let Some(refusals @ 1..) = round.guard_refusals {
        remarks.push(format!("the guard refused {}", count(refusals, "purchase")));
    }
    if let Some(rebuilds @ 1..) = round.rebuilds {
        remarks.push(format!("the gate was rebuilt {}", count(rebuilds, "time")));
    }
    remarks
}

/// A row for each event of a round, from the round in which it took longest to recover.
fn slowest_recoveries(run: &Run) -> Vec<Vec<String>> {
    let rounds: Vec<_> = run.faults.chunk_by(|a, b| a.round == b.round).collect();
    let rows = (0..).map_while(|place| {
        let events = rounds.iter().filter_map(|round| round.get(place));
        let slowest = events
            .clone()
            .max_by_key(|event| event.recovery_ms.map_or(u64::MAX, |ms| ms as u64))?;
        Some(vec![
            run.strategy.to_string(),
            slowest.fault.to_string(),
            slowest.what.clone(),
            events.count().to_string(),
            duration(slowest.lasted_ms),
            slowest.recovery(),
        ])
    });
    rows.collect()
}

/// Figures stand to the right, and the columns in `text` to the left.
fn columns(
    f: &mut Formatter<'_>,
    heads: &[&str],
    mut rows: Vec<Vec<String>>,
    text: &[usize],
) -> fmt::Result {
    rows.insert(
        0,
        heads
            .iter()
            .map(|head| style(head).bold().to_string())
            .collect(),
    );
    let width = |column: usize| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
            .unwrap_or(0)
    };
    for row in &rows {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let side = if text.contains(&column) {
                Alignment::Left
            } else {
                Alignment::Right
            };
            pad_str(cell, width(column), side, None)
        });
        writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

fn colour(mood: &str) -> Style {
    match mood {
        "good" => Style::new().bold().green(),
        "bad" => Style::new().bold().red(),
        _ => Style::new().bold().yellow(),
    }
}
