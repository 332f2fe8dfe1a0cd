//! Policies that hold in single chats, in place of their account's.

use claw_protocol::{Address, ChatId};

use super::{Policy, written_id::names_chat};

/// The chats of one account that have policies of their own.
///
/// ```
/// use claw_agent::{ChatPolicies, GroupPolicy, Policy};
///
/// let open = Policy::default().with_group_policy(GroupPolicy::Open);
/// let chats = ChatPolicies::default().with("group:300001", open.clone());
/// assert_eq!(chats.get(&"onebot:default:group:300001".parse()?), Some(&open));
/// assert_eq!(chats.get(&"onebot:default:group:300002".parse()?), None);
/// # Ok::<(), claw_protocol::ParseIdError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatPolicies(Vec<(ChatId, Policy)>);

impl ChatPolicies {
    /// Adds the whole policy of `chat`, which is a bare id, `group:ID`, `group:ID#THREAD` or `private:ID`.
    #[must_use]
    pub fn with(mut self, chat: impl Into<ChatId>, policy: Policy) -> Self {
        self.0.push((chat.into(), policy));
        self
    }

    /// Returns the policy at `address`, if it has its own. That of a thread wins over that of its chat.
    pub fn get(&self, address: &Address) -> Option<&Policy> {
        self.position(address).and_then(|position| self.policies().nth(position))
    }

    /// Returns every policy, in the order in which they were added.
    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.0.iter().map(|(_, policy)| policy)
    }

    /// Returns the place in [`policies`](Self::policies) of the one at `address`.
    pub(crate) fn position(&self, address: &Address) -> Option<usize> {
        let matching = self.0.iter().enumerate().filter(|(_, (chat, _))| names_chat(chat, address));
        let names_thread = |chat: &ChatId| *chat != address.chat.id && chat.as_str().contains('#');
        matching.max_by_key(|(_, (chat, _))| names_thread(chat)).map(|(position, _)| position)
    }
}
