//! The two platforms of a trial, behind the same few calls. A chat's number says which platform it is on.

use crate::stage::{ALICE, BOT, GROUP, Stage};

/// The first private chat on Telegram. The private chats below it are on QQ.
const FIRST_TELEGRAM_CHAT: i64 = 250_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Platform {
    /// It has a history in which the gateway can look for a send, but it never delivers a message twice.
    OneBot,
    /// It has no history, but it delivers a message again until the gateway acknowledges it.
    Telegram,
}

/// Where a user writes, and who that is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) chat: i64,
    pub(super) sender: i64,
    /// A topic of a chat on Telegram.
    pub(super) thread: Option<i64>,
}

/// What the bot has posted.
pub(super) struct Post {
    pub(super) id: i64,
    pub(super) chat: i64,
    pub(super) text: String,
}

impl Platform {
    pub(super) const ALL: [Self; 2] = [Self::OneBot, Self::Telegram];

    pub(super) fn of(chat: i64) -> Self {
        // Telegram's groups have negative ids, and QQ's start at `GROUP`.
        if chat < 0 || (FIRST_TELEGRAM_CHAT..GROUP).contains(&chat) {
            Self::Telegram
        } else {
            Self::OneBot
        }
    }

    pub(super) fn private_chats(self, count: usize) -> impl Iterator<Item = i64> + Clone {
        let first = if self == Self::Telegram { FIRST_TELEGRAM_CHAT } else { ALICE };
        (first..).take(count)
    }

    /// Waits for the `number`th post, counting from one.
    pub(super) async fn nth_post(self, stage: &Stage, number: usize) -> Post {
        match self {
            Self::OneBot => {
                let sent = stage.qq.nth_sent(number).await;
                Post { id: sent.id, chat: sent.chat, text: sent.text }
            }
            Self::Telegram => {
                let post = stage.telegram.nth_post(number).await;
                Post { id: post.id, chat: post.chat, text: post.text }
            }
        }
    }
}

impl Place {
    pub(super) const fn private(user: i64) -> Self {
        Self { chat: user, sender: user, thread: None }
    }

    /// Sends a message, and returns its id.
    pub(super) fn say(self, stage: &Stage, text: &str) -> i64 {
        match Platform::of(self.chat) {
            Platform::OneBot if self.chat >= GROUP => stage.qq.group(self.chat, self.sender, text),
            Platform::OneBot => stage.qq.private(self.sender, text),
            Platform::Telegram => {
                let mut message = stage.telegram.message(self.chat, text);
                message["from"]["id"] = self.sender.into();
                if let Some(thread) = self.thread {
                    message["message_thread_id"] = thread.into();
                    message["is_topic_message"] = true.into();
                }
                stage.telegram.deliver(BOT, "message", &message);
                message["message_id"].as_i64().unwrap()
            }
        }
    }
}

/// Returns chats on QQ, of which half are groups.
pub(super) fn qq_chats(count: usize) -> impl Iterator<Item = i64> {
    (0..).flat_map(|index| [GROUP + index, ALICE + index]).take(count)
}

/// Sends the `number`th message of `chat`, and returns its id.
pub(super) fn say(stage: &Stage, chat: i64, number: u32, text: &str) -> i64 {
    let mut place = Place::private(chat);
    if chat >= GROUP {
        // Three users take turns, or the loop guard would silence them.
        place.sender = ALICE + i64::from(number % 3);
    }
    place.say(stage, text)
}
