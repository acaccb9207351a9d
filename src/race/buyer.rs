//! One connection's part in a rush: take the next click, and repeat it until it gets a yes or a no.

use anyhow::{Result, anyhow};
use hyper::{Method, Uri, body::Bytes, header::HeaderValue};
use tokio::time::{Instant, sleep};

use super::{
    answer::{Answer, BUYER, Receipt},
    crowd::{Heard, Rush},
    http::Link,
    target::pause_since,
};

pub(super) struct Connection {
    pub server: usize,
    pub link: Link,
}

impl Connection {
    pub async fn click_on(&mut self, rush: &Rush, heard: &mut Heard) -> Result<()> {
        let path = format!("/api/sales/{}/orders", rush.sale);
        let route = self.link.url.route(&path)?;
        while let Some((buyer, due)) = rush.next().await {
            let purchase = Purchase::new(rush, buyer)?;
            // Written first, so that a click which is cut short leaves a receipt too.
            let (index, sent) = (heard.receipts.len(), rush.micros(Instant::now()));
            heard.receipts.push(Receipt {
                buyer,
                answer: Answer::Unknown,
                due: rush.micros(due),
                sent,
                answered: sent,
            });

            let mut in_doubt = false;
            for attempt in 0.. {
                // Retries go round the servers, as they would behind a load balancer.
                let (answer, created) = if attempt % rush.target.urls().len() == 0 {
                    buy(&mut self.link, route.clone(), &purchase, heard).await?
                } else {
                    let mut link = rush.target.link(self.server + attempt);
                    let route = link.url.route(&path)?;
                    Box::pin(buy(&mut link, route, &purchase, heard)).await?
                };
                in_doubt |= answer == Answer::Unknown;
                let receipt = &mut heard.receipts[index];
                receipt.answered = rush.micros(Instant::now());
                receipt.answer = if in_doubt && !answer.is_final() {
                    Answer::Unknown
                } else {
                    answer
                };
                if answer.is_final() {
                    rush.progress.send_modify(|progress| {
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
    fn new(rush: &Rush, buyer: u32) -> Result<Self> {
        let quantity = rush.plan.quantities.of(buyer);
        let key = format!("{}-{buyer}", rush.sale).try_into()?;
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
    link: &mut Link,
    route: Uri,
    purchase: &Purchase,
    heard: &mut Heard,
) -> Result<(Answer, bool)> {
    let (key, body) = (purchase.key.clone(), purchase.body.clone());
    let Ok(reply) = link.send(Method::POST, route, Some(key), body).await else {
        heard.count("no_answer", 1);
        return Ok((Answer::Unknown, false));
    };
    let read = Answer::read(&reply, purchase.quantity);
    let (answer, code) = read.map_err(|error| anyhow!("{} {error}", link.url))?;
    heard.count(&code, 1);
    Ok((answer, reply.status == 201))
}
