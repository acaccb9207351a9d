//! `seckill race`: starts the servers, shows the progress, and hands over the result.

mod args;
mod table;

use std::{
    fs::File,
    io::{Write, stdout},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use askama::Template;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde::Serialize;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

pub use self::args::Args;
use self::table::Table;
use super::Exit;
use crate::{
    race::{LocalStack, Outcome, Plan, Progress, Race, Report, Results, Target, words::number},
    stack::Programs,
};

pub async fn run(args: Args) -> Result<Exit> {
    let mut race = Race::new(args.plan()?);
    // Opened first, so that a bad path is found before the race and not after it.
    let report = args.report.as_ref().map(|path| {
        File::create(path).with_context(|| format!("cannot write the report to {}", path.display()))
    });
    let report = report.transpose()?;

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
    let mut versions = vec![format!(
        "seckill {} on {os} {arch} with {cores} cores",
        env!("CARGO_PKG_VERSION")
    )];
    let ended = run_race(&args, &mut race, &mut versions).await;

    let results = race.results();
    let outcome = match &ended {
        Ok(()) => results.outcome(&args.expectations),
        Err(error) => Outcome::ProvedNothing(format!("{error:#}")),
    };
    if let Some(mut file) = report {
        let date = &jiff::Timestamp::now()
            .strftime("%Y-%m-%d %H:%M UTC")
            .to_string();
        let report = Report {
            results: &results,
            outcome: &outcome,
            command: &command_line(),
            versions: &versions,
            date,
        };
        file.write_all(report.render()?.as_bytes())
            .context("cannot write the report")?;
    }
    ended?;

    let (results, outcome) = (&results, &outcome);
    let text = match args.json {
        true => serde_json::to_string_pretty(&Json { outcome, results })? + "\n",
        false => Table { results, outcome }.to_string(),
    };
    stdout().write_all(text.as_bytes())?;
    if args.json && !matches!(outcome, Outcome::Passed(_)) {
        let (word, reason) = outcome.words();
        eprintln!("{word}: {reason}.");
    }
    Ok(match outcome {
        Outcome::Passed(_) => Exit::AllIsWell,
        Outcome::Failed(_) => Exit::PromiseBroken,
        Outcome::ProvedNothing(_) => Exit::NoAnswer,
    })
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    #[serde(flatten)]
    results: &'a Results,
}

async fn run_race(args: &Args, race: &mut Race, versions: &mut Vec<String>) -> Result<()> {
    let (progress, plan) = (race.progress(), args.plan()?);
    allow_open_files(&plan)?;
    if !args.urls.is_empty() {
        let target = Target::new(&args.urls, std::env::var("SECKILL_TOKEN").ok().as_deref())?;
        return show("Calling the shop", progress, race.run(&target)).await;
    }
    let topology = args.topology()?;
    // A first download has a progress bar of its own.
    Programs::get().await?;
    let (binary, servers) = (std::env::current_exe()?, args.servers as usize);
    let racing = async {
        let stack = LocalStack::start(&binary, servers, topology, &plan).await?;
        versions.extend(stack.versions().await?);
        race.run_on(&stack).await
    };
    show("Starting Redis, Postgres and the servers", progress, racing).await
}

/// Otherwise a connection that we cannot open would look like a shop that does not answer.
fn allow_open_files(plan: &Plan) -> Result<()> {
    // A connection, its retry at another server, and both ends of a proxy.
    let each = if plan.faults.is_empty() { 2 } else { 4 };
    let wanted = each * u64::from(plan.connections.min(plan.clicks())) + 256;
    let (allowed, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, allowed.max(wanted), most)
        .ok()
        .with_context(|| {
            format!(
                "this crowd needs {wanted} open files: raise `ulimit -Hn`, or lower --connections"
            )
        })
}

/// Draws the progress on standard error, if that is a terminal, while `race` runs. A signal to stop
/// drops the race, which ends its servers and removes their data.
async fn show(
    first_step: &'static str,
    progress: watch::Receiver<Progress>,
    race: impl Future<Output = Result<()>>,
) -> Result<()> {
    let bar = ProgressBar::new_spinner()
        .with_message(first_step)
        .with_finish(ProgressFinish::AndClear);
    let racing = ProgressStyle::with_template("{spinner} {prefix:24} {bar:30} {msg}")?;
    let mut frames = tokio::time::interval(Duration::from_millis(100));
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut race = std::pin::pin!(race);
    loop {
        tokio::select! {
            ended = &mut race => return ended,
            _ = interrupt.recv() => bail!("the race was interrupted"),
            _ = terminate.recv() => bail!("the race was stopped"),
            _ = frames.tick() => bar.tick(),
        }
        let now = *progress.borrow();
        if now.round > 0 {
            bar.set_style(racing.clone());
            bar.set_length(now.clicks.into());
            bar.set_position(now.answered.into());
            bar.set_prefix(format!("Round {}: {}", now.round, now.strategy));
            bar.set_message(format!("{} sold", number(now.units_sold)));
        }
    }
}

/// As a shell would take it. A password that strayed into an address is left out.
fn command_line() -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=./:,%".contains(c);
    let words = std::env::args_os()
        .skip(1)
        .map(|word| match word.to_string_lossy() {
            word if word.contains('@') && word.contains(':') => "URL".into(),
            word if !word.is_empty() && word.chars().all(plain) => word.into_owned(),
            word => format!("'{}'", word.replace('\'', r"'\''")),
        });
    format!("seckill {}", words.collect::<Vec<_>>().join(" "))
}
