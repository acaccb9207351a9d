//! Whether a gate agrees with the ledger's books, while claims are on their way between the two.

use std::time::Duration;

use tokio::time::Instant;

use crate::{domain::Books, gate::GateState};

/// Units that left the gate this long ago, and are not in the ledger yet, count as lost.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Agree,
    /// The gate has fewer units than the ledger, as it has whenever claims are on their way.
    GateIsShort(Shortfall),
    GateIsWrong,
}

/// How many units had ever left a gate when it was first seen to be short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shortfall {
    epoch: i64,
    taken: i128,
    since: Instant,
}

impl Comparison {
    pub fn shortfall(self) -> Option<Shortfall> {
        match self {
            Self::GateIsShort(shortfall) => Some(shortfall),
            _ => None,
        }
    }
}

/// The books must be read before the gate. A healthy gate has then given out at least what they show.
pub fn compare(
    books: &Books,
    gate: Option<GateState>,
    earlier: Option<Shortfall>,
    now: Instant,
) -> Comparison {
    let Some(gate) = gate.filter(|gate| gate.epoch == books.epoch) else {
        return Comparison::GateIsWrong;
    };
    // Anyone may have put any number into Redis, so the sums get room.
    let taken = i128::from(books.stock) + i128::from(gate.returned) - i128::from(gate.left);
    let recorded = i128::from(books.sold + books.returned);
    let unrecorded = earlier.filter(|it| it.epoch == books.epoch && it.taken > recorded);

    match unrecorded {
        _ if taken == recorded => Comparison::Agree,
        _ if taken < recorded => Comparison::GateIsWrong,
        Some(shortfall) if now - shortfall.since >= CLAIM_TIMEOUT => Comparison::GateIsWrong,
        Some(shortfall) => Comparison::GateIsShort(shortfall),
        None => Comparison::GateIsShort(Shortfall {
            epoch: books.epoch,
            taken,
            since: now,
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::SaleId;

    /// Which of several looks, a second apart, first finds the gate wrong. Each look gives what the
    /// ledger had sold and what the gate had left.
    fn wrong_at(looks: &[(i64, i64)]) -> Option<usize> {
        let (start, mut shortfall) = (Instant::now(), None);
        (0..).zip(looks).position(|(second, &(sold, left))| {
            let books = Books {
                id: SaleId::random(),
                epoch: 1,
                stock: 100,
                sold,
                returned: 0,
            };
            let gate = GateState {
                epoch: 1,
                left,
                returned: 0,
            };
            let now = start + Duration::from_secs(second);
            let comparison = compare(&books, Some(gate), shortfall, now);
            shortfall = comparison.shortfall();
            comparison == Comparison::GateIsWrong
        })
    }

    #[test]
    fn a_steady_gap_under_load_is_no_fault() {
        assert_eq!(wrong_at(&[(10, 85), (20, 75), (30, 65), (40, 55)]), None);
    }

    #[test]
    fn units_that_never_reach_the_ledger_call_for_a_rebuild() {
        assert_eq!(wrong_at(&[(10, 85), (12, 83), (12, 83), (12, 83)]), Some(2));
        assert_eq!(wrong_at(&[(10, i64::MIN); 3]), Some(2));
    }

    #[test]
    fn a_gate_with_units_that_are_sold_is_wrong_at_once() {
        assert_eq!(wrong_at(&[(10, 91)]), Some(0));
    }
}
