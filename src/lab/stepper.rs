//! Runs a buyer one step at a time.
//!
//! A buyer is an ordinary future. Its connection to Redis pauses before each command until the
//! learner steps it, so the shop's own code needs no hooks for the lab.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex, MutexGuard},
    task::Poll,
};

use futures_util::future::BoxFuture;
use redis::{Cmd, ErrorKind, Pipeline, RedisFuture, Value, aio::ConnectionLike};

use super::{Answer, BuyerState, Exchange, Life, buyer::Done, exchange::RedisCommand};
use crate::connection::Connection;

/// A buyer uses this to pause, and its play uses it to let the buyer go on.
#[derive(Clone, Default)]
pub struct Stepper(Arc<Mutex<StepperNotes>>);

#[derive(Default)]
pub struct StepperNotes {
    pub state: BuyerState,
    /// The command and the reply of the last step.
    pub exchange: Option<Exchange>,
    /// Whether that step only found that the buyer has to wait.
    pub waited: bool,
}

impl Stepper {
    pub fn notes(&self) -> MutexGuard<'_, StepperNotes> {
        self.0.lock().unwrap()
    }

    /// Pauses until the play steps this buyer. No waker is needed, because the play polls the buyer
    /// as soon as it has cleared `next`.
    pub async fn pause_before(&self, command: &str) {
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

    /// StepperNotes that the buyer will repeat its last command. The reply is forgotten, so that the
    /// search sees the same state as before that command.
    pub fn wait(&self) {
        let mut notes = self.notes();
        notes.state.replies.pop();
        notes.waited = true;
    }

    pub fn tell(&self, answer: Answer) {
        self.notes().state.answer = Some(answer);
    }

    /// Lets the buyer run until it pauses before its next command, or ends.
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

    /// Keeps only the buyer's answer, because nothing else about it can affect later moves.
    pub fn end(&self, life: Life) {
        let state = &mut self.notes().state;
        *state = BuyerState {
            life,
            answer: state.answer,
            ..BuyerState::default()
        };
    }
}

/// A connection to the real Redis that pauses before each command.
#[derive(Clone)]
pub struct SteppedRedis {
    pub redis: Connection,
    pub stepper: Stepper,
}

impl ConnectionLike for SteppedRedis {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async move {
            let request = RedisCommand::of(command);
            self.stepper.pause_before(&request.name).await;

            let mut reply = self.redis.req_packed_command(command).await?;
            // The script is loaded within this step. Otherwise a play would have two more steps
            // whenever Redis did not know the script yet.
            let unknown = matches!(&reply, Value::ServerError(error) if error.code() == "NOSCRIPT");
            if let Some(script) = request.script.filter(|_| unknown) {
                let script = redis::Script::new(script.text);
                script.load_async(&mut self.redis).await?;
                reply = self.redis.req_packed_command(command).await?;
            }
            self.stepper.note(request.answered(&reply));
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
