//! A store and a platform's history, both in memory.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_adapter::{
    CatchUp, Failure, Intake,
    stand_in::{Journal, Shared},
};
use claw_protocol::{AccountId, Address, Chat, Event, Message, Sender, adapter::Gap};
use jiff::Timestamp;

#[derive(Default)]
pub(crate) struct World {
    pub journal: Shared<Journal>,
    pub history: Shared<History>,
}

#[derive(Default)]
pub(crate) struct History {
    pub messages: Vec<Event>,
    pub is_stalled: bool,
    pub failures: VecDeque<Failure>,
    /// The chat of each fetch so far.
    pub fetches: Vec<Chat>,
}

/// Returns a message whose id and time in seconds are both `number`.
pub(crate) fn message(chat: usize, number: usize) -> Event {
    let address =
        Address { account: AccountId::new("test", "default"), chat: Chat::group(chat.to_string()) };
    let at = Timestamp::from_second(number as i64).unwrap();
    Event::new(address, Sender::new("mei", ""), at, Message::new(number.to_string(), Vec::new()))
}

impl World {
    /// Returns a world in which chat 0 has the messages `numbers`, and only the first of them is stored.
    pub(crate) fn with_gap(numbers: Range<usize>) -> Self {
        let world = Self::default();
        world.journal.change(|journal| journal.events.push(message(0, numbers.start)));
        world
            .history
            .change(|history| history.messages.extend(numbers.map(|number| message(0, number))));
        world
    }

    pub(crate) fn intake(&self) -> Intake<'_> {
        Intake::new(Arc::new(self.journal.clone())).with_history(self)
    }

    /// Waits until `count` events are stored, and returns the numbers of all.
    pub(crate) async fn stored(&self, count: usize) -> Vec<usize> {
        let enough = self.journal.until(|journal| journal.events.len() >= count);
        tokio::time::timeout(Duration::from_secs(3600), enough)
            .await
            .expect("they were never stored");
        self.journal
            .borrow()
            .events
            .iter()
            .map(|event| event.message_id().as_str().parse().unwrap())
            .collect()
    }
}

#[async_trait]
impl CatchUp for World {
    fn chats(&self) -> usize {
        10
    }

    async fn fetch_missed(&self, gap: &Gap, missed: &mut Vec<Event>) -> Result<(), Failure> {
        self.history.change(|history| history.fetches.push(gap.chat.clone()));
        self.history.until(|history| !history.is_stalled).await;
        self.history.change(|state| {
            if let Some(failure) = state.failures.pop_front() {
                return Err(failure);
            }
            let is_missed =
                |event: &&Event| event.address.chat == gap.chat && event.at >= gap.since;
            missed.extend(state.messages.iter().filter(is_missed).cloned());
            Ok(())
        })
    }
}
