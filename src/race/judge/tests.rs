use proptest::{prelude::*, test_runner::RngSeed};

use super::{Answer::*, *};

const fn order(id: u64) -> Answer {
    Order(OrderId(id))
}

fn row(buyer: u32, id: u64) -> Row {
    Row {
        buyer: Some(buyer),
        id: OrderId(id),
        quantity: 1,
    }
}

fn audit(stock: i64, units_sold: i64, gate_stock: Option<i64>, verdict: Verdict) -> Audit {
    let (oversold, lowest_stock, guard_refusals, rebuilds, buyers_over_limit) = Default::default();
    Audit {
        stock,
        units_sold,
        oversold,
        buyers_over_limit,
        gate_stock,
        lowest_stock,
        guard_refusals,
        rebuilds,
        verdict,
    }
}

/// Judges a crowd in which each buyer heard the answers listed for them.
fn judged(
    stock: i64,
    replies: &[&[Answer]],
    orders: Option<&[Row]>,
    audit: Option<Audit>,
) -> Judgement {
    let clicks = replies.iter().zip(0..).flat_map(|(answers, buyer)| {
        answers.iter().map(move |&answer| Click {
            buyer,
            answer,
            due: 0,
            sent: 0,
            answered: buyer.into(),
        })
    });
    let plan = Plan {
        stock,
        buyers: replies.len() as u32,
        ..Plan::default()
    };
    judge(
        &plan,
        &Evidence {
            receipts: &clicks.collect::<Vec<_>>(),
            orders,
            audit: audit.as_ref(),
        },
    )
}

#[test]
fn receipts_alone_give_every_verdict_but_drifted() {
    let cases: [(i64, &[&[Answer]], Verdict); 13] = [
        (1, &[&[order(1), order(1)], &[SoldOut]], Verdict::Exact),
        (1, &[&[order(1), Busy]], Verdict::Exact),
        (0, &[&[SoldOut]], Verdict::Exact),
        (1, &[&[order(1)], &[order(2)]], Verdict::Oversold),
        (2, &[&[order(1), order(2)], &[SoldOut]], Verdict::Oversold),
        (1, &[&[order(1), SoldOut]], Verdict::LostOrders),
        (2, &[&[order(1)], &[order(1)]], Verdict::LostOrders),
        (2, &[&[order(1)], &[SoldOut]], Verdict::Undersold),
        (2, &[&[order(1)]], Verdict::Inconclusive),
        (0, &[&[Busy]], Verdict::Inconclusive),
        (0, &[&[Refused]], Verdict::Inconclusive),
        (1, &[&[order(1)], &[Unknown]], Verdict::Inconclusive),
        (1, &[&[Unknown], &[SoldOut]], Verdict::Inconclusive),
    ];
    for (stock, replies, verdict) in cases {
        assert_eq!(
            judged(stock, replies, None, None).verdict,
            verdict,
            "{stock} {replies:?}"
        );
    }
}

#[test]
fn a_confirmed_order_that_the_shop_lacks_is_lost() {
    let round = judged(1, &[&[order(1)]], Some(&[row(0, 2)]), None);
    assert_eq!((round.verdict, round.lost_orders), (Verdict::LostOrders, 1));
}

#[test]
fn a_refusal_that_became_an_order_is_caught() {
    for refusal in [SoldOut, Refused, Busy] {
        assert_eq!(
            judged(1, &[&[refusal]], Some(&[row(0, 1)]), None).verdict,
            Verdict::LostOrders
        );
    }
}

#[test]
fn a_second_order_that_nobody_was_told_of_is_a_duplicate() {
    let round = judged(2, &[&[order(1)]], Some(&[row(0, 1), row(0, 2)]), None);
    assert_eq!((round.verdict, round.duplicates), (Verdict::Oversold, 1));
}

#[test]
fn the_audit_is_checked_and_not_just_believed() {
    for (sold, gate, says, verdict) in [
        (1, Some(0), Verdict::Exact, Verdict::Exact),
        (1, None, Verdict::Exact, Verdict::Exact),
        (1, Some(5), Verdict::Exact, Verdict::Drifted),
        (1, Some(-1), Verdict::Settling, Verdict::Undersold),
        (1, None, Verdict::Settling, Verdict::Drifted),
        (0, Some(1), Verdict::Exact, Verdict::LostOrders),
        (2, Some(0), Verdict::Exact, Verdict::Oversold),
        (1, Some(0), Verdict::Oversold, Verdict::Oversold),
    ] {
        let round = judged(
            1,
            &[&[order(1)], &[SoldOut]],
            Some(&[row(0, 1)]),
            Some(audit(1, sold, gate, says)),
        );
        assert_eq!(round.verdict, verdict, "{sold} {gate:?} {says}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn only_selling_exactly_the_stock_is_exact(stock in 0..30i64, sold in 0..30u64, refused in 1..5usize) {
        let mut replies: Vec<_> = (0..sold).map(|id| [order(id)]).collect();
        replies.extend(vec![[SoldOut]; refused]);
        let round = judged(stock, &replies.iter().map(|answers| &answers[..]).collect::<Vec<_>>(), None, None);

        let verdicts = [Verdict::Undersold, Verdict::Exact, Verdict::Oversold];
        prop_assert_eq!(round.verdict, verdicts[((sold as i64 - stock).signum() + 1) as usize]);
        let named: Vec<_> = round.phantoms.into_iter().map(|phantom| phantom.buyer).collect();
        let latecomers: Vec<_> = (stock..sold as i64).map(|buyer| format!("buyer-{buyer}")).collect();
        prop_assert_eq!(named, latecomers);
    }
}
