//! Any order of the single steps, repeats included, behaves like one variable that holds the owner.

use proptest::{collection::vec, prelude::*, test_runner::TestRunner};
use seckill::{
    connection::Connection,
    lock::steps::{self, Attempt},
};

use crate::rig::*;

#[derive(Debug, Clone, Copy)]
enum Step {
    Acquire,
    Renew,
    Release,
    Expire,
}

async fn play(redis: &mut Connection, script: Vec<(Step, &str)>) -> redis::RedisResult<()> {
    redis::cmd("FLUSHALL").exec_async(redis).await?;
    let (mut holder, mut last_token, lease) = (None, None, millis(600_000));
    for (step, who) in script {
        let is_holder = holder == Some(who);
        match step {
            Step::Acquire => match steps::try_acquire_fenced(redis, "door", who, lease).await? {
                Attempt::Acquired { token } => {
                    assert!((holder.is_none() || is_holder) && token > last_token);
                    (holder, last_token) = (Some(who), token);
                }
                Attempt::Held { time_left } => {
                    assert!(holder.is_some() && !is_holder && time_left.is_some());
                }
            },
            Step::Renew => assert_eq!(steps::renew(redis, "door", who, lease).await?, is_holder),
            Step::Release => {
                let woken = steps::release(redis, "door", who, redis.pub_sub()).await?;
                assert_eq!(woken.is_some(), is_holder);
                holder.take_if(|_| is_holder);
            }
            Step::Expire => {
                let mut expire = redis::cmd("PEXPIRE");
                expire.arg("door").arg(0).exec_async(redis).await?;
                holder = None;
            }
        }
    }
    Ok(())
}

#[test]
fn the_steps_agree_with_a_model() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let redis = runtime.block_on(redis());
    let connection = runtime.block_on(connect(redis.url()));
    let step = prop::sample::select(&[Step::Acquire, Step::Renew, Step::Release, Step::Expire]);
    let scripts = vec((step, prop::sample::select(&["ann", "bob", "cy"])), 1..30);
    let outcome = TestRunner::new(seeded(64)).run(&scripts, |script| {
        Ok(runtime.block_on(play(&mut connection.clone(), script))?)
    });
    outcome.unwrap();
}
