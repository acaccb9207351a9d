//! Figures as people read them, in the terminal, the report and the pages.

use std::fmt::Display;

/// A whole number with its thousands set apart.
pub fn number(value: impl Display) -> String {
    let mut text = value.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    for at in (first_digit + 1..text.len().saturating_sub(2))
        .rev()
        .step_by(3)
    {
        text.insert(at, ',');
    }
    text
}

/// `1 unit`, `1,000 units`.
pub fn count(value: impl Display, noun: &str) -> String {
    let value = number(value);
    let plural = if value == "1" { "" } else { "s" };
    format!("{value} {noun}{plural}")
}

/// A figure that a shop may not offer.
pub fn optional(value: Option<impl Display>) -> String {
    value.map_or("-".into(), number)
}

/// `4.2 ms`, `42 ms`, `4.2 s`.
pub fn duration(ms: f64) -> String {
    match ms {
        ..9.95 => format!("{ms:.1} ms"),
        ..999.5 => format!("{ms:.0} ms"),
        _ => format!("{:.1} s", ms / 1000.0),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_set_apart() {
        let numbers = [0, 999, -156, 1_000, -1_000, 123_456, 1_234_567].map(super::number);
        assert_eq!(
            numbers,
            [
                "0",
                "999",
                "-156",
                "1,000",
                "-1,000",
                "123,456",
                "1,234,567"
            ]
        );
    }
}
