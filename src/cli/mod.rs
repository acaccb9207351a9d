//! Arguments and terminal output. This is where the other modules are wired together.

mod audit;
mod demo;
mod lesson;
mod race;
mod rush;
mod serve;
mod services;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, error::ErrorKind};

/// A flash-sale shop that never oversells, and the load test that proves it.
#[derive(Parser)]
#[command(name = "seckill", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Open a shop in your browser, on its own Redis and Postgres
    Demo(demo::Args),
    /// Send a crowd at each strategy, and show which ones oversell
    Race(Box<race::Args>),
    /// List the lessons, or show the schedule that breaks one and check its fix
    Lesson(lesson::Args),
    /// Run one shop server on your own Redis and Postgres
    Serve(Box<serve::Args>),
    /// Print a sale's books and verdict
    Audit(audit::Args),
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
}

/// A command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    AllIsWell = 0,
    PromiseBroken = 1,
    /// It could not run, or proved nothing.
    NoAnswer = 2,
}

pub fn main() -> ExitCode {
    let exit = parse().and_then(run).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Exit::NoAnswer
    });
    ExitCode::from(exit as u8)
}

fn parse() -> anyhow::Result<Command> {
    let error = match Cli::try_parse() {
        Ok(cli) => return Ok(cli.command),
        Err(error) => error,
    };
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    // Clap's message, without its usage block, on one line.
    let text = error.to_string();
    let lines = text
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words = Vec::from_iter(lines.flat_map(str::split_whitespace).skip(1));
    anyhow::bail!("{}. Try --help", words.join(" ").replace(" tip:", ";"))
}

#[tokio::main(flavor = "current_thread")]
async fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Demo(args) => demo::run(args).await,
        Command::Race(args) => race::run(*args).await,
        Command::Serve(args) => serve::run(*args).await,
        Command::Audit(args) => audit::run(args).await,
        Command::Lesson(args) => lesson::run(args).await,
        Command::Completions { shell } => {
            clap_complete::generate(
                shell,
                &mut Cli::command(),
                "seckill",
                &mut std::io::stdout(),
            );
            Ok(Exit::AllIsWell)
        }
    }
}
