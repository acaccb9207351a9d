//! A queue that serves everyone who is already waiting as one batch, and never waits for more.
//!
//! A lone caller is served at once. Under load the queue fills while a batch is served, so the next
//! batch serves many for the price of one round trip. This is where the shop's speed comes from.

use std::{sync::Arc, time::Duration};

use tokio::{
    runtime::Handle,
    sync::{Semaphore, mpsc, oneshot},
    time::Instant,
};

use crate::domain::{Busy, Problem};

/// How long a request may wait in a queue.
pub const QUEUE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_QUEUE: usize = 8192;
/// Of a queue longer than this, a batch takes only a part. Postgres then works on the next part
/// while the server answers this one, where otherwise each would wait for the other.
const SHORT_QUEUE: usize = 100;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The most callers in one batch.
    pub size: usize,
    /// The most batches that are served at once.
    pub at_once: usize,
}

impl Limits {
    /// A second batch at once would only compete for the same row, and make both smaller.
    pub const BATCHED: Self = Self {
        size: 1000,
        at_once: 1,
    };
    pub const ONE_BY_ONE: Self = Self {
        size: 1,
        at_once: 64,
    };
}

/// A queue of questions `Q` that get answers `A`. It ends when dropped, after serving the rest.
pub struct Batcher<Q, A> {
    queue: mpsc::Sender<Waiter<Q, A>>,
}

struct Waiter<Q, A> {
    question: Q,
    deadline: Instant,
    reply: oneshot::Sender<Result<A, Problem>>,
}

impl<Q: Send + 'static, A: Send + 'static> Batcher<Q, A> {
    /// `serve` gives one answer for each question, in order, or one problem for all. It must
    /// limit its own time.
    pub fn spawn<F>(
        runtime: &Handle,
        limits: Limits,
        serve: impl Fn(Vec<Q>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<A>, Problem>> + Send + 'static,
    {
        let (queue, mut waiting) = mpsc::channel::<Waiter<Q, A>>(MAX_QUEUE);
        runtime.spawn(async move {
            let running = Arc::new(Semaphore::new(limits.at_once));
            while let Ok(place) = running.clone().acquire_owned().await {
                let size = (waiting.len() / 2).max(SHORT_QUEUE).min(limits.size);
                let mut waiters = Vec::new();
                if waiting.recv_many(&mut waiters, size).await == 0 {
                    break;
                }

                // Time-outs happen here and not in `ask`. A caller that gave up by itself could
                // not know whether its question had been served.
                let now = Instant::now();
                for late in waiters.extract_if(.., |waiter| waiter.deadline < now) {
                    _ = late.reply.send(Err(Problem::Busy(Busy::QueueTooSlow)));
                }
                if waiters.is_empty() {
                    continue;
                }

                let (questions, replies) =
                    waiters.into_iter().map(|w| (w.question, w.reply)).unzip();
                let answers = serve(questions);
                tokio::spawn(async move {
                    answer(replies, answers.await);
                    drop(place);
                });
            }
        });
        Self { queue }
    }

    pub async fn ask(&self, question: Q) -> Result<A, Problem> {
        self.ask_until(Instant::now() + QUEUE_TIMEOUT, question)
            .await
    }

    /// Answers `Busy` if the queue is full, or if the question is still in it at the `deadline`.
    pub async fn ask_until(&self, deadline: Instant, question: Q) -> Result<A, Problem> {
        let (reply, answer) = oneshot::channel();
        let waiter = Waiter {
            question,
            deadline,
            reply,
        };
        self.queue
            .try_send(waiter)
            .map_err(|_| Problem::Busy(Busy::QueueFull))?;
        answer.await.unwrap_or(Err(Problem::OutcomeUnknown))
    }
}

fn answer<A>(replies: Vec<oneshot::Sender<Result<A, Problem>>>, answers: Result<Vec<A>, Problem>) {
    match answers {
        Ok(answers) => {
            for (reply, answer) in replies.into_iter().zip(answers) {
                _ = reply.send(Ok(answer));
            }
        }
        Err(problem) => {
            for reply in replies {
                _ = reply.send(Err(problem.clone()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    /// Tells each caller its question, and the size of its batch.
    fn echo(size: usize) -> Batcher<usize, (usize, usize)> {
        Batcher::spawn(
            &Handle::current(),
            Limits { size, at_once: 1 },
            async |questions: Vec<usize>| {
                Ok(questions
                    .iter()
                    .map(|&question| (question, questions.len()))
                    .collect())
            },
        )
    }

    #[tokio::test]
    async fn callers_who_wait_together_share_a_batch_and_get_their_own_answers() {
        let batcher = echo(2);
        let answers = join_all((0..3).map(|question| batcher.ask(question))).await;
        assert_eq!(answers, [Ok((0, 2)), Ok((1, 2)), Ok((2, 1))]);
    }

    #[tokio::test]
    async fn a_caller_who_waited_too_long_is_busy_and_not_served() {
        let (batcher, past) = (echo(2), Instant::now() - Duration::from_secs(1));
        let answers = tokio::join!(batcher.ask_until(past, 0), batcher.ask(1));
        assert_eq!(
            answers,
            (Err(Problem::Busy(Busy::QueueTooSlow)), Ok((1, 1)))
        );
    }

    #[tokio::test]
    async fn a_full_queue_refuses_at_once() {
        let batcher = echo(1000);
        let mut callers =
            Vec::from_iter((0..MAX_QUEUE).map(|question| Box::pin(batcher.ask(question))));
        assert!(
            callers
                .iter_mut()
                .all(|caller| caller.now_or_never().is_none())
        );
        assert_eq!(
            batcher.ask(0).now_or_never(),
            Some(Err(Problem::Busy(Busy::QueueFull)))
        );
    }
}
