//! One round: a fresh sale, the crowd, any faults, and then the books.

use std::sync::Arc;

use anyhow::Result;
use tokio::{
    sync::{Semaphore, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{
    FaultEvent, LocalStack, Plan, Progress, Round, Target,
    crowd::{Crowd, Load, Replies, Source},
    fault,
    judge::{Evidence, first_confirmations, judge},
    target::{Abilities, CreatedSale, Terms},
    timing::{Stopwatch, timeline},
};
use crate::domain::Verdict;

/// What all the rounds of a race share.
pub(super) struct RoundRunner<'a> {
    plan: Arc<Plan>,
    target: Arc<Target>,
    has: Abilities,
    stack: Option<&'a LocalStack>,
    progress: watch::Sender<Progress>,
    crowd: Crowd,
}

pub(super) struct FinishedRound {
    pub round: Round,
    pub sale: CreatedSale,
    pub events: Vec<FaultEvent>,
    pub gave_up: bool,
}

impl<'a> RoundRunner<'a> {
    pub fn new(
        plan: &Plan,
        target: &Target,
        has: Abilities,
        stack: Option<&'a LocalStack>,
        progress: &watch::Sender<Progress>,
    ) -> Self {
        let crowd = Crowd::new(plan, target);
        Self {
            plan: plan.clone().into(),
            target: target.clone().into(),
            has,
            stack,
            progress: progress.clone(),
            crowd,
        }
    }

    pub async fn run(
        &mut self,
        terms: Terms,
        number: u32,
        stopwatch: &mut Stopwatch,
    ) -> Result<FinishedRound> {
        let (plan, target) = (self.plan.clone(), self.target.clone());
        self.progress.send_replace(Progress {
            strategy: terms.strategy,
            round: number,
            clicks: plan.clicks(),
            ..Progress::default()
        });
        if let Some(stack) = self.stack {
            stack.mend().await?;
        }
        let sale = target.create_sale(&plan, terms, self.has).await?;
        self.crowd.connect().await;

        let load = self.load(
            &sale.id,
            Source::Planned,
            self.progress.clone(),
            Instant::now(),
        );
        let (mut replies, mut events) = self.send_with_faults(&load).await?;
        replies.receipts.sort_unstable_by_key(|click| click.buyer);
        let orders = first_confirmations(&replies.receipts);
        stopwatch.add(&replies.receipts, &orders);
        let timeline = timeline(&plan, &replies.receipts, &orders);
        events
            .iter_mut()
            .for_each(|event| event.time_recovery(&orders));

        // Some winners ask again now that the stock is gone, and must be told of the same order.
        let winners = orders
            .iter()
            .zip(0..)
            .filter(|(_, place)| place * plan.repeats % 100 < plan.repeats);
        let winners: Vec<_> = winners.map(|(click, _)| click.buyer).collect();
        if !replies.gave_up && !winners.is_empty() {
            let again = self.load(
                &sale.id,
                Source::Again(winners),
                watch::Sender::default(),
                load.started,
            );
            again.allow_all();
            replies.add(self.crowd.send(&again).await?);
            replies.receipts.sort_unstable_by_key(|click| click.buyer);
        }

        let audit = if self.has.audit {
            Some(target.audit(&sale.id).await?)
        } else {
            None
        };
        let orders = if self.has.order_list {
            Some(target.orders(&sale.id, &plan).await?)
        } else {
            None
        };
        let mut judgement = judge(
            &plan,
            &Evidence {
                receipts: &replies.receipts,
                orders: orders.as_deref(),
                audit: audit.as_ref(),
            },
        );
        if let Some(missed) = plan
            .faults
            .iter()
            .find(|fault| events.iter().all(|event| event.fault != **fault))
        {
            judgement.findings.push(format!("{missed} never fired"));
            if judgement.verdict == Verdict::Exact {
                judgement.verdict = Verdict::Inconclusive;
            }
        }
        let round = Round {
            number,
            sale: sale.id.clone(),
            judgement,
            answers: replies.codes,
            timeline,
        };
        Ok(FinishedRound {
            round,
            sale,
            events,
            gave_up: replies.gave_up,
        })
    }

    async fn send_with_faults(&mut self, load: &Arc<Load>) -> Result<(Replies, Vec<FaultEvent>)> {
        let over = CancellationToken::new();
        let faults = async {
            let events = match self.stack {
                Some(stack) => fault::inject_all(stack, load, &over).await?,
                None => Vec::new(),
            };
            load.allow_all();
            Ok(events)
        };
        let crowd = async {
            let _over = over.drop_guard_ref();
            self.crowd.send(load).await
        };
        tokio::try_join!(crowd, faults)
    }

    fn load(
        &self,
        sale: &str,
        source: Source,
        progress: watch::Sender<Progress>,
        started: Instant,
    ) -> Arc<Load> {
        Arc::new(Load {
            plan: self.plan.clone(),
            target: self.target.clone(),
            sale: sale.to_owned(),
            source,
            progress,
            permits: Semaphore::new(0),
            started,
            next_click: 0.into(),
        })
    }
}
