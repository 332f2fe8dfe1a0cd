//! The engine's part in a chat that has a sending window, and the check of such a window.

use claw_protocol::{Chat, Draft, MessageId, ReplySlot, Segment, adapter::SendError};
use jiff::Timestamp;

use super::{Counterpart, Fixture};

impl<C: Counterpart> Fixture<C> {
    /// Sends once. In a chat that has a window, the draft goes as a reply to the newest event, in the slot of its key.
    pub(super) async fn try_send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        let events = self.inbox.events().into_iter().filter(|event| event.address.chat == *chat);
        let handle = events.filter_map(|event| event.reply_handle).next_back();
        let mut draft = draft.clone();
        if let Some(handle) = handle {
            let mut slots = self.slots.lock().unwrap();
            let send = (handle.clone(), key.to_owned());
            if !slots.contains(&send) {
                slots.push(send.clone());
            }
            let earlier =
                slots.iter().filter(|(own, _)| *own == handle).take_while(|it| **it != send);
            draft.slot = Some(ReplySlot::new(&handle, earlier.count() as u32 + 1, Timestamp::MAX));
        }
        self.adapter.send(chat, &draft, key).await
    }

    pub(super) async fn a_window_takes_its_sends_and_then_says_that_it_is_shut(&self) {
        for chat in [&self.cast.private, &self.cast.group] {
            let Some(rule) = self.adapter.window(chat) else { continue };
            let before = self.platform.posted().len();
            let draft = self.answer(chat, vec![Segment::text("again")]).await;
            for number in 0..rule.sends {
                self.send(chat, &draft, &format!("k{number}")).await;
            }
            if rule.drops_repeats {
                self.send(chat, &draft, "k0").await;
            }
            let sent = self.try_send(chat, &draft, "one too many").await;
            assert!(matches!(sent, Err(SendError::WindowShut(_))), "{sent:?}");
            assert_eq!(self.platform.posted().len() - before, rule.sends as usize);
        }
    }
}
