//! Getting a lock: queue in this process, take it over from the last holder or win it in Redis.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    Error, Guard, Lock,
    acquisition::{Acquisition, QueueState},
    error::RETRY_PAUSE,
    listener::Listener,
    scripts::Attempt,
};

/// A waiter sits out an outage of this length, which is enough for a usual failover.
const MAX_OUTAGE: Duration = Duration::from_secs(30);
/// How long replicas have to acknowledge. It must fit in a command's time-out.
const REPLICA_WAIT_MS: u32 = 500;

impl Lock {
    /// Waits until the lock is ours. Fails if Redis stays out of reach for 30 seconds.
    pub async fn acquire(&self) -> Result<Guard, Error> {
        let guard = self.acquire_by(None).await?;
        Ok(guard.expect("only a deadline ends a wait without the lock"))
    }

    /// Tries once. `None` if the lock is taken, or others in this process are waiting for it.
    pub async fn try_acquire(&self) -> Result<Option<Guard>, Error> {
        self.acquire_within(Duration::ZERO).await
    }

    /// Waits for the lock, and gives `None` after `longest_wait`. A try that is under way by then
    /// is finished first.
    pub async fn acquire_within(&self, longest_wait: Duration) -> Result<Option<Guard>, Error> {
        let deadline = Instant::now().checked_add(longest_wait);
        self.acquire_by(deadline).await
    }

    async fn acquire_by(&self, deadline: Option<Instant>) -> Result<Option<Guard>, Error> {
        let Some(mut front) = self.locks.0.queues.wait(&self.key.name, deadline).await else {
            return Ok(None);
        };
        match front.state.handed_over.take() {
            Some(left) if left.can_serve(self.terms) => return Ok(Some(Guard::new(left, front))),
            // If this fails, its drop keeps trying, and we wait like anybody else.
            Some(left) => drop(left.release_from(&mut front).await),
            None => {}
        }
        let won = self.contend(&mut front.state, deadline).await?;
        Ok(won.map(|won| Guard::new(won, front)))
    }

    /// Tries in Redis, and again after each release, until the deadline.
    async fn contend(
        &self,
        state: &mut QueueState,
        deadline: Option<Instant>,
    ) -> Result<Option<Acquisition>, Error> {
        let patience = || deadline.map_or(Duration::MAX, |deadline| deadline - Instant::now());
        let listener = &mut state.listener;
        let mut acquisition = Acquisition::new(&self.key, self.terms);
        loop {
            let time_left = match self.try_after_others(listener, &mut acquisition).await {
                Ok(Attempt::Acquired { .. }) => {
                    state.failing_since = None;
                    return Ok(Some(acquisition));
                }
                Ok(Attempt::Held { time_left }) => time_left,
                Err(error) if error.is_transient() => {
                    let outage = state.failing_since.get_or_insert_with(Instant::now);
                    if patience() <= RETRY_PAUSE || outage.elapsed() > MAX_OUTAGE {
                        return Err(error);
                    }
                    sleep(RETRY_PAUSE).await;
                    continue;
                }
                Err(error) => return Err(error),
            };
            state.failing_since = None;
            if patience().is_zero() {
                return Ok(None);
            }
            if listener.is_started() {
                // A holder that dies publishes nothing, and neither do some libraries.
                let look_again = self.key.look_again();
                let expiry = time_left.unwrap_or(look_again) + Duration::from_millis(1);
                listener.wait(expiry.min(look_again).min(patience())).await;
            } else {
                // Subscribe and try again at once, since the release may have come in between.
                listener.start(&self.key);
            }
        }
    }

    async fn try_after_others(
        &self,
        listener: &mut Listener,
        acquisition: &mut Acquisition,
    ) -> Result<Attempt, Error> {
        listener.let_others_go_first(&self.key).await?;
        listener.prepare().await?;

        let sent = Instant::now();
        let may_have_been = std::mem::replace(&mut acquisition.may_be_in_redis, true);
        let (owner, lease) = (&acquisition.ownership.owner, self.terms.lease.length());
        let attempt = self.key.try_acquire(owner, lease, self.terms.fenced).await;
        match &attempt {
            Ok(Attempt::Acquired { token }) => {
                if self.terms.replicas > 0 {
                    self.wait_for_replicas(acquisition).await?;
                }
                acquisition.token = *token;
                acquisition.begin(sent)?;
            }
            // It may have run, with only the reply lost.
            Err(error) if !error.is_connection_refusal() => {}
            _ => acquisition.may_be_in_redis = may_have_been,
        }
        Ok(attempt?)
    }

    async fn wait_for_replicas(&self, acquisition: &Acquisition) -> Result<(), Error> {
        let wanted = self.terms.replicas;
        // One pipeline, so that on a cluster WAIT goes to the lock's own primary.
        let mut pipeline = redis::pipe();
        let touch = self.key.scripts().touch;
        let (name, owner) = (self.name(), &acquisition.ownership.owner);
        pipeline.cmd("EVAL").arg(touch).arg(1).arg(name).arg(owner);
        pipeline.cmd("WAIT").arg(wanted).arg(REPLICA_WAIT_MS);
        let mut redis = self.locks.0.redis_for_waits.clone();
        match pipeline.query_async(&mut redis).await? {
            (false, _) => Err(acquisition.ownership.lost()),
            (true, acknowledged) if acknowledged < wanted => Err(Error::NotReplicated {
                acknowledged,
                wanted,
            }),
            (true, _) => Ok(()),
        }
    }
}
