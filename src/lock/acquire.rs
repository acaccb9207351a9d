//! Getting a lock: queue in this process, take it over from the last holder or win it in Redis.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    Error, Guard, LOOK_AGAIN, Lock, RETRY_PAUSE,
    hold::Hold,
    line::Front,
    listener::Listener,
    steps::{self, Attempt},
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
        let Some(mut turn) = self.locks.0.lines.turn(&self.name, deadline).await else {
            return Ok(None);
        };
        match turn.front.handed_over.take() {
            Some(hold) if hold.can_serve(self) => return Ok(Some(Guard::new(hold, turn))),
            // If this fails, the hold's drop keeps trying, and we wait like anybody else.
            Some(hold) => drop(hold.release_from(&mut turn).await),
            None => {}
        }
        let hold = self.contend(&mut turn.front, deadline).await?;
        Ok(hold.map(|hold| Guard::new(hold, turn)))
    }

    /// Tries in Redis, and again after each release, until the deadline.
    async fn contend(
        &self,
        front: &mut Front,
        deadline: Option<Instant>,
    ) -> Result<Option<Hold>, Error> {
        let patience = || deadline.map_or(Duration::MAX, |deadline| deadline - Instant::now());
        let listener = &mut front.listener;
        let mut hold = Hold::new(self);
        loop {
            let time_left = match self.try_in_turn(listener, &mut hold).await {
                Ok(Attempt::Acquired { .. }) => {
                    front.failing_since = None;
                    return Ok(Some(hold));
                }
                Ok(Attempt::Held { time_left }) => time_left,
                Err(error) if error.is_passing() => {
                    let outage = front.failing_since.get_or_insert_with(Instant::now);
                    if patience() <= RETRY_PAUSE || outage.elapsed() > MAX_OUTAGE {
                        return Err(error);
                    }
                    sleep(RETRY_PAUSE).await;
                    continue;
                }
                Err(error) => return Err(error),
            };
            front.failing_since = None;
            if patience().is_zero() {
                return Ok(None);
            }
            if listener.is_started() {
                // A holder that dies publishes nothing, and neither does another library's.
                let expiry = time_left.unwrap_or(LOOK_AGAIN) + Duration::from_millis(1);
                listener.wait(expiry.min(LOOK_AGAIN).min(patience())).await;
            } else {
                // Subscribe and try again at once, since the release may have come in between.
                listener.start(&self.redis(), &self.name);
            }
        }
    }

    async fn try_in_turn(
        &self,
        listener: &mut Listener,
        hold: &mut Hold,
    ) -> Result<Attempt, Error> {
        let (mut redis, lease) = (self.redis(), self.terms.lease.length());
        listener.let_others_go_first(&redis, &self.name).await?;
        listener.prepare().await?;

        let sent = Instant::now();
        let may_have_been = std::mem::replace(&mut hold.may_be_in_redis, true);
        let owner = &hold.tenure.owner;
        let attempt = match self.terms.fenced {
            true => steps::try_acquire_fenced(&mut redis, &self.name, owner, lease).await,
            false => steps::try_acquire(&mut redis, &self.name, owner, lease).await,
        };
        match &attempt {
            Ok(Attempt::Acquired { token }) => {
                if self.terms.replicas > 0 {
                    self.wait_for_replicas(hold).await?;
                }
                hold.token = *token;
                hold.begin(sent)?;
            }
            // It may have run, with only the reply lost.
            Err(error) if !error.is_connection_refusal() => {}
            _ => hold.may_be_in_redis = may_have_been,
        }
        Ok(attempt?)
    }

    async fn wait_for_replicas(&self, hold: &Hold) -> Result<(), Error> {
        let wanted = self.terms.replicas;
        // One pipeline, so that on a cluster WAIT goes to the lock's own primary.
        let mut pipeline = redis::pipe();
        let touch = include_str!("../../lua/lock/touch.lua");
        let (name, owner) = (self.name(), &hold.tenure.owner);
        pipeline.cmd("EVAL").arg(touch).arg(1).arg(name).arg(owner);
        pipeline.cmd("WAIT").arg(wanted).arg(REPLICA_WAIT_MS);
        let mut redis = self.locks.0.redis_for_waits.clone();
        match pipeline.query_async(&mut redis).await? {
            (false, _) => Err(hold.tenure.lost()),
            (true, acknowledged) if acknowledged < wanted => Err(Error::NotReplicated {
                acknowledged,
                wanted,
            }),
            (true, _) => Ok(()),
        }
    }
}
