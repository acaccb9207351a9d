//! Server-sent events.
//!
//! A server reads each watched topic a few times a second, however many people watch it, and sends
//! them all the same text when it changes. The text is always the whole state, so a watcher who is
//! slow, reconnects or moves to another server can skip to the latest one. The state is read from
//! Redis or Postgres, so a purchase does not have to notify anyone.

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
    time::{MissedTickBehavior, interval, timeout},
};

use crate::domain::{Busy, Problem};

const MAX_TOPICS: usize = 500;
/// Well under the server's limit on connections, which leaves room for buyers.
const MAX_WATCHERS: usize = 10_000;
/// Keeps proxies from closing a quiet stream, and finds the watchers who have left.
const HEARTBEAT: Duration = Duration::from_secs(10);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");
const STALE: Bytes = Bytes::from_static(b"event: stale\ndata:\n\n");
/// How often most topics are read.
pub const USUAL_INTERVAL: Duration = Duration::from_millis(150);

#[derive(Clone, Default)]
pub struct Live(Arc<Mutex<HashMap<String, watch::Sender<Bytes>>>>);

impl Live {
    /// Answers with a stream of what `read_state` returns. All watchers of a `topic` share the
    /// first watcher's `read_state`, so its result must not depend on who is asking.
    pub fn watch(
        &self,
        topic: String,
        period: Duration,
        read_state: impl AsyncFnMut() -> Result<String, Problem> + 'static,
    ) -> Result<HttpResponse, Problem> {
        let mut topics = self.0.lock().unwrap();
        let watchers: usize = topics.values().map(watch::Sender::receiver_count).sum();
        if watchers >= MAX_WATCHERS || topics.len() >= MAX_TOPICS && !topics.contains_key(&topic) {
            return Err(Problem::Busy(Busy::TooManyWatchers));
        }
        let latest = topics.entry(topic).or_insert_with_key(|topic| {
            let latest = watch::Sender::new(COMMENT);
            rt::spawn(
                self.clone()
                    .keep_reading(topic.clone(), latest.clone(), period, read_state),
            );
            latest
        });
        let mut latest = latest.subscribe();
        latest.mark_changed();

        let events = stream::unfold(latest, async |mut latest| {
            let event = match timeout(HEARTBEAT, latest.changed()).await {
                Ok(Ok(())) => latest.borrow_and_update().clone(),
                Ok(Err(_closed)) => return None,
                Err(_quiet) => COMMENT,
            };
            Some((event, latest))
        });
        Ok(HttpResponse::Ok()
            .content_type("text/event-stream")
            .insert_header(("x-accel-buffering", "no"))
            .streaming(events.map(Ok::<_, Infallible>)))
    }

    async fn keep_reading(
        self,
        topic: String,
        latest: watch::Sender<Bytes>,
        period: Duration,
        mut read_state: impl AsyncFnMut() -> Result<String, Problem>,
    ) {
        // A stopping server waits for its responses to end, and these streams have no end of their own.
        let mut stop = signal(SignalKind::terminate()).expect("the server listens for it too");
        let mut ticks = interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let stopping = tokio::select! {
                _ = ticks.tick() => false,
                _ = stop.recv() => true,
            };
            {
                let mut topics = self.0.lock().unwrap();
                if stopping || latest.is_closed() {
                    topics.remove(&topic);
                    return;
                }
            }
            let event = read_state().await.map_or(STALE, |text| event(&text));
            latest.send_if_modified(|last| std::mem::replace(last, event) != *last);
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
