//! Somebody who uses the pages over plain HTTP, with cookies and forms.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response};
use tokio::time::{Duration, timeout};

use crate::support::{Client, Reply, TOKEN};

/// Enough for a whole rush in a debug build on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub struct Person {
    client: Client,
    pub cookies: String,
}

impl Person {
    pub async fn guest(client: &Client) -> Self {
        Self::arriving_at(client, "/orders").await
    }

    pub async fn operator(client: &Client) -> Self {
        Self::arriving_at(client, &format!("/admin/sign-in?token={TOKEN}")).await
    }

    async fn arriving_at(client: &Client, path: &str) -> Self {
        let reply = Reply::to(client.anonymous(Method::GET, path)).await;
        let cookies = reply.headers.get_all("set-cookie").iter();
        let pairs = cookies.filter_map(|cookie| cookie.to_str().ok()?.split(';').next());
        Self {
            client: client.clone(),
            cookies: Vec::from_iter(pairs).join("; "),
        }
    }

    /// The same person on another server.
    pub fn at(&self, client: &Client) -> Self {
        let (client, cookies) = (client.clone(), self.cookies.clone());
        Self { client, cookies }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.anonymous(method, path);
        request.header("cookie", &self.cookies)
    }

    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let pair = |(name, value): &(&str, &str)| {
            format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
        };
        self.request(Method::POST, path)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(Vec::from_iter(fields.iter().map(pair)).join("&"))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        Reply::to(self.form(path, fields)).await
    }

    pub async fn buy(&self, sale: &str, quantity: &str) -> Reply {
        let path = format!("/sales/{sale}/orders");
        self.post(&path, &[("quantity", quantity)]).await
    }

    pub async fn watch(&self, path: &str) -> Events {
        let stream = self
            .request(Method::GET, path)
            .timeout(PATIENCE)
            .send()
            .await
            .unwrap();
        assert_eq!(stream.status(), 200);
        let unread = Vec::new();
        Events { stream, unread }
    }
}

pub struct Events {
    stream: Response,
    unread: Vec<u8>,
}

impl Events {
    /// The next event that holds the words.
    pub async fn until(&mut self, words: &str) -> String {
        let mut last = String::new();
        let found = timeout(PATIENCE, async {
            while !last.contains(words) {
                match self.unread.windows(2).position(|pair| pair == b"\n\n") {
                    Some(end) => {
                        last = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap()
                    }
                    None => self
                        .unread
                        .extend(self.stream.chunk().await.unwrap().unwrap()),
                }
            }
        });
        assert!(found.await.is_ok(), "no {words:?} by {last}");
        last
    }
}

/// A reply, read as a page.
pub trait Page {
    fn text(&self) -> &str;
    /// Where a form that was accepted leads.
    fn next(&self) -> &str;
    fn shows(&self, status: u16, words: &[&str]);
}

impl Page for Reply {
    fn text(&self) -> &str {
        self.body.as_str().expect("a page is not JSON")
    }

    #[track_caller]
    fn next(&self) -> &str {
        assert_eq!(self.status, 303, "{}", self.text());
        self.headers["location"].to_str().unwrap()
    }

    #[track_caller]
    fn shows(&self, status: u16, words: &[&str]) {
        assert_eq!(self.status, status, "{}", self.text());
        for words in words {
            assert!(
                self.text().contains(words),
                "no {words:?} in {}",
                self.text()
            );
        }
    }
}
