//! The lessons, in the order in which they are taught. Each is a Rust file and a Markdown file.

mod failover;
mod frozen_holder;
mod immortal_lock;
mod lost_unit;
mod lost_update;
mod minus_eight;
mod same_owner;
mod slow_holder;
mod two_servers;
mod wrong_unlock;

pub static LESSONS: &[super::Lesson] = &[
    minus_eight::LESSON,
    lost_update::LESSON,
    two_servers::LESSON,
    immortal_lock::LESSON,
    same_owner::LESSON,
    wrong_unlock::LESSON,
    slow_holder::LESSON,
    frozen_holder::LESSON,
    failover::LESSON,
    lost_unit::LESSON,
];

/// What lessons are written with.
mod prelude {
    pub(super) use crate::{
        domain::Strategy,
        gate::Owner,
        lab::{
            Answer, Faults, Lesson, Life, Move, Scene, Variant,
            buyer::{Done, LabBuyer, must_retry},
            source::{self, source},
        },
        strategy::{lua, no_lock::read_check_decrement},
    };
}
