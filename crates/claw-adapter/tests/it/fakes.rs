//! A store and a platform's history, both in memory.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_adapter::{CatchUp, Failure, Intake, stand_in::Shared};
use claw_protocol::{
    AccountId, Address, Chat, Event, Message, Sender, UserId,
    adapter::{Ack, BadInput, Gap, Inbox, LastSeen, Link, Refused},
};
use jiff::Timestamp;

/// Like the journal, it stores a repeated event only once.
#[derive(Clone, Default)]
pub(crate) struct World(pub Shared<State>);

#[derive(Default)]
pub(crate) struct State {
    pub stored: Vec<Event>,
    pub gaps: Vec<Gap>,
    pub refusal: Option<Refused>,
    pub refusals: usize,
    pub bad_inputs: usize,
    pub links: Vec<Link>,
    /// All that the platform has.
    pub history: Vec<Event>,
    pub is_history_stalled: bool,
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
        let history: Vec<_> = numbers.map(|number| message(0, number)).collect();
        Self(Shared::new(State { stored: history[..1].into(), history, ..State::default() }))
    }

    pub(crate) fn intake(&self) -> Intake<'_> {
        Intake::new(Arc::new(self.clone())).with_history(self)
    }

    /// Waits until `count` events are stored, and returns the numbers of all.
    pub(crate) async fn stored(&self, count: usize) -> Vec<usize> {
        let enough = self.0.until(|state| state.stored.len() >= count);
        tokio::time::timeout(Duration::from_secs(3600), enough)
            .await
            .expect("they were never stored");
        self.0
            .borrow()
            .stored
            .iter()
            .map(|event| event.message_id().as_str().parse().unwrap())
            .collect()
    }
}

#[async_trait]
impl Inbox for World {
    fn submit(&self, event: Event) -> Result<Ack, Refused> {
        self.0.change(|state| {
            state.refusals += usize::from(state.refusal.is_some());
            let result = match state.refusal {
                Some(Refused::Store) => Err(Refused::Store),
                Some(at_once) => return Err(at_once),
                None if state.stored.contains(&event) => Ok(()),
                None => {
                    state.stored.push(event);
                    Ok(())
                }
            };
            Ok(Box::pin(async move { result }) as Ack)
        })
    }

    fn identify(&self, _: UserId) {}

    fn link(&self, link: Link) {
        self.0.change(|state| state.links.push(link));
    }

    fn bad_input(&self, _: BadInput, _: &str) {
        self.0.change(|state| state.bad_inputs += 1);
    }

    async fn recent_chats(&self, limit: usize) -> Result<Vec<LastSeen>, Refused> {
        let mut chats = Vec::<LastSeen>::new();
        for event in self.0.borrow().stored.iter().rev() {
            if chats.len() < limit && chats.iter().all(|seen| seen.chat != event.address.chat) {
                chats.push(LastSeen::new(
                    event.address.chat.clone(),
                    event.message_id().clone(),
                    event.at,
                ));
            }
        }
        Ok(chats)
    }

    async fn gaps(&self) -> Result<Vec<Gap>, Refused> {
        Ok(self.0.borrow().gaps.clone())
    }

    async fn save_gaps(&self, gaps: Vec<Gap>) -> Result<(), Refused> {
        self.0.change(|state| match state.refusal {
            Some(Refused::Store) => Err(Refused::Store),
            _ => {
                state.gaps = gaps;
                Ok(())
            }
        })
    }
}

#[async_trait]
impl CatchUp for World {
    fn chats(&self) -> usize {
        10
    }

    async fn fetch_missed(&self, gap: &Gap, missed: &mut Vec<Event>) -> Result<(), Failure> {
        self.0.change(|state| state.fetches.push(gap.chat.clone()));
        self.0.until(|state| !state.is_history_stalled).await;
        self.0.change(|state| {
            if let Some(failure) = state.failures.pop_front() {
                return Err(failure);
            }
            let is_missed =
                |event: &&Event| event.address.chat == gap.chat && event.at >= gap.since;
            missed.extend(state.history.iter().filter(is_missed).cloned());
            Ok(())
        })
    }
}
