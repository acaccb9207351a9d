//! One round: a fresh sale, the crowd, any faults, and then the books.

use std::sync::Arc;

use anyhow::Result;
use tokio::{
    sync::{Semaphore, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{
    Blow, Plan, Progress, Round, Target, Venue,
    crowd::{Clicks, Crowd, Heard, Rush},
    fault,
    judge::{Books, first_confirmations, judge},
    target::Abilities,
    timing::{Stopwatch, timeline},
};
use crate::domain::{Strategy, Verdict};

/// What all the rounds of a race share.
pub(super) struct Track<'a> {
    plan: Arc<Plan>,
    target: Arc<Target>,
    has: Abilities,
    venue: Option<&'a Venue>,
    progress: watch::Sender<Progress>,
    crowd: Crowd,
}

pub(super) struct Played {
    pub round: Round,
    pub blows: Vec<Blow>,
    pub gave_up: bool,
}

impl<'a> Track<'a> {
    pub fn new(
        plan: &Plan,
        target: &Target,
        has: Abilities,
        venue: Option<&'a Venue>,
        progress: &watch::Sender<Progress>,
    ) -> Self {
        let crowd = Crowd::new(plan, target);
        Self {
            plan: plan.clone().into(),
            target: target.clone().into(),
            has,
            venue,
            progress: progress.clone(),
            crowd,
        }
    }

    pub async fn play(
        &mut self,
        strategy: Strategy,
        guard: bool,
        number: u32,
        stopwatch: &mut Stopwatch,
    ) -> Result<Played> {
        let (plan, target) = (self.plan.clone(), self.target.clone());
        self.progress.send_replace(Progress {
            strategy,
            round: number,
            clicks: plan.clicks(),
            ..Progress::default()
        });
        if let Some(venue) = self.venue {
            venue.redis().mend().await?;
        }
        let sale = target.create_sale(&plan, strategy, guard, self.has).await?;
        self.crowd.line_up().await;

        let rush = self.rush(
            &sale,
            Clicks::Planned,
            self.progress.clone(),
            Instant::now(),
        );
        let (mut heard, mut blows) = self.rush_through_faults(&rush).await?;
        heard.receipts.sort_unstable_by_key(|click| click.buyer);
        let orders = first_confirmations(&heard.receipts);
        stopwatch.add(&heard.receipts, &orders);
        let timeline = timeline(&plan, &heard.receipts, &orders);
        blows
            .iter_mut()
            .for_each(|blow| blow.time_recovery(&orders));

        // Some winners ask again now that the stock is gone, and must be told of the same order.
        let winners = orders
            .iter()
            .zip(0..)
            .filter(|(_, place)| place * plan.repeats % 100 < plan.repeats);
        let winners: Vec<_> = winners.map(|(click, _)| click.buyer).collect();
        if !heard.gave_up && !winners.is_empty() {
            let again = self.rush(
                &sale,
                Clicks::Again(winners),
                watch::Sender::default(),
                rush.started,
            );
            again.open_turnstile();
            heard.add(self.crowd.rush(&again).await?);
            heard.receipts.sort_unstable_by_key(|click| click.buyer);
        }

        let audit = if self.has.audit {
            Some(target.audit(&sale).await?)
        } else {
            None
        };
        let orders = if self.has.order_list {
            Some(target.orders(&sale, &plan).await?)
        } else {
            None
        };
        let mut judgement = judge(
            &plan,
            &Books {
                receipts: &heard.receipts,
                orders: orders.as_deref(),
                audit: audit.as_ref(),
            },
        );
        if let Some(missed) = plan
            .faults
            .iter()
            .find(|fault| blows.iter().all(|blow| blow.fault != **fault))
        {
            judgement.findings.push(format!("{missed} never fired"));
            if judgement.verdict == Verdict::Exact {
                judgement.verdict = Verdict::Inconclusive;
            }
        }
        let round = Round {
            number,
            sale,
            judgement,
            answers: heard.codes,
            timeline,
        };
        Ok(Played {
            round,
            blows,
            gave_up: heard.gave_up,
        })
    }

    async fn rush_through_faults(&mut self, rush: &Arc<Rush>) -> Result<(Heard, Vec<Blow>)> {
        let over = CancellationToken::new();
        let faults = async {
            let blows = match self.venue {
                Some(venue) => fault::strike_all(venue, rush, &over).await?,
                None => Vec::new(),
            };
            rush.open_turnstile();
            Ok(blows)
        };
        let crowd = async {
            let _over = over.drop_guard_ref();
            self.crowd.rush(rush).await
        };
        tokio::try_join!(crowd, faults)
    }

    fn rush(
        &self,
        sale: &str,
        clicks: Clicks,
        progress: watch::Sender<Progress>,
        started: Instant,
    ) -> Arc<Rush> {
        Arc::new(Rush {
            plan: self.plan.clone(),
            target: self.target.clone(),
            sale: sale.to_owned(),
            clicks,
            progress,
            turnstile: Semaphore::new(0),
            started,
            next_click: 0.into(),
        })
    }
}
