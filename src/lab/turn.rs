//! Taking turns. A buyer is an ordinary future whose connection stops before each command until
//! the learner says so, which is how the shop's own code is stepped with no hooks in it.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex, MutexGuard},
    task::Poll,
};

use futures_util::future::BoxFuture;
use redis::{Cmd, ErrorKind, Pipeline, RedisFuture, Value, aio::ConnectionLike};

use super::{Answer, BuyerState, Exchange, Life, buyer::Done, exchange::Request};
use crate::connection::Connection;

/// What a buyer and its play share.
#[derive(Clone, Default)]
pub struct Seat(Arc<Mutex<Notes>>);

#[derive(Default)]
pub struct Notes {
    pub state: BuyerState,
    /// Of the turn that was last taken.
    pub exchange: Option<Exchange>,
    /// Whether that turn only found that the buyer has to wait.
    pub waited: bool,
}

impl Seat {
    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap()
    }

    /// Stops until the play takes `command` away. No waker is needed: the play polls right then.
    pub async fn turn(&self, command: &str) {
        self.notes().state.next = Some(command.into());
        poll_fn(|_| match self.notes().state.next {
            Some(_) => Poll::Pending,
            None => Poll::Ready(()),
        })
        .await;
    }

    pub fn note(&self, exchange: Exchange) {
        let mut notes = self.notes();
        notes.state.replies.push(exchange.reply.clone());
        notes.exchange = Some(exchange);
        notes.waited = false;
    }

    /// The buyer is about to repeat its last command, and so is exactly where it was before it.
    pub fn wait(&self) {
        let mut notes = self.notes();
        notes.state.replies.pop();
        notes.waited = true;
    }

    pub fn tell(&self, answer: Answer) {
        self.notes().state.answer = Some(answer);
    }

    /// Lets the buyer run until it wants another turn, or ends.
    pub async fn advance(&self, buyer: &mut BoxFuture<'static, Done>) -> Done {
        self.notes().state.next = None;
        poll_fn(|context| match buyer.as_mut().poll(context) {
            Poll::Pending if self.notes().state.next.is_some() => Poll::Ready(Ok(())),
            Poll::Pending => Poll::Pending,
            Poll::Ready(done) => {
                self.end(Life::Finished);
                Poll::Ready(done)
            }
        })
        .await
    }

    /// How a buyer came to its end has no bearing on what follows, so only its answer is kept.
    pub fn end(&self, life: Life) {
        let state = &mut self.notes().state;
        *state = BuyerState {
            life,
            answer: state.answer,
            ..BuyerState::default()
        };
    }
}

/// A connection to the real Redis that waits for its turn before each command.
#[derive(Clone)]
pub struct Stepped {
    pub redis: Connection,
    pub seat: Seat,
}

impl ConnectionLike for Stepped {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async move {
            let request = Request::of(command);
            self.seat.turn(&request.name).await;

            let mut reply = self.redis.req_packed_command(command).await?;
            // Left to the caller, loading a script would cost two more turns, on some days only.
            let unknown = matches!(&reply, Value::ServerError(error) if error.code() == "NOSCRIPT");
            if let Some(script) = request.script.filter(|_| unknown) {
                let script = redis::Script::new(script.text);
                script.load_async(&mut self.redis).await?;
                reply = self.redis.req_packed_command(command).await?;
            }
            self.seat.note(request.answered(&reply));
            Ok(reply)
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        _: &'a Pipeline,
        _: usize,
        _: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(async { Err((ErrorKind::Client, "a pipeline is not one step").into()) })
    }

    fn get_db(&self) -> i64 {
        self.redis.get_db()
    }
}
