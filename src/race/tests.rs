use super::{
    judge::{Evidence, judge},
    *,
};

/// Which of `no-lock` (caught), `process-mutex` and `lua` get round `number`.
fn next_runs(servers: usize, mutex: Verdict, number: u32, seconds: u64) -> Vec<usize> {
    let strategies = vec![Strategy::NoLock, Strategy::ProcessMutex, Strategy::Lua];
    let mut race = Race::new(Plan {
        strategies,
        ..Plan::default()
    });
    (race.servers, race.has.lab, race.has.audit) = (servers, true, true);
    race.runs = race.plan_runs().unwrap();
    for (run, verdict) in race
        .runs
        .iter_mut()
        .zip([Verdict::Oversold, mutex, Verdict::Exact])
    {
        let no_evidence = Evidence {
            receipts: &[],
            orders: None,
            audit: None,
        };
        let judgement = Judgement {
            verdict,
            ..judge(&race.plan, &no_evidence)
        };
        let (number, sale, answers, timeline) = Default::default();
        run.worst = Some(Round {
            number,
            sale,
            judgement,
            answers,
            timeline,
        });
    }
    race.next_runs(number, Duration::from_secs(seconds))
}

#[test]
fn the_safe_strategies_face_every_round_that_is_added_to_catch_an_unsafe_one() {
    assert_eq!(next_runs(2, Verdict::Exact, 10, 5), [0, 1, 2]);
    assert_eq!(next_runs(2, Verdict::Exact, 11, 5), [1, 2]);
    assert_eq!(next_runs(2, Verdict::Exact, 6, 11), [1, 2]);
}

#[test]
fn rounds_end_when_all_are_caught_or_none_can_be_or_time_is_up() {
    assert!(next_runs(2, Verdict::Oversold, 11, 5).is_empty());
    assert!(next_runs(1, Verdict::Exact, 11, 5).is_empty());
    assert!(next_runs(2, Verdict::Exact, 30, 17).is_empty());
}
