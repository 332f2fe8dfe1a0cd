//! Where a message is: which account, which chat, which thread.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{ChatId, MessageId, ThreadId};

/// One bot on one platform, written `channel:name`. Neither half may hold a colon.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct AccountId {
    channel: Arc<str>,
    name: Arc<str>,
}

/// Whether a chat has one reader or many.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum ChatKind {
    /// One person and the bot.
    Private,
    /// Anything that more than one person can read.
    Group,
}

/// One conversation of an account, written `group:ID`, `private:ID` or `group:ID#THREAD`.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub struct Chat {
    /// Private or group. On QQ the two kinds share one range of numbers.
    pub kind: ChatKind,
    /// The platform's id for the chat.
    pub id: ChatId,
    /// The thread, where the platform has them.
    pub thread: Option<ThreadId>,
}

/// A chat as one account sees it, written `channel:account:group:ID`.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Address {
    /// The bot.
    pub account: AccountId,
    /// The conversation.
    pub chat: Chat,
}

/// Names one message. Telegram and Slack ids repeat between chats, so `id` alone is never a key.
///
/// It has no thread: a reaction or a quote names a message without saying which thread it is in.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct MessageRef {
    /// The bot that saw the message.
    pub account: AccountId,
    /// The chat that holds it.
    pub chat: ChatId,
    /// The platform's id for it.
    pub id: MessageId,
}

/// The error for text that is not a valid account, chat or address.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("`{text}` is not of the form {form}")]
pub struct ParseIdError {
    text: String,
    form: &'static str,
}

impl AccountId {
    /// Names the account `name` of the platform `channel`.
    pub fn new(channel: &str, name: &str) -> Self {
        Self { channel: channel.into(), name: name.into() }
    }

    /// Returns the platform's name, such as `onebot`.
    pub fn channel(&self) -> &str {
        &self.channel
    }

    /// Returns the account's name within its channel.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Chat {
    /// A private chat.
    pub fn private(id: impl Into<ChatId>) -> Self {
        Self { kind: ChatKind::Private, id: id.into(), thread: None }
    }

    /// A group chat.
    pub fn group(id: impl Into<ChatId>) -> Self {
        Self { kind: ChatKind::Group, id: id.into(), thread: None }
    }

    /// Narrows the chat to one of its threads.
    #[must_use]
    pub fn in_thread(self, thread: impl Into<ThreadId>) -> Self {
        Self { thread: Some(thread.into()), ..self }
    }

    /// Returns whether only one person reads this chat.
    pub fn is_private(&self) -> bool {
        self.kind == ChatKind::Private
    }
}

impl Address {
    /// Returns a name for a file or a folder that belongs to this chat, and to no other.
    pub fn file_name(&self) -> String {
        // Capitals are escaped too, since some file systems ignore case.
        let mut name = String::with_capacity(64);
        for byte in self.to_string().bytes() {
            match byte {
                b':' => name.push('.'),
                b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => name.push(byte.into()),
                _ => name += &format!("%{byte:02x}"),
            }
        }
        name
    }

    /// Returns whether `other` is in the same chat of the same account, whatever their threads.
    pub fn is_same_chat(&self, other: &Self) -> bool {
        self.account == other.account
            && self.chat.kind == other.chat.kind
            && self.chat.id == other.chat.id
    }

    /// Names the message `id` in this chat.
    pub fn message(&self, id: impl Into<MessageId>) -> MessageRef {
        MessageRef { account: self.account.clone(), chat: self.chat.id.clone(), id: id.into() }
    }
}

impl fmt::Display for AccountId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // This is cheaper than `write!`, and every message has its address written a dozen times.
        [self.channel(), ":", self.name()].into_iter().try_for_each(|piece| f.write_str(piece))
    }
}

impl fmt::Display for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_private() { "private:" } else { "group:" })?;
        // A platform's id may contain `#`, which here separates the thread, so it is escaped.
        match self.id.as_str() {
            id if id.contains(['%', '#']) => {
                f.write_str(&id.replace('%', "%25").replace('#', "%23"))?
            }
            id => f.write_str(id)?,
        }
        self.thread.as_ref().map_or(Ok(()), |thread| write!(f, "#{thread}"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.account, self.chat)
    }
}

fn parse_account(text: &str) -> Option<AccountId> {
    let (channel, name) = text.split_once(':')?;
    let is_valid = !channel.is_empty() && !name.is_empty() && !name.contains(':');
    is_valid.then(|| AccountId::new(channel, name))
}

fn parse_chat(text: &str) -> Option<Chat> {
    let (kind, rest) = match text.split_once(':')? {
        ("private", rest) => (ChatKind::Private, rest),
        ("group", rest) => (ChatKind::Group, rest),
        _ => return None,
    };
    let (id, thread) = match rest.split_once('#') {
        Some((id, thread)) => (id, Some(thread.into())),
        None => (rest, None),
    };
    if id.is_empty() {
        return None;
    }
    let id = id.replace("%23", "#").replace("%25", "%");
    Some(Chat { kind, id: id.into(), thread })
}

fn parse_address(text: &str) -> Option<Address> {
    let (second_colon, _) = text.match_indices(':').nth(1)?;
    let (account, rest) = text.split_at_checked(second_colon)?;
    let chat = rest.strip_prefix(':')?;
    Some(Address { account: parse_account(account)?, chat: parse_chat(chat)? })
}

/// Implements `FromStr` and serde for a type that is stored as the text that it displays.
macro_rules! impl_text_form {
    ($name:ident, $parse:ident, $form:literal) => {
        impl FromStr for $name {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                $parse(text).ok_or_else(|| ParseIdError { text: text.to_owned(), form: $form })
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

impl_text_form!(AccountId, parse_account, "channel:account");
impl_text_form!(Chat, parse_chat, "group:ID or private:ID");
impl_text_form!(Address, parse_address, "channel:account:group:ID or channel:account:private:ID");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_survive_being_written_down() {
        for id in ["300001", "a:b", "a#b", "%23", "群#%25"] {
            for chat in
                [Chat::private(id), Chat::group(id), Chat::group(id).in_thread("1700.000100#x")]
            {
                let address = Address { account: AccountId::new("slack", "lead"), chat };
                assert_eq!(address.to_string().parse(), Ok(address));
            }
        }
    }

    #[test]
    fn a_wrong_address_says_the_right_form() {
        for text in [
            "",
            "onebot:default",
            "onebot:default:room:1",
            "onebot::group:1",
            "onebot:default:group:",
        ] {
            let error = text.parse::<Address>().unwrap_err();
            assert!(error.to_string().contains("channel:account:group:ID"), "{error}");
        }
    }
}
