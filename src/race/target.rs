//! The shops under test, as their operator sees them: making sales and reading the books.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hyper::{Method, header::HeaderValue};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    Plan,
    answer::{BUYER, OrderId},
    http::{Client, Reply, ShopUrl},
    judge::Row,
};
use crate::domain::{Audit, Slug, Strategy, Verdict};

/// A shop promises to have recovered by then.
const RECOVERY: Duration = Duration::from_secs(10);
/// No hold may expire during a race, or units would be sold twice with good reason.
const HOLD_SECONDS: u32 = 86_400;

/// The servers of one shop, and the operator's token.
#[derive(Clone, Debug)]
pub struct Target {
    urls: Vec<ShopUrl>,
    authorization: Option<HeaderValue>,
}

/// What a shop has, beyond the two routes that create a sale and buy.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Abilities {
    /// Unsafe strategies, and sales without the guard.
    pub lab: bool,
    /// The optional fields of a sale.
    pub options: bool,
    /// Its sales say whether they batch, so it knows that field.
    pub batch: bool,
    pub audit: bool,
    pub order_list: bool,
}

/// What differs between the sales of one race.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub strategy: Strategy,
    pub guard: bool,
    /// If `None`, the field is not sent.
    pub batch: Option<bool>,
}

/// A sale as the shop answered when we asked for one.
#[derive(Clone, Debug)]
pub(super) struct CreatedSale {
    /// The shop's own, if it prefers one.
    pub id: String,
    pub batches: Option<bool>,
    /// False if the shop may have answered with a sale that it already had, which is someone else's.
    is_ours: bool,
}

impl Target {
    pub fn new(
        urls: impl IntoIterator<Item = impl AsRef<str>>,
        token: Option<&str>,
    ) -> Result<Self> {
        let urls = urls.into_iter().map(|url| {
            url.as_ref()
                .parse()
                .map_err(|error| anyhow!("a shop's address {error}"))
        });
        let urls: Vec<_> = urls.collect::<Result<_>>()?;
        ensure!(!urls.is_empty(), "a race needs a shop");
        let header = token.map(|token| HeaderValue::try_from(format!("Bearer {}", token.trim())));
        let mut authorization = header
            .transpose()
            .ok()
            .context("SECKILL_TOKEN has a character that a header cannot")?;
        authorization
            .iter_mut()
            .for_each(|header| header.set_sensitive(true));
        Ok(Self {
            urls,
            authorization,
        })
    }

    pub fn urls(&self) -> &[ShopUrl] {
        &self.urls
    }

    /// A new client of a server. The numbers wrap around.
    pub(super) fn client(&self, server: usize) -> Client {
        Client::new(
            self.urls[server % self.urls.len()].clone(),
            self.authorization.clone(),
        )
    }

    /// Finds out what the shop has, with a sale that nobody buys from.
    pub(super) async fn probe(&self, plan: &Plan) -> Result<Abilities> {
        for (server, url) in self.urls.iter().enumerate() {
            self.client(server)
                .connect()
                .await
                .map_err(|error| unreachable(url, &error))?;
        }
        let mut has = Abilities {
            lab: true,
            options: true,
            ..Abilities::default()
        };
        let sale = loop {
            let terms = Terms {
                strategy: Strategy::default(),
                guard: !has.lab,
                batch: plan.batch,
            };
            let (id, reply) = self.ask_for_sale(plan, terms, has).await?;
            match reply.status.as_u16() {
                403 if has.lab => has.lab = false,
                400 | 422 if has.options => has.options = false,
                _ => break self.created(id, &reply)?,
            }
        };
        let path = format!("/api/sales/{}", sale.id);
        has.audit = self.has_route(&format!("{path}/audit")).await?;
        has.order_list = self.has_route(&format!("{path}/orders")).await?;
        has.batch = has.audit && sale.batches.is_some();
        self.delete(&sale, has).await;
        Ok(has)
    }

    async fn has_route(&self, path: &str) -> Result<bool> {
        let reply = self.call(Method::GET, path, None).await?;
        match reply.status.as_u16() {
            200 => Ok(true),
            400 | 404 | 405 | 501 => Ok(false),
            _ => Err(self.unexpected(&format!("GET {path}"), &reply)),
        }
    }

    pub(super) async fn create_sale(
        &self,
        plan: &Plan,
        terms: Terms,
        has: Abilities,
    ) -> Result<CreatedSale> {
        let (id, reply) = self.ask_for_sale(plan, terms, has).await?;
        self.created(id, &reply)
    }

    async fn ask_for_sale(
        &self,
        plan: &Plan,
        terms: Terms,
        has: Abilities,
    ) -> Result<(String, Reply)> {
        let strategy = plan.name_of(terms.strategy);
        let id = format!("{}-{strategy:.20}-{}", plan.sale_prefix, Slug::random());
        let mut sale = json!({
            "id": id,
            "name": format!("Race of {strategy}"),
            "stock": plan.stock,
            "strategy": strategy,
            "per_buyer_limit": plan.quantities.most(),
            "hold_seconds": HOLD_SECONDS,
            "guard": terms.guard,
        });
        if has.options {
            sale["listed"] = false.into();
        }
        if let Some(batch) = terms.batch {
            sale["batch"] = batch.into();
        }
        Ok((id, self.call(Method::POST, "/api/sales", Some(sale)).await?))
    }

    fn created(&self, asked_for: String, reply: &Reply) -> Result<CreatedSale> {
        let sale = serde_json::from_slice::<Value>(&reply.body).unwrap_or_default();
        let id = match (reply.status.as_u16(), &sale["id"]) {
            (200 | 201, Value::String(id)) if id.parse::<Slug>().is_ok() => id.trim().to_owned(),
            (200 | 201, Value::Number(id)) => id.to_string(),
            (200 | 201, Value::Null) if sale.is_object() || reply.body.is_empty() => {
                asked_for.clone()
            }
            // Only an earlier try of ours, whose outcome was unknown, can have used this id.
            (409, _) if sale["code"] == "sale_exists" => asked_for.clone(),
            _ => return Err(self.unexpected("POST /api/sales", reply)),
        };
        Ok(CreatedSale {
            is_ours: id == asked_for || reply.status == 201,
            batches: sale["batch"].as_bool(),
            id,
        })
    }

    /// The audit, once the gate and the ledger agree or have had their time to.
    pub(super) async fn audit(&self, sale: &str) -> Result<Audit> {
        let started = Instant::now();
        loop {
            let audit: Audit = self.get(&format!("/api/sales/{sale}/audit")).await?;
            if audit.verdict != Verdict::Settling || started.elapsed() > RECOVERY {
                return Ok(audit);
            }
            sleep(pause_since(started)).await;
        }
    }

    /// The sale's live orders, in the order of sale.
    pub(super) async fn orders(&self, sale: &str, plan: &Plan) -> Result<Vec<Row>> {
        #[derive(Deserialize)]
        struct Page {
            orders: Vec<Order>,
            next: Option<Value>,
        }
        #[derive(Deserialize)]
        struct Order {
            id: OrderId,
            buyer: String,
            quantity: u32,
            status: Option<String>,
        }

        let (mut rows, mut after, mut listed) = (Vec::new(), String::new(), 0);
        loop {
            let page: Page = self
                .get(&format!("/api/sales/{sale}/orders?limit=1000{after}"))
                .await?;
            listed += page.orders.len().max(100);
            let live =
                |order: &Order| !matches!(order.status.as_deref(), Some("cancelled" | "expired"));
            rows.extend(page.orders.into_iter().filter(live).map(|order| {
                Row {
                    buyer: order
                        .buyer
                        .strip_prefix(BUYER)
                        .and_then(|number| number.parse().ok()),
                    id: order.id,
                    quantity: order.quantity.into(),
                }
            }));
            after = match page.next {
                None => return Ok(rows),
                Some(Value::String(cursor)) => format!("&after={cursor}"),
                Some(cursor) => format!("&after={cursor}"),
            };
            if listed > 10 * (plan.clicks() as usize + 1000) {
                bail!("the list of orders at {} never ends", self.urls[0]);
            }
        }
    }

    /// Tidying up is no part of the verdict, so a failure is let go.
    pub(super) async fn delete(&self, sale: &CreatedSale, has: Abilities) {
        if sale.is_ours && has.audit && has.options {
            let path = format!("/api/sales/{}", sale.id);
            let _ = self.call(Method::DELETE, &path, None).await;
        }
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let reply = self.call(Method::GET, path, None).await?;
        let parsed = serde_json::from_slice(&reply.body)
            .ok()
            .filter(|_| reply.status == 200);
        parsed.ok_or_else(|| self.unexpected(&format!("GET {path}"), &reply))
    }

    /// Asks the first server, and again while it says that it is busy.
    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Reply> {
        let (mut client, started) = (self.client(0), Instant::now());
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        loop {
            let reply = client
                .send(
                    method.clone(),
                    client.url.route(path)?,
                    None,
                    body.clone().into(),
                )
                .await;
            let reply = reply.map_err(|error| unreachable(&client.url, &error))?;
            if reply.status != 503 || started.elapsed() > RECOVERY {
                return Ok(reply);
            }
            sleep(pause_since(started)).await;
        }
    }

    fn unexpected(&self, request: &str, reply: &Reply) -> anyhow::Error {
        let url = &self.urls[0];
        match reply.status.as_u16() {
            401 | 403 => anyhow!(
                "{url} refused the token: set SECKILL_TOKEN to the operator's. It answered {reply}"
            ),
            400 | 422 => anyhow!("{url} refused {request} with {reply}"),
            429 | 500.. => anyhow!("{url} is overloaded or broken: {request} gave {reply}"),
            _ => anyhow!("{url} does not answer as a shop does: {request} gave {reply}"),
        }
    }
}

fn unreachable(url: &ShopUrl, error: &anyhow::Error) -> anyhow::Error {
    anyhow!("cannot talk to a shop at {url}: {error:#}")
}

/// Short at first, since most waits are, and longer as one drags on.
pub(super) fn pause_since(started: Instant) -> Duration {
    (started.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(250))
}
