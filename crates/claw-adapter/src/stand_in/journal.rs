//! A stand-in for the engine's side of an adapter.

use async_trait::async_trait;
use claw_protocol::{
    Event, UserId,
    adapter::{Ack, BadInput, Gap, Inbox, LastSeen, Link, Refused},
};

use super::Shared;

/// What an adapter has reported. A [`Shared`] one is an [`Inbox`] that, like the engine, stores a repeated event only
/// once, and knows each chat's last message.
#[derive(Default)]
#[non_exhaustive]
pub struct Journal {
    /// The stored events, in order.
    pub events: Vec<Event>,
    /// How many events were dropped as repeats.
    pub repeats: usize,
    /// The stored gaps.
    pub gaps: Vec<Gap>,
    /// The bot's id.
    pub bot: Option<UserId>,
    /// The last state of the link.
    pub link: Option<Link>,
    /// The reports of bad input.
    pub bad_inputs: Vec<BadInput>,
    /// While this is set, nothing is stored.
    pub refuse: Option<Refused>,
    /// How many events were refused.
    pub refusals: usize,
}

#[async_trait]
impl Inbox for Shared<Journal> {
    fn submit(&self, event: Event) -> Result<Ack, Refused> {
        let is_same = |old: &Event| {
            old.message_id() == event.message_id()
                && old.key == event.key
                && old.address == event.address
        };
        let refusal = self.change(|journal| {
            match journal.refuse {
                Some(_) => journal.refusals += 1,
                None if journal.events.iter().any(is_same) => journal.repeats += 1,
                None => journal.events.push(event.clone()),
            }
            journal.refuse
        });
        match refusal {
            None => Ok(Box::pin(async { Ok(()) })),
            // The engine learns only later that the store is down.
            Some(Refused::Store) => Ok(Box::pin(async { Err(Refused::Store) })),
            Some(refused) => Err(refused),
        }
    }

    fn identify(&self, bot: UserId) {
        self.change(|journal| journal.bot = Some(bot));
    }

    fn link(&self, link: Link) {
        self.change(|journal| journal.link = Some(link));
    }

    fn bad_input(&self, kind: BadInput, _: &str) {
        self.change(|journal| journal.bad_inputs.push(kind));
    }

    async fn recent_chats(&self, limit: usize) -> Result<Vec<LastSeen>, Refused> {
        let mut chats = Vec::<LastSeen>::new();
        for event in self.borrow().events.iter().rev().filter(|event| event.message().is_some()) {
            let chat = &event.address.chat;
            if chats.len() < limit && chats.iter().all(|seen| seen.chat != *chat) {
                chats.push(LastSeen::new(chat.clone(), event.message_id().clone(), event.at));
            }
        }
        Ok(chats)
    }

    async fn gaps(&self) -> Result<Vec<Gap>, Refused> {
        Ok(self.borrow().gaps.clone())
    }

    async fn save_gaps(&self, gaps: Vec<Gap>) -> Result<(), Refused> {
        if self.borrow().refuse == Some(Refused::Store) {
            return Err(Refused::Store);
        }
        self.change(|journal| journal.gaps = gaps);
        Ok(())
    }
}
