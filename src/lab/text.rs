//! A lesson's words, read from its Markdown file by their headings.

use super::Side;

#[derive(Clone, Copy)]
pub struct LessonText(pub(super) &'static str);

/// A variant in a few lines that fit on a phone.
pub struct Listing {
    pub title: &'static str,
    pub lines: Vec<ListingLine>,
}

/// Written as `code @ command`.
#[derive(Clone, Copy)]
pub struct ListingLine {
    pub code: &'static str,
    /// The command or script that this line sends. Empty if it sends none.
    pub command: &'static str,
}

impl LessonText {
    pub fn title(self) -> &'static str {
        let first = self.0.lines().next().unwrap_or_default();
        first.trim_start_matches("# ")
    }

    pub fn goal(self) -> String {
        self.prose("Goal")
    }

    pub fn set_up(self) -> String {
        self.prose("Set-up")
    }

    pub fn hint(self) -> String {
        self.prose("Hint")
    }

    pub fn explanation(self) -> String {
        self.prose("Explanation")
    }

    /// What the fix does, and why that is enough.
    pub fn remedy(self) -> String {
        self.prose("Remedy")
    }

    pub(super) fn listing(self, side: Side) -> Listing {
        let mut section = self.section(match side {
            Side::Broken => "Broken: ",
            Side::Fixed => "Fixed: ",
        });
        let title = section.next().unwrap_or_default();
        let code = section.filter_map(|line| line.strip_prefix("    "));
        let lines = code.map(|line| {
            let (code, command) = line.split_once(" @ ").unwrap_or((line, ""));
            let code = code.trim_end();
            ListingLine { code, command }
        });
        let lines = lines.collect();
        Listing { title, lines }
    }

    fn prose(self, heading: &str) -> String {
        let words = self.section(heading).flat_map(str::split_whitespace);
        Vec::from_iter(words).join(" ")
    }

    /// The rest of the heading, then the lines under it.
    fn section(self, heading: &str) -> std::str::Lines<'static> {
        let mut sections = self.0.split("\n## ");
        let found = sections.find_map(|section| section.strip_prefix(heading));
        found.unwrap_or_default().lines()
    }
}

impl ListingLine {
    pub fn is_comment(&self) -> bool {
        self.code.trim_start().starts_with('#')
    }
}

impl Listing {
    pub fn position_of(&self, command: &str) -> Option<usize> {
        self.lines.iter().position(|line| line.command == command)
    }
}
