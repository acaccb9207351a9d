//! A lock's name, and the names that go with it in Redis. They are the ones Redisson uses.

use super::error::Error;

const MAX_NAME_BYTES: usize = 1024;

pub(super) fn channel(name: &str) -> String {
    beside("redisson_lock__channel", name)
}

pub(super) fn token_key(name: &str) -> String {
    beside("redisson_lock_token", name)
}

/// A name in the lock's cluster slot. Redis hashes only what stands in the first pair of braces.
fn beside(prefix: &str, name: &str) -> String {
    match name.contains('{') {
        true => [prefix, ":", name].concat(),
        false => [prefix, ":{", name, "}"].concat(),
    }
}

pub(super) fn check(name: &str) -> Result<(), Error> {
    match name.len() {
        0 => Err(Error::EmptyName),
        1..=MAX_NAME_BYTES => Ok(()),
        bytes => Err(Error::NameTooLong { bytes }),
    }
}

/// Stray braces would put the lock's channel and counter in another slot than the lock.
pub(super) fn check_braces(name: &str) -> Result<(), Error> {
    let same_slot = match name.split_once('{') {
        Some((_, rest)) => rest.find('}').is_some_and(|length| length > 0),
        None => !name.contains('}'),
    };
    match same_slot {
        true => Ok(()),
        false => Err(Error::StrayBrace { name: name.into() }),
    }
}
