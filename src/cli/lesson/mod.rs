//! `seckill lesson`: the list of lessons, or one lesson's breaking schedule and the search of its fix.

mod timeline;

use std::io::{Write, stdout};

use anyhow::Result;
use console::style;
use serde_json::json;

use super::Exit;
use crate::{
    connection::Connection,
    domain::words::number,
    lab::{LESSONS, Lab, Lesson, PlayMode, PlayResult, Schedule, SearchResult, Side},
    stack::{Postgres, Redis},
};
use timeline::{Timeline, wrap};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 all is well; 1 a schedule broke the fix; 2 it could not run, or proved nothing."
)]
pub struct Args {
    /// A lesson's name or number [default: list them]
    #[arg(value_name = "NAME", value_parser = Lesson::named)]
    lesson: Option<&'static Lesson>,
    /// Play these moves instead of searching, and replay them on the fix, as in "a b tick crash-a"
    #[arg(long, value_name = "MOVES", requires = "lesson")]
    schedule: Option<Schedule>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let Some(lesson) = args.lesson else {
        write!(stdout(), "{}", list(args.json))?;
        return Ok(Exit::AllIsWell);
    };
    let (redis, postgres) = tokio::try_join!(Redis::start(), Postgres::start())?;
    let lab = Lab::new(
        Connection::open(&redis.url().parse()?).await?,
        postgres.url(),
    );

    let (exit, json, text) = match args.schedule {
        Some(schedule) => play(&lab, lesson, schedule).await?,
        None => search(&lab, lesson).await?,
    };
    match args.json {
        true => writeln!(stdout(), "{json:#}")?,
        false => write!(stdout(), "{}{text}", heading(lesson))?,
    }
    Ok(exit)
}

type Report = (Exit, serde_json::Value, String);

async fn search(lab: &Lab, lesson: &'static Lesson) -> Result<Report> {
    let broken = lab.search(lesson, Side::Broken).await?;
    let fixed = lab.search(lesson, Side::Fixed).await?;

    let mut text = String::new();
    for (side, findings) in [(Side::Broken, broken), (Side::Fixed, fixed)] {
        text += &title(lesson, side);
        if let Some(shortest) = findings.shortest.clone() {
            let outcome = lab.play(lesson, side, shortest, PlayMode::Exact).await?;
            text += &format!("\n{}{}", Timeline(&outcome), verdict(&outcome));
        }
        text += &wrap(&match side {
            Side::Broken => lesson.text().explanation(),
            Side::Fixed => lesson.text().remedy(),
        });
        text += &summary(lesson, findings);
    }

    let exit = match (broken.violations, fixed.violations, fixed.exhaustive) {
        (_, 1.., _) => Exit::PromiseBroken,
        (1.., 0, true) => Exit::AllIsWell,
        _ => Exit::NoAnswer,
    };
    let json =
        json!({"name": lesson.name, "faults": lesson.faults, "broken": broken, "fixed": fixed});
    Ok((exit, json, text))
}

async fn play(lab: &Lab, lesson: &'static Lesson, schedule: Schedule) -> Result<Report> {
    let broken = lab
        .play(lesson, Side::Broken, schedule.clone(), PlayMode::Exact)
        .await?;
    let fixed = lab
        .play(lesson, Side::Fixed, schedule, PlayMode::Adapted)
        .await?;

    let parts = [(Side::Broken, &broken), (Side::Fixed, &fixed)].map(|(side, outcome)| {
        format!(
            "{}\n{}{}",
            title(lesson, side),
            Timeline(outcome),
            verdict(outcome)
        )
    });
    let exit = match fixed.violation {
        Some(_) => Exit::PromiseBroken,
        None => Exit::AllIsWell,
    };
    let json = json!({"name": lesson.name, "broken": broken, "fixed": fixed});
    Ok((exit, json, parts.concat()))
}

fn list(as_json: bool) -> String {
    if as_json {
        let lessons = Vec::from_iter(LESSONS.iter().map(|lesson| {
            json!({"name": lesson.name, "title": lesson.text().title(), "goal": lesson.text().goal()})
        }));
        return format!("{:#}\n", json!({ "lessons": lessons }));
    }
    let rows = LESSONS.iter().map(|lesson| {
        let (number, name) = (lesson.number(), style(lesson.name).bold());
        format!("{number:>2}  {name:<14} {}\n", lesson.text().goal())
    });
    let next = "See one broken with `seckill lesson NAME`.\nTo break it yourself, start `seckill demo` and open /lab.";
    format!("{}\n{next}\n", String::from_iter(rows))
}

fn heading(lesson: &Lesson) -> String {
    let text = lesson.text();
    let title = style(format!("Lesson {}: {}", lesson.number(), text.title())).bold();
    format!("{title}\nGoal: {}\n{}", text.goal(), wrap(&text.set_up()))
}

fn title(lesson: &Lesson, side: Side) -> String {
    let listing = lesson.listing(side);
    let title = style(format!("The {side} shop: {}", listing.title)).bold();
    let lines = listing
        .lines
        .iter()
        .map(|line| format!("    {}\n", line.code));
    format!("\n{title}\n\n{}", String::from_iter(lines))
}

fn verdict(outcome: &PlayResult) -> String {
    let (sold, stock) = (outcome.scene.units_sold(), outcome.scene.stock);
    let verdict = match &outcome.violation {
        Some(violation) => style(violation.clone()).red(),
        None => style(format!(
            "Nothing is broken: {sold} sold, of a stock of {stock}."
        ))
        .green(),
    };
    format!("\n{}\nSchedule: {}\n", verdict.bold(), outcome.schedule())
}

fn summary(lesson: &Lesson, findings: &SearchResult) -> String {
    let result = match findings.violations {
        0 => style("No violation".into()).green(),
        1 => style("1 violation".into()).red(),
        many => style(format!("{many} violations")).red(),
    };
    let reach = match findings.exhaustive {
        true => "That is every move from every state",
        false => "The search gave up before it had tried every move",
    };
    let (buyers, faults) = (lesson.servers.len(), lesson.faults);
    format!(
        "\n{} in {} schedules tried, which reach {} states.{}",
        result.bold(),
        number(findings.schedules_tried),
        number(findings.states),
        wrap(&format!("{reach}, for {buyers} buyers and {faults}.")),
    )
}
