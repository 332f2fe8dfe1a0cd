//! The settings that mean the same on every channel.

use std::time::Duration;

use claw_protocol::{ChatId, Event, NoticeKind, UserId, reply::ReplyRules};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::written_id::names_chat;

/// Whom an account listens to, and how it answers.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// Who is answered in private.
    pub dm_policy: DmPolicy,
    /// The users who are answered under `dm_policy: allowlist` or `pairing`, in addition to `admins`.
    pub allow_from: Vec<UserId>,
    /// What wakes the agent in a group.
    pub group_policy: GroupPolicy,
    /// If set, the only groups that the account listens to.
    pub allow_groups: Option<Vec<ChatId>>,
    /// Words that wake the agent under `group_policy: name`.
    pub names: Vec<String>,
    /// The people who run this bot.
    pub admins: Vec<UserId>,
    /// Whether other bots can wake the agent.
    pub allow_bots: bool,
    /// How many overheard group lines go with the next turn. With 0, such talk is neither shown nor indexed, and there is
    /// no `chat_history`.
    #[schemars(range(max = 200))]
    pub context_messages: u32,
    /// What happens to messages that arrive during a turn.
    pub queue: QueueMode,
    /// A turn starts once its sender has been quiet for this many milliseconds, and within five times that. Their
    /// messages become one turn.
    #[schemars(range(max = 30_000))]
    pub debounce_ms: u32,
    /// For this many seconds after someone addressed the agent in a group, or was answered, their messages wake it
    /// without a mention, unless they speak to someone else.
    #[schemars(range(max = 3600))]
    pub attention_s: u32,
    /// The most turns in an hour that the agent takes unasked in one group, each when the talk there pauses.
    #[schemars(range(max = 120))]
    pub chime_in_per_hour: u32,
    /// The events other than messages that give the agent a turn.
    pub notices: Vec<NoticeKind>,
    /// How many reminders a person may have in a chat whose preset lacks `cron`.
    #[schemars(range(max = 20))]
    pub reminders_per_member: u32,
    /// How an answer becomes chat messages.
    pub reply: ReplyRules,
    /// Whether the first part of an answer quotes the message that it answers.
    pub reply_to_message: bool,
    /// A reaction to put on a message when work on it starts, where the platform allows.
    pub react_emoji: Option<String>,
    /// Limits on how fast messages are accepted and sent.
    pub limits: FloodLimits,
    /// Whether to log answers instead of sending them.
    pub dry_run: bool,
    /// Whether the agent's replies are held as drafts, until a person sends or drops them.
    pub review: bool,
    /// How many seconds a draft waits for that before it expires.
    #[schemars(range(min = 1, max = 2_592_000))]
    pub review_ttl_s: u32,
}

/// Who is answered in private.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DmPolicy {
    /// Anyone is answered.
    Open,
    /// Only the users in `allow_from` and `admins` are answered.
    Allowlist,
    /// Like `allowlist`, and also strangers whose code the operator has approved with `claw pair`.
    Pairing,
}

/// What happens to messages that arrive during a turn.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QueueMode {
    /// Each message gets a turn of its own.
    Each,
    /// One sender's waiting messages get one turn together.
    Collect,
    /// Like `collect`, and a further message from that sender also joins their running turn.
    Steer,
}

/// What wakes the agent in a group.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GroupPolicy {
    /// A mention of the bot, or a reply to it.
    Mention,
    /// A mention, a reply, or one of `names` in the text.
    Name,
    /// Every message that is not meant for another bot.
    Open,
    /// The agent never answers in groups.
    Never,
}

/// Limits on how fast messages are accepted and sent. Zero means no limit.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FloodLimits {
    /// The most turns that one sender can start in a minute.
    pub messages_per_minute: u32,
    /// The most messages that the account sends in a second.
    #[schemars(range(min = 0))]
    pub sends_per_second: f64,
}

impl FloodLimits {
    claw_protocol::setters! {
        set with_messages_per_minute(messages_per_minute: u32);
        set with_sends_per_second(sends_per_second: f64);
    }
}

impl Policy {
    pub(crate) fn is_admin(&self, user: &UserId) -> bool {
        self.admins.contains(user)
    }

    pub(crate) fn debounce(&self) -> Duration {
        Duration::from_millis(self.debounce_ms.into())
    }

    /// Returns whether one sender's waiting messages get a turn together.
    pub(crate) fn collects(&self) -> bool {
        self.queue != QueueMode::Each || self.debounce_ms > 0
    }

    /// Returns whether the allow lists in the config admit the event's sender in its chat.
    pub(crate) fn lists(&self, event: &Event) -> bool {
        let sender = &event.sender.id;
        let chat = &event.address.chat;
        if chat.is_private() {
            self.dm_policy == DmPolicy::Open
                || self.allow_from.contains(sender)
                || self.admins.contains(sender)
        } else {
            let groups = self.allow_groups.as_ref();
            groups.is_none_or(|groups| groups.iter().any(|id| names_chat(id, &event.address)))
        }
    }

    claw_protocol::setters! {
        set with_dm_policy(dm_policy: DmPolicy);
        list with_allow_from(allow_from: UserId);
        set with_group_policy(group_policy: GroupPolicy);
        some with_allow_groups(allow_groups: Vec<ChatId>);
        list with_names(names: String);
        list with_admins(admins: UserId);
        set with_allow_bots(allow_bots: bool);
        set with_context_messages(context_messages: u32);
        set with_queue(queue: QueueMode);
        set with_debounce_ms(debounce_ms: u32);
        set with_attention_s(attention_s: u32);
        set with_chime_in_per_hour(chime_in_per_hour: u32);
        list with_notices(notices: NoticeKind);
        set with_reminders_per_member(reminders_per_member: u32);
        set with_reply(reply: ReplyRules);
        set with_reply_to_message(reply_to_message: bool);
        some_into with_react_emoji(react_emoji: String);
        set with_limits(limits: FloodLimits);
        set with_dry_run(dry_run: bool);
        set with_review(review: bool);
        set with_review_ttl_s(review_ttl_s: u32);
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            dm_policy: DmPolicy::Open,
            allow_from: Vec::new(),
            group_policy: GroupPolicy::Mention,
            allow_groups: None,
            names: Vec::new(),
            admins: Vec::new(),
            allow_bots: false,
            context_messages: 10,
            queue: QueueMode::Each,
            debounce_ms: 0,
            attention_s: 0,
            chime_in_per_hour: 0,
            notices: Vec::new(),
            reminders_per_member: 0,
            reply: ReplyRules::default(),
            reply_to_message: false,
            react_emoji: None,
            limits: FloodLimits::default(),
            dry_run: false,
            review: false,
            review_ttl_s: 86_400,
        }
    }
}

impl Default for FloodLimits {
    fn default() -> Self {
        Self { messages_per_minute: 20, sends_per_second: 2.0 }
    }
}
