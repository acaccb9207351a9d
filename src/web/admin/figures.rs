//! Counts and prices as people type them.

use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

use crate::domain::{Cents, Invalid};

/// `1000`, `1,000` or `1 000`.
pub fn whole<T: FromStr<Err = Invalid>>(text: &str) -> Result<T, Invalid> {
    let text = String::from_iter(text.nfkc());
    let grouped = [',', ' ', '\'', '_'].map(|mark| ungrouped(&text, mark));
    grouped.into_iter().flatten().next().unwrap_or(text).parse()
}

/// `49`, `$49.90`, `49,90`, `1,299.00` or `1.299,00`.
pub fn price(text: &str) -> Result<Cents, Invalid> {
    let text = String::from_iter(text.nfkc());
    let text = text.trim_matches(['$', ' ']);
    let (dollars, cents, marks) = match text.rsplit_once(['.', ',']) {
        Some((dollars, cents)) if cents.len() <= 2 => match text.as_bytes()[dollars.len()] {
            b'.' => (dollars, cents, [',', ' ']),
            _ => (dollars, cents, ['.', ' ']),
        },
        _ => (text, "", [',', ' ']),
    };
    let grouped = marks.iter().find_map(|mark| ungrouped(dollars, *mark));
    let digits = format!("{}{cents:0<2}", grouped.as_deref().unwrap_or(dollars));
    if !is_digits(&digits) || dollars.is_empty() && cents.is_empty() {
        return Err(Invalid::NotPrice);
    }
    let too_high = |_| Invalid::PriceTooHigh {
        max_dollars: Cents::MAX / 100,
    };
    digits.parse().map_err(too_high)
}

/// The digits, if `mark` sets them apart in threes.
fn ungrouped(text: &str, mark: char) -> Option<String> {
    let (first, rest) = text.split_once(mark)?;
    let in_threes = rest.split(mark).all(|group| group.len() == 3);
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
    Some(text.replace(mark, "")).filter(|digits| leads && in_threes && is_digits(digits))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{
        domain::{Stock, words::number},
        web::pages::words::money,
    };

    #[test]
    fn a_price_is_read_in_any_usual_spelling() {
        for typed in [
            "1299.5",
            "$ 1,299.50",
            "1.299,50 $",
            "1 299,5",
            "＄１２９９．５",
        ] {
            assert_eq!(price(typed).map(Cents::get), Ok(129_950), "{typed}");
        }
        assert_eq!(price(".5").map(Cents::get), Ok(50));
    }

    #[test]
    fn a_figure_that_could_mean_two_things_is_refused() {
        for typed in [
            "1.299", "0,299", "1,2,3", "1,299,00", "-5", "$", ".", "5€", "1e3",
        ] {
            assert!(price(typed).is_err(), "{typed}");
        }
        for typed in ["1.000", "1,5", "10,00", "-1,000", "1 0"] {
            assert!(whole::<Stock>(typed).is_err(), "{typed}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_a_page_shows_can_be_typed_back(figure in 0..=Cents::MAX, shift in 0..30) {
            let figure = figure >> shift;
            prop_assert_eq!(price(&money(figure)).map(Cents::get), Ok(figure));
            prop_assert_eq!(whole(&number(figure)).map(Stock::get), Ok(figure));
        }

        #[test]
        fn no_text_panics(text in "[0-9.,$ é五-]{0,12}") {
            _ = (price(&text), whole::<Stock>(&text));
        }
    }
}
