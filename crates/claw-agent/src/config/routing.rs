//! Which agent takes a message.

use std::{collections::BTreeSet, fmt};

use claw_protocol::{Address, AgentId, ChatId, UserId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::written_id::{names_chat, names_sender};

/// Routes the messages that match it to one agent. A message must meet every condition that is given.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rule {
    /// The agent that takes the messages.
    pub agent_id: AgentId,
    /// Only messages from these people.
    #[serde(default)]
    pub sender_ids: Vec<UserId>,
    /// Only messages in these chats.
    #[serde(default)]
    pub chat_ids: Vec<ChatId>,
    /// Only messages that this account receives.
    pub account_id: Option<String>,
    /// Only messages on this channel.
    pub channel: Option<String>,
    /// Makes this agent the default, which takes the messages that match no other rule.
    #[serde(default)]
    pub default: bool,
    /// The name that `claw why` shows for a rule that does not come from the config's `bindings`.
    #[serde(skip)]
    pub label: Option<String>,
}

/// How specific a rule is. If several rules match, the one whose tier is listed first wins.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum Tier {
    /// The rule names the sender.
    Sender,
    /// It names the chat.
    Chat,
    /// It names the account.
    Account,
    /// It names only the channel.
    Channel,
    /// Nothing more specific applies.
    Default,
}

/// The routing rules, and the default agent for messages that match none of them.
///
/// ```
/// use claw_agent::{Routes, Rule};
///
/// let mut rule = Rule::new("support");
/// rule.chat_ids.push("300001".into());
/// let routes = Routes::new(vec![rule], "main");
///
/// let route = routes.route(&"onebot:default:group:300001".parse().unwrap(), &"200001".into());
/// assert_eq!(route.agent.as_str(), "support");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Routes {
    rules: Vec<Rule>,
    default: AgentId,
}

/// Where a message goes, and why.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Route {
    /// The agent that takes it.
    pub agent: AgentId,
    /// The tier that decided.
    pub tier: Tier,
    /// The index of the rule that decided, unless it was the default.
    pub rule: Option<usize>,
    label: Option<String>,
}

impl Rule {
    /// Returns a rule with no condition yet.
    pub fn new(agent_id: impl Into<AgentId>) -> Self {
        let agent_id = agent_id.into();
        Self {
            agent_id,
            sender_ids: vec![],
            chat_ids: vec![],
            account_id: None,
            channel: None,
            default: false,
            label: None,
        }
    }

    /// Returns the tier of its most specific condition.
    pub fn tier(&self) -> Tier {
        match self {
            Self { sender_ids, .. } if !sender_ids.is_empty() => Tier::Sender,
            Self { chat_ids, .. } if !chat_ids.is_empty() => Tier::Chat,
            Self { account_id: Some(_), .. } => Tier::Account,
            Self { channel: Some(_), .. } => Tier::Channel,
            _ => Tier::Default,
        }
    }

    fn matches(&self, address: &Address, sender: &UserId) -> bool {
        let sender_matches = self.sender_ids.is_empty()
            || self.sender_ids.iter().any(|id| names_sender(id, address, sender));
        sender_matches && self.matches_place(address)
    }

    /// Returns whether a message at `address` meets every condition but that on its sender.
    fn matches_place(&self, address: &Address) -> bool {
        let chat_matches =
            self.chat_ids.is_empty() || self.chat_ids.iter().any(|id| names_chat(id, address));
        let account_matches =
            self.account_id.as_ref().is_none_or(|name| name == address.account.name());
        let channel_matches =
            self.channel.as_ref().is_none_or(|channel| channel == address.account.channel());
        chat_matches && account_matches && channel_matches
    }

    claw_protocol::setters! {
        list with_sender_ids(sender_ids: UserId);
        list with_chat_ids(chat_ids: ChatId);
        some_into with_account_id(account_id: String);
        some_into with_channel(channel: String);
        set with_default(default: bool);
        some_into with_label(label: String);
    }
}

impl Routes {
    /// Returns routes that follow `rules`, and give all other messages to `default`.
    pub fn new(rules: Vec<Rule>, default: impl Into<AgentId>) -> Self {
        Self { rules, default: default.into() }
    }

    /// Returns the route of the most specific rule that matches. Among equally specific rules, the first one wins.
    pub fn route(&self, address: &Address, sender: &UserId) -> Route {
        let rules = self.rules.iter().enumerate();
        let matching =
            rules.filter(|(_, rule)| rule.tier() != Tier::Default && rule.matches(address, sender));
        match matching.min_by_key(|(_, rule)| rule.tier()) {
            Some((index, rule)) => Route {
                agent: rule.agent_id.clone(),
                tier: rule.tier(),
                rule: Some(index),
                label: rule.label.clone(),
            },
            None => {
                Route { agent: self.default.clone(), tier: Tier::Default, rule: None, label: None }
            }
        }
    }

    /// Returns each agent that takes some sender's messages at `address`.
    pub(crate) fn agents_at(&self, address: &Address) -> BTreeSet<&AgentId> {
        let rules = self.rules.iter().filter(|rule| rule.tier() != Tier::Default);
        let (for_some, for_all): (Vec<_>, Vec<_>) = rules
            .filter(|rule| rule.matches_place(address))
            .partition(|rule| rule.tier() == Tier::Sender);
        let for_the_rest = for_all.into_iter().min_by_key(|rule| rule.tier());
        let for_the_rest = for_the_rest.map_or(&self.default, |rule| &rule.agent_id);
        for_some.into_iter().map(|rule| &rule.agent_id).chain([for_the_rest]).collect()
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tier = match self.tier {
            Tier::Sender => "sender",
            Tier::Chat => "chat",
            Tier::Account => "account",
            Tier::Channel => "channel",
            Tier::Default => "default",
        };
        match (&self.label, self.rule) {
            (Some(label), _) => f.write_str(label),
            (None, Some(index)) => write!(f, "bindings[{index}], by {tier}"),
            (None, None) => f.write_str("the default agent"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_tier_wins_in_any_order() {
        let mut rules = vec![
            Rule { channel: Some("qq".into()), ..Rule::new("channel") },
            Rule { account_id: Some("front".into()), ..Rule::new("account") },
            Rule { chat_ids: vec!["1".into()], channel: Some("qq".into()), ..Rule::new("chat") },
            Rule { sender_ids: vec!["bob".into()], ..Rule::new("sender") },
        ];
        for _ in 0..rules.len() {
            rules.rotate_left(1);
            let routes = Routes::new(rules.clone(), "default");
            for (address, sender, agent) in [
                ("qq:front:group:1", "bob", "sender"),
                ("qq:front:group:1", "mei", "chat"),
                ("qq:front:group:2", "mei", "account"),
                ("qq:lead:group:2", "mei", "channel"),
                ("slack:lead:group:1", "mei", "default"),
            ] {
                assert_eq!(
                    routes.route(&address.parse().unwrap(), &sender.into()).agent.as_str(),
                    agent
                );
            }
        }
    }
}
