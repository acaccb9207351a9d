//! Holds the current link, and replaces it with one dial however many commands are waiting.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use redis::{ErrorKind, RedisResult};
use tokio::task::AbortHandle;

use super::{
    Address,
    dial::{Event, Link},
    subscription::Channels,
    within,
};

/// Enough to get past a few silent nodes of a cluster.
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// Keeps a stream of commands from dialling a dead server in a tight loop.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// Links are numbered, so that a late complaint about an old one does not cost us its successor.
type Numbered = (u64, Link);
type Dial = Shared<BoxFuture<'static, RedisResult<Numbered>>>;

pub(super) struct Dialer {
    pub address: Address,
    pub channels: Channels,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    link: Option<Numbered>,
    dial: Option<(AbortHandle, Dial)>,
    dials: u64,
}

impl Dialer {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            channels: Channels::default(),
            state: Mutex::default(),
        }
    }

    pub async fn link(self: &Arc<Self>) -> RedisResult<Numbered> {
        let dial = {
            let mut state = self.state();
            match &state.link {
                Some(link) => return Ok(link.clone()),
                None => self.dial(&mut state),
            }
        };
        dial.await
    }

    /// Acts on what link `number` reported, or on what a command found out about it.
    pub fn report(self: &Arc<Self>, number: u64, event: Event) {
        if let Event::Push(push) = event {
            return self.channels.deliver(&push);
        }
        let mut state = self.state();
        if state.link.as_ref().is_none_or(|link| link.0 != number) {
            return;
        }
        if let Event::Doubtful = event {
            drop(self.dial(&mut state));
        } else {
            tracing::warn!(address = %self.address, "lost the connection to Redis");
            // A finished dial holds a copy of its link, which would keep the socket open.
            state.dial.take_if(|(task, _)| task.is_finished());
            state.link = None;
            self.channels.lapse();
        }
    }

    /// The dial under way, or a new one. It is a task, so it outlasts a caller who gives up.
    fn dial(self: &Arc<Self>, state: &mut State) -> Dial {
        if let Some((task, dial)) = &state.dial
            && !task.is_finished()
        {
            return dial.clone();
        }
        state.dials += 1;
        let number = state.dials;
        let (dialer, weak) = (self.clone(), Arc::downgrade(self));
        let report = move |event| {
            if let Some(dialer) = weak.upgrade() {
                dialer.report(number, event);
            }
        };
        let task = tokio::spawn(async move {
            let dialed = within(DIAL_TIMEOUT, Link::dial(&dialer.address, report)).await;
            if dialed.is_err() {
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
            let link = dialed?;
            dialer.state().link = Some((number, link.clone()));
            dialer.channels.lapse();
            Ok((number, link))
        });
        let handle = task.abort_handle();
        let dial = task.map(|joined| {
            joined.unwrap_or_else(|_| Err((ErrorKind::Io, "the runtime is shutting down").into()))
        });
        state.dial.insert((handle, dial.boxed().shared())).1.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic under this mutex")
    }
}
