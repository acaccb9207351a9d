//! The API as its users see it: statuses and plain JSON.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

use super::{TOKEN, eventually};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if no answer came.
    pub status: u16,
    pub headers: HeaderMap,
    /// A string if it is not JSON.
    pub body: Value,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let answered = async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let text = response.text().await?;
            let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
            Ok(Self {
                status,
                headers,
                body,
            })
        };
        answered.await.unwrap_or_else(|error: reqwest::Error| Self {
            status: 0,
            headers: HeaderMap::new(),
            body: format!("{error:?}").into(),
        })
    }

    pub fn id(&self) -> &str {
        self.body["id"]
            .as_str()
            .unwrap_or_else(|| panic!("no id in {self:?}"))
    }

    /// The status, with the problem's code or else the order's status.
    pub fn said(&self) -> (u16, &str) {
        let word = self.body["code"].as_str().or(self.body["status"].as_str());
        (self.status, word.unwrap_or_default())
    }

    /// Whether a good client would ask again.
    pub fn is_open(&self) -> bool {
        matches!(self.status, 0 | 503)
    }
}

impl Client {
    pub fn new(url: &str) -> Self {
        #[allow(deprecated, reason = "the provider that the product links")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(Duration::from_secs(2))
            .timeout(Duration::from_secs(60));
        Self {
            http: http.build().unwrap(),
            url: url.into(),
        }
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub fn operator(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path)
            .bearer_auth(TOKEN)
            .header("content-type", "application/json")
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.operator(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.operator(Method::POST, path).body(body.to_string())).await
    }

    pub async fn change(&self, sale: &str, change: Value) -> Reply {
        Reply::to(
            self.operator(Method::PATCH, &format!("/api/sales/{sale}"))
                .body(change.to_string()),
        )
        .await
    }

    pub async fn buy(&self, sale: &str, buyer: &str, quantity: i64) -> Reply {
        Reply::to(self.purchase(sale, buyer, quantity)).await
    }

    pub async fn buy_with_key(&self, sale: &str, buyer: &str, quantity: i64, key: &str) -> Reply {
        Reply::to(
            self.purchase(sale, buyer, quantity)
                .header("idempotency-key", key),
        )
        .await
    }

    /// Repeats a purchase, with the buyer's name as its key, until the answer is final.
    pub async fn insist(&self, sale: &str, buyer: &str, quantity: i64) -> Reply {
        let ask = async || {
            Some(self.buy_with_key(sale, buyer, quantity, buyer).await)
                .filter(|reply| !reply.is_open())
        };
        eventually("the purchase is answered", ask).await
    }

    /// `how` is `pay` or `cancel`.
    pub async fn close(&self, order: &str, how: &str) -> Reply {
        Reply::to(self.operator(Method::POST, &format!("/api/orders/{order}/{how}"))).await
    }

    pub async fn audit(&self, sale: &str) -> Value {
        self.get(&format!("/api/sales/{sale}/audit")).await.body
    }

    pub fn purchase(&self, sale: &str, buyer: &str, quantity: i64) -> RequestBuilder {
        let body = json!({"buyer": buyer, "quantity": quantity});
        self.operator(Method::POST, &format!("/api/sales/{sale}/orders"))
            .body(body.to_string())
    }
}
