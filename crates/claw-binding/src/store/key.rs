//! How the memory store names a message.

use claw_protocol::{AccountId, MessageRef};
use smallvec::SmallVec;

/// A [`MessageRef`] packed into one buffer, which is stored inline unless the ids are long.
///
/// With many bindings, a dispatch spends most of its time waiting for memory. Comparing this key avoids following the
/// four pointers of a `MessageRef`.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Key(SmallVec<[u8; 48]>);

/// No UTF-8 text holds this byte.
const SEPARATOR: u8 = 0xff;

impl Key {
    pub(super) fn new(MessageRef { account, chat, id }: &MessageRef) -> Self {
        let mut bytes = SmallVec::new();
        for part in [account.channel(), account.name(), chat.as_str(), id.as_str()] {
            bytes.extend_from_slice(part.as_bytes());
            bytes.push(SEPARATOR);
        }
        Self(bytes)
    }

    pub(super) fn message(&self) -> MessageRef {
        let mut parts = self.0.split(|byte| *byte == SEPARATOR).flat_map(str::from_utf8);
        let [channel, name, chat, id] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        MessageRef { account: AccountId::new(channel, name), chat: chat.into(), id: id.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_gives_its_message_back() {
        for id in ["", "7", "ÿ:\0群", &"x".repeat(100)] {
            let message =
                MessageRef { account: AccountId::new("a", ""), chat: id.into(), id: id.into() };
            assert_eq!(Key::new(&message).message(), message);
        }
    }
}
