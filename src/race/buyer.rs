//! One connection's work: take the next click, and repeat it until it gets a yes or a no.

use anyhow::{Result, anyhow};
use hyper::{Method, Uri, body::Bytes, header::HeaderValue};
use tokio::time::{Instant, sleep};

use super::{
    answer::{Answer, BUYER, Click},
    crowd::{Load, Replies},
    http::Client,
    target::pause_since,
};

pub(super) struct Connection {
    pub server: usize,
    pub client: Client,
}

impl Connection {
    pub async fn click_on(&mut self, load: &Load, replies: &mut Replies) -> Result<()> {
        let path = format!("/api/sales/{}/orders", load.sale);
        let route = self.client.url.route(&path)?;
        while let Some((buyer, due)) = load.next().await {
            let purchase = Purchase::new(load, buyer)?;
            // Written first, so that a click which is cut short leaves a receipt too.
            let (index, sent) = (replies.receipts.len(), load.micros(Instant::now()));
            replies.receipts.push(Click {
                buyer,
                answer: Answer::Unknown,
                due: load.micros(due),
                sent,
                answered: sent,
            });

            let mut in_doubt = false;
            for attempt in 0.. {
                // Retries go round the servers, as they would behind a load balancer.
                let (answer, created) = if attempt % load.target.urls().len() == 0 {
                    buy(&mut self.client, route.clone(), &purchase, replies).await?
                } else {
                    let mut client = load.target.client(self.server + attempt);
                    let route = client.url.route(&path)?;
                    Box::pin(buy(&mut client, route, &purchase, replies)).await?
                };
                in_doubt |= answer == Answer::Unknown;
                let receipt = &mut replies.receipts[index];
                receipt.answered = load.micros(Instant::now());
                receipt.answer = if in_doubt && !answer.is_final() {
                    Answer::Unknown
                } else {
                    answer
                };
                if answer.is_final() {
                    load.progress.send_modify(|progress| {
                        progress.answered += 1;
                        progress.units_sold += if created { purchase.quantity } else { 0 };
                    });
                    break;
                }
                sleep(pause_since(due).mul_f32(1.0 + fastrand::f32())).await;
            }
        }
        Ok(())
    }
}

struct Purchase {
    quantity: i64,
    key: HeaderValue,
    body: Bytes,
}

impl Purchase {
    fn new(load: &Load, buyer: u32) -> Result<Self> {
        let quantity = load.plan.quantities.of(buyer);
        let key = format!("{}-{buyer}", load.sale).try_into()?;
        let body = format!(r#"{{"buyer":"{BUYER}{buyer}","quantity":{quantity}}}"#).into();
        Ok(Self {
            quantity,
            key,
            body,
        })
    }
}

/// One request's answer, and whether it made an order.
async fn buy(
    client: &mut Client,
    route: Uri,
    purchase: &Purchase,
    replies: &mut Replies,
) -> Result<(Answer, bool)> {
    let (key, body) = (purchase.key.clone(), purchase.body.clone());
    let Ok(reply) = client.send(Method::POST, route, Some(key), body).await else {
        replies.count("no_answer", 1);
        return Ok((Answer::Unknown, false));
    };
    let read = Answer::read(&reply, purchase.quantity);
    let (answer, code) = read.map_err(|error| anyhow!("{} {error}", client.url))?;
    replies.count(&code, 1);
    Ok((answer, reply.status == 201))
}
