//! Server-sent events.
//!
//! A server looks at each watched topic a few times a second, however many people watch it, and
//! sends them all the same text when that changes. The text is the whole state, never a step, so a
//! watcher who is slow, reconnects or moves to another server misses nothing. And since the look
//! goes to Redis or Postgres, a purchase has nobody to notify.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use actix_web::{HttpResponse, rt, web::Bytes};
use futures_util::{StreamExt, stream};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::{Instant, MissedTickBehavior, interval, timeout},
};

use crate::domain::{Busy, Problem};

const MAX_TOPICS: usize = 500;
/// Well under the server's limit on connections, which leaves room for buyers.
const MAX_WATCHERS: usize = 10_000;
/// Keeps proxies from closing a quiet stream, and finds the watchers who have left.
const HEARTBEAT: Duration = Duration::from_secs(10);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");
const STALE: Bytes = Bytes::from_static(b"event: stale\ndata:\n\n");

#[derive(Clone, Copy)]
pub struct Pace {
    pub every: Duration,
    /// How long the looking goes on once nobody watches.
    pub linger: Duration,
}

impl Pace {
    pub const USUAL: Self = Self {
        every: Duration::from_millis(150),
        linger: Duration::ZERO,
    };
}

#[derive(Clone, Default)]
pub struct Live(Arc<Mutex<HashMap<String, watch::Sender<Bytes>>>>);

impl Live {
    /// Answers with a stream of what `look` returns. All who name the same `topic` share the first
    /// one's `look`, so it must not depend on who is asking.
    pub fn watch(
        &self,
        topic: String,
        pace: Pace,
        look: impl AsyncFnMut() -> Result<String, Problem> + 'static,
    ) -> Result<HttpResponse, Problem> {
        let mut topics = self.0.lock().unwrap();
        let watchers: usize = topics.values().map(watch::Sender::receiver_count).sum();
        if watchers >= MAX_WATCHERS || topics.len() >= MAX_TOPICS && !topics.contains_key(&topic) {
            return Err(Problem::Busy(Busy::TooManyWatchers));
        }
        let news = topics.entry(topic).or_insert_with_key(|topic| {
            let news = watch::Sender::new(COMMENT);
            rt::spawn(self.clone().report(topic.clone(), news.clone(), pace, look));
            news
        });
        let mut news = news.subscribe();
        news.mark_changed();

        let events = stream::unfold(news, async |mut news| {
            let event = match timeout(HEARTBEAT, news.changed()).await {
                Ok(Ok(())) => news.borrow_and_update().clone(),
                Ok(Err(_closed)) => return None,
                Err(_quiet) => COMMENT,
            };
            Some((event, news))
        });
        Ok(HttpResponse::Ok()
            .content_type("text/event-stream")
            .insert_header(("x-accel-buffering", "no"))
            .streaming(events.map(Ok::<_, Infallible>)))
    }

    async fn report(
        self,
        topic: String,
        news: watch::Sender<Bytes>,
        pace: Pace,
        mut look: impl AsyncFnMut() -> Result<String, Problem>,
    ) {
        // A stopping server waits for its responses to end, and these never would.
        let mut stop = signal(SignalKind::terminate()).expect("the server listens for it too");
        let mut ticks = interval(pace.every);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut watched_at = Instant::now();
        loop {
            let stopping = tokio::select! {
                _ = ticks.tick() => false,
                _ = stop.recv() => true,
            };
            {
                let mut topics = self.0.lock().unwrap();
                if stopping || news.is_closed() && watched_at.elapsed() >= pace.linger {
                    topics.remove(&topic);
                    return;
                } else if !news.is_closed() {
                    watched_at = Instant::now();
                }
            }
            let event = look().await.map_or(STALE, |text| event(&text));
            news.send_if_modified(|last| std::mem::replace(last, event) != *last);
        }
    }
}

/// Each line is marked as data, so no text can pose as another event.
fn event(text: &str) -> Bytes {
    let lines = text
        .split(['\r', '\n'])
        .flat_map(|line| ["data: ", line, "\n"]);
    String::from_iter(lines.chain(["\n"])).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn line_breaks_in_the_text_cannot_end_an_event() {
        assert_eq!(
            super::event("a\n\nevent: b\rc"),
            "data: a\ndata: \ndata: event: b\ndata: c\n\n"
        );
    }
}
