//! The messages that wait for one destination, oldest first.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::model::{DAY, Seconds, Time};

/// With this many waiting, a new alert is put in only once there is room.
const MOST: usize = 20_000;
/// How long a message that is refused goes on being offered.
pub const GIVEN_UP_AFTER: Seconds = 7 * DAY;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub number: u64,
    /// The alert or incident that it is about. Messages with one key never overtake each other.
    pub key: String,
    pub at: Time,
    pub body: String,
    /// How often it has been set aside.
    #[serde(skip)]
    pub refusals: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outbox {
    /// The number of the next message.
    pub next: u64,
    pub messages: VecDeque<Message>,
}

impl Outbox {
    pub fn push(&mut self, key: String, at: Time, body: String) {
        self.messages.push_back(Message { number: self.next, key, at, body, refusals: 0 });
        self.next += 1;
    }

    pub fn has_room(&self) -> bool {
        self.messages.len() < MOST
    }

    pub fn position(&self, number: u64) -> Option<usize> {
        self.messages.binary_search_by_key(&number, |message| message.number).ok()
    }
}
