//! A play as text for a terminal, with a column for each buyer.

use std::fmt::{self, Display, Formatter};

use console::style;

use crate::lab::{PlayResult, TimelineEntry};

/// Three columns fit in 80 characters.
const COLUMN: usize = 25;
const PAGE: usize = 79;

pub struct Timeline<'a>(pub &'a PlayResult);

impl Display for Timeline<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let buyers = self.0.scene.each_buyer();
        let heads =
            String::from_iter(buyers.map(|(who, _)| format!("Buyer {who:<0$}", COLUMN - 6)));
        writeln!(f, "    {}", style(heads.trim_end()).bold())?;
        writeln!(f, "    {}", "─".repeat(heads.len()))?;
        for (index, event) in self.0.timeline.iter().enumerate() {
            write!(f, "{:>2}  ", index + 1)?;
            row(f, event)?;
        }
        Ok(())
    }
}

fn row(f: &mut Formatter<'_>, event: &TimelineEntry) -> fmt::Result {
    let meaning = event.exchange.as_ref().map(|exchange| &exchange.meaning);
    let Some(who) = event.made.who() else {
        let words = format!("── {}: {} ──", event.action, meaning.map_or("", |it| it));
        return writeln!(f, "{}", style(words).yellow());
    };
    let indent = " ".repeat(COLUMN * who as usize);
    let Some(meaning) = meaning else {
        return writeln!(f, "{indent}{}", style(event.action).yellow());
    };
    writeln!(f, "{indent}{}", event.action)?;
    writeln!(f, "    {indent}{}", style(format!("→ {meaning}")).cyan())?;
    match event.answer {
        Some(answer) => writeln!(f, "    {indent}{}", style(format!("→ {answer}")).bold()),
        None => Ok(()),
    }
}

/// A paragraph, with an empty line before it.
pub fn wrap(prose: &str) -> String {
    let mut lines = vec![String::new()];
    for word in prose.split_whitespace() {
        match lines
            .last_mut()
            .filter(|line| !line.is_empty() && line.len() + word.len() < PAGE)
        {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    lines.join("\n") + "\n"
}
