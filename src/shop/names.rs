//! What buyers are called in front of each other.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use super::Shop;
use crate::domain::{Buyer, Nickname, Problem};

const MANNERS: &str = "Bold Brave Brisk Calm Cheery Clever Daring Eager Fleet Gentle Happy Jolly Keen \
    Lively Lucky Merry Nimble Plucky Quick Quiet Snappy Spry Sunny Swift Witty Zippy";
const ANIMALS: &str = "Badger Bison Crane Dolphin Falcon Ferret Finch Fox Gecko Hare Heron Ibis Koala \
    Lemur Lynx Marten Newt Otter Owl Panda Puffin Robin Seal Tapir Tiger Walrus Wombat Wren Yak";

/// The nickname, or else a made-up name that stays the same. A buyer's own id is never shown to
/// others: it may be an email address.
pub fn public_name(buyer: &Buyer, nickname: Option<&Nickname>) -> String {
    if let Some(nickname) = nickname {
        return nickname.to_string();
    }
    let mut dice =
        fastrand::Rng::with_seed(BuildHasherDefault::<DefaultHasher>::new().hash_one(buyer));
    let words = [MANNERS, ANIMALS].map(|words| dice.choice(Vec::from_iter(words.split(' '))));
    words.map(Option::unwrap_or_default).join(" ")
}

impl Shop {
    pub async fn nickname(&self, guest: &Buyer) -> Result<Option<Nickname>, Problem> {
        Ok(self
            .nicknames(std::slice::from_ref(guest))
            .await?
            .remove(guest))
    }

    /// Those of the guests who have picked one.
    pub async fn nicknames(&self, guests: &[Buyer]) -> Result<HashMap<Buyer, Nickname>, Problem> {
        Ok(HashMap::from_iter(
            self.stores.ledger.nicknames(guests).await?,
        ))
    }

    /// `None` goes back to the made-up name.
    pub async fn set_nickname(
        &self,
        guest: &Buyer,
        nickname: Option<&Nickname>,
    ) -> Result<(), Problem> {
        self.stores.ledger.set_nickname(guest, nickname).await
    }
}
