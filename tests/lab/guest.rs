//! A learner's browser without its scripts: cookies, links and forms.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};

use crate::support::{Client, Reply, World};

/// Each of its requests goes to the other server than the last.
pub struct Guest {
    servers: [Client; 2],
    cookies: BTreeMap<String, String>,
}

pub struct Page {
    pub status: u16,
    pub html: String,
}

impl Guest {
    pub fn of(world: &World) -> Self {
        Self::on([world.a.clone(), world.b.clone()])
    }

    pub fn on(servers: [Client; 2]) -> Self {
        let cookies = BTreeMap::new();
        Self { servers, cookies }
    }

    pub async fn open(&mut self, path: &str) -> Page {
        self.send(self.servers[0].anonymous(Method::GET, path))
            .await
    }

    pub async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        let fields = fields.iter().map(|(name, value)| {
            format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
        });
        let request = self.servers[0].anonymous(Method::POST, path);
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        self.send(request.body(Vec::from_iter(fields).join("&")))
            .await
    }

    /// Presses buttons on a lesson's screen, from its start.
    pub async fn play(&mut self, lesson: &str, presses: &str) -> Page {
        let path = format!("/lab/{lesson}");
        let mut page = self.open(&path).await;
        for press in presses.split([' ', ',']) {
            let fields = ["side", "schedule", "ahead"].map(|name| (name, page.field(name)));
            let fields = [&fields[..], &[("press", press)]].concat();
            page = self.submit(&path, &fields).await;
            assert_eq!(page.status, 200, "{lesson}, {press}: {}", page.html);
        }
        page
    }

    pub async fn join(&mut self, name: &str) -> Page {
        self.open("/join").await;
        self.submit("/join", &[("name", name)]).await
    }

    async fn send(&mut self, request: RequestBuilder) -> Page {
        self.servers.reverse();
        let cookies = Vec::from_iter(self.cookies.values().cloned()).join("; ");
        let reply = Reply::to(request.header("cookie", cookies)).await;
        for cookie in reply.headers.get_all("set-cookie") {
            let pair = cookie.to_str().unwrap().split(';').next().unwrap();
            let name = pair.split('=').next().unwrap();
            self.cookies.insert(name.into(), pair.into());
        }
        Page {
            status: reply.status,
            html: reply.body.as_str().unwrap_or_default().into(),
        }
    }
}

impl Page {
    pub fn field(&self, name: &str) -> &str {
        self.between(&format!(r#"name="{name}" value=""#), "\"")
    }

    pub fn between(&self, start: &str, end: &str) -> &str {
        let (_, rest) = self.html.split_once(start).expect(start);
        rest.split(end).next().unwrap()
    }

    pub fn has(&self, words: &str) -> bool {
        self.html.contains(words)
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.has(words), "{words:?} is not in {}", self.html);
        self
    }
}
