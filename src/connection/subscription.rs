//! Listening to a channel. A listener learns that a message came, and whether it was the one
//! that the listener itself sends there.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use redis::{PushInfo, PushKind, RedisResult, Value};
use tokio::{runtime::Handle, sync::watch, time::Instant};

use super::{Connection, PubSub, dial::Link};

#[derive(Default)]
struct Counts {
    own_message: Vec<u8>,
    messages: u64,
    last_foreign_message: Option<Instant>,
    /// How often Redis may have forgotten the subscription.
    lapses: u64,
}

impl Counts {
    fn add_message(&mut self, push: &PushInfo) {
        self.messages += 1;
        if !matches!(push.data.last(), Some(Value::BulkString(text)) if *text == self.own_message) {
            self.last_foreign_message = Some(Instant::now());
        }
    }
}

/// The channels that somebody listens to on one connection.
#[derive(Default)]
pub(super) struct Channels(Mutex<HashMap<Vec<u8>, watch::Sender<Counts>>>);

impl Channels {
    pub fn deliver(&self, push: &PushInfo) {
        let count: fn(&mut Counts, &PushInfo) = match push.kind {
            PushKind::Message | PushKind::SMessage => Counts::add_message,
            PushKind::Unsubscribe | PushKind::SUnsubscribe => |counts, _| counts.lapses += 1,
            PushKind::Disconnection => return self.lapse(),
            _ => return,
        };
        if let Some(Value::BulkString(channel)) = push.data.first()
            && let Some(listeners) = self.map().get(channel)
        {
            listeners.send_modify(|counts| count(counts, push));
        }
    }

    /// Wakes every listener, to subscribe again and to look for what it missed.
    pub fn lapse(&self) {
        for listeners in self.map().values() {
            listeners.send_modify(|counts| counts.lapses += 1);
        }
    }

    fn map(&self) -> MutexGuard<'_, HashMap<Vec<u8>, watch::Sender<Counts>>> {
        self.0.lock().expect("no panic under this mutex")
    }
}

/// Interest in a channel. Dropping the last one unsubscribes.
pub(crate) struct Subscription {
    connection: Connection,
    pub_sub: PubSub,
    channel: Arc<str>,
    counts: watch::Receiver<Counts>,
    messages_at_start: u64,
    subscribed_at_lapse: Option<u64>,
    runtime: Handle,
}

impl Subscription {
    /// Hears nothing until [`Self::renew`] has run.
    pub fn new(connection: &Connection, pub_sub: PubSub, channel: &str, own_message: &str) -> Self {
        let mut channels = connection.dialer.channels.map();
        let listeners = channels.entry(channel.into()).or_insert_with(|| {
            watch::Sender::new(Counts {
                own_message: own_message.into(),
                ..Counts::default()
            })
        });
        let counts = listeners.subscribe();
        let messages_at_start = counts.borrow().messages;
        Self {
            connection: connection.clone(),
            pub_sub,
            channel: channel.into(),
            counts,
            messages_at_start,
            subscribed_at_lapse: None,
            runtime: Handle::current(),
        }
    }

    /// Subscribes unless Redis has the subscription already, and forgets earlier wake-ups.
    pub async fn renew(&mut self) -> RedisResult<()> {
        let lapses = Some(self.counts.borrow_and_update().lapses);
        if self.subscribed_at_lapse != lapses {
            let (channel, is_plain) = (&*self.channel, self.pub_sub == PubSub::Plain);
            let subscribe = |link| async move {
                match link {
                    Link::Primary { mut redis, .. } => redis.subscribe(channel).await,
                    Link::Cluster(mut cluster) if is_plain => cluster.subscribe(channel).await,
                    Link::Cluster(mut cluster) => cluster.ssubscribe(channel).await,
                }
            };
            self.connection.request(subscribe).await?;
            self.subscribed_at_lapse = lapses;
        }
        Ok(())
    }

    /// How many messages have come so far.
    pub fn messages(&self) -> u64 {
        self.counts.borrow().messages - self.messages_at_start
    }

    /// When a message last came that was not our own.
    pub fn last_foreign_message(&self) -> Option<Instant> {
        self.counts.borrow().last_foreign_message
    }

    /// Completes at the next message, or when one may have been missed.
    pub async fn woken(&mut self) {
        // The sender stays in `Channels` for as long as we listen, so this cannot fail.
        let _ = self.counts.changed().await;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut channels = self.connection.dialer.channels.map();
        // Swapping our receiver out under the mutex keeps the count exact.
        self.counts = watch::channel(Counts::default()).1;
        let key = self.channel.as_bytes();
        if channels.get(key).is_some_and(|rest| !rest.is_closed()) {
            return;
        }
        channels.remove(key);
        drop(channels);

        let (connection, channel) = (self.connection.clone(), self.channel.clone());
        let is_plain = self.pub_sub == PubSub::Plain;
        self.runtime.spawn(async move {
            let channels = &connection.dialer.channels;
            if channels.map().contains_key(channel.as_bytes()) {
                return Ok(());
            }
            // Should a new listener still slip in first, Redis's confirmation is a lapse to it.
            let unsubscribe = |link| async move {
                match link {
                    Link::Primary { mut redis, .. } => redis.unsubscribe(&*channel).await,
                    Link::Cluster(mut cluster) if is_plain => cluster.unsubscribe(&*channel).await,
                    Link::Cluster(mut cluster) => cluster.sunsubscribe(&*channel).await,
                }
            };
            connection.request(unsubscribe).await
        });
    }
}
