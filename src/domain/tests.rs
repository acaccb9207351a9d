use proptest::{prelude::*, test_runner::RngSeed};

use super::{Buyer, Invalid, Quantity, SaleId, Strategy, Time};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_buyer_is_printable_and_parses_to_itself(text in any::<String>(), control in "[\0\n\u{1f}]?") {
        if let Ok(buyer) = format!("{text}{control}x").parse::<Buyer>() {
            prop_assert!(!buyer.as_str().chars().any(char::is_control));
            prop_assert_eq!(buyer.as_str().parse(), Ok(buyer));
        }
    }

    #[test]
    fn a_sale_id_cannot_leave_its_redis_hash_tag(text in "[a-zA-Z0-9{}: -]{0,8}") {
        if let Ok(id) = text.parse::<SaleId>() {
            let forbidden = ['{', '}', ':', ' '];
            prop_assert!(!id.as_str().contains(forbidden));
            prop_assert_eq!(id.as_str(), text.trim().to_lowercase());
        }
    }

    #[test]
    fn a_quantity_is_taken_exactly_or_refused(number in prop_oneof![any::<i64>(), -5..2_000_000i64]) {
        let expected = (1..=1_000_000).contains(&number).then_some(number);
        prop_assert_eq!(format!(" {number} ").parse().ok().map(Quantity::get), expected);
    }

    #[test]
    fn a_time_survives_being_written_and_read(seconds in 0..200_000_000_000i64) {
        let time = Time::try_from(jiff::Timestamp::from_second(seconds).unwrap()).unwrap();
        prop_assert_eq!(time.to_string().parse(), Ok(time));
    }
}

#[test]
fn input_as_people_type_it_equals_clean_input() {
    assert_eq!(" Zoe\u{308} ".parse::<Buyer>().unwrap().as_str(), "Zoë");
    assert_eq!("Redis_Lock ".parse(), Ok(Strategy::RedisLock));
    assert_eq!("１２".parse().map(Quantity::get), Ok(12));
    assert_eq!(serde_json::from_str::<Quantity>("12.0").unwrap().get(), 12);
    assert_eq!(
        " 2030-11-11 20:00+08:00"
            .parse::<Time>()
            .unwrap()
            .to_string(),
        "2030-11-11T12:00:00Z"
    );
}

#[test]
fn a_time_without_a_zone_is_named_as_ambiguous() {
    assert_eq!("2030-11-11T20:00".parse::<Time>(), Err(Invalid::NoTimeZone));
}

#[test]
fn strategies_have_one_spelling_in_json_and_text() {
    for strategy in Strategy::ALL {
        assert_eq!(serde_json::to_value(strategy).unwrap(), strategy.name());
    }
}
