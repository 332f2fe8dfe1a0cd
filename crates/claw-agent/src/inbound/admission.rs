//! Decides whether a message starts a turn. The decision is a pure function of the message and the settings.

use claw_protocol::{Event, Message, Segment, UserId};

use crate::{
    config::{GroupPolicy, Policy},
    text::find_word,
};

/// Why a message gets no turn.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Ignored {
    IdentityMismatch,
    OwnMessage,
    NotAllowed,
    FromBot,
    GroupNever,
    NotMentioned,
    AddressedToOtherBot,
    RateLimited,
    Loop,
    BacklogFull,
    Unsupported,
    Empty,
    NoticeOff,
    FriendRequest,
    UnknownMessage,
    Unchanged,
    OtherAccount,
}

/// The bots that the gateway knows on the message's channel.
pub(super) struct Bots<'a> {
    /// The account's own bot, once the platform has said who that is.
    pub(super) this: Option<&'a UserId>,
    pub(super) others: &'a [UserId],
}

impl Bots<'_> {
    /// Returns whether the platform says that `event` is for another bot than the connection's.
    pub(super) fn is_for_another(&self, event: &Event) -> bool {
        event.self_id.as_ref().zip(self.this).is_some_and(|(claimed, bot)| claimed != bot)
    }

    /// Returns whether `event` comes from any other bot, of this gateway or not.
    pub(super) fn is_sender_of(&self, event: &Event) -> bool {
        event.sender.is_bot || self.others.contains(&event.sender.id)
    }
}

impl Ignored {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::IdentityMismatch => "identity_mismatch",
            Self::OwnMessage => "own_message",
            Self::NotAllowed => "not_allowed",
            Self::FromBot => "from_bot",
            Self::GroupNever => "group_never",
            Self::NotMentioned => "not_mentioned",
            Self::AddressedToOtherBot => "addressed_to_other_bot",
            Self::RateLimited => "rate_limited",
            Self::Loop => "loop",
            Self::BacklogFull => "backlog_full",
            Self::Unsupported => "unsupported",
            Self::Empty => "empty",
            Self::NoticeOff => "notice_off",
            Self::FriendRequest => "friend_request",
            Self::UnknownMessage => "unknown_message",
            Self::Unchanged => "unchanged",
            Self::OtherAccount => "other_account",
        }
    }

    /// Returns whether a group message that was ignored for this reason is still shown as overheard talk.
    pub(super) fn is_audible(self) -> bool {
        !matches!(
            self,
            Self::IdentityMismatch
                | Self::OwnMessage
                | Self::NotAllowed
                | Self::Unsupported
                | Self::Empty
        )
    }
}

/// Decides whether the account accepts any message from this sender in this chat. `is_let_in` says whether a list or a pairing allows them.
pub(super) fn listens(
    event: &Event,
    policy: &Policy,
    bots: &Bots<'_>,
    is_let_in: bool,
) -> Result<(), Ignored> {
    let sender = &event.sender.id;
    if Some(sender) == bots.this {
        return Err(Ignored::OwnMessage);
    }

    if !policy.allow_bots && bots.is_sender_of(event) {
        return Err(Ignored::FromBot);
    }
    if !is_let_in {
        return Err(Ignored::NotAllowed);
    }
    Ok(())
}

/// Returns whether the message has nothing to answer: it has no quote, and holds only blank or invisible text.
pub(super) fn is_empty(message: &Message) -> bool {
    let is_blank = |c: char| {
        c.is_whitespace() || matches!(c, '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}')
    };
    let shows_nothing =
        |segment: &Segment| matches!(segment, Segment::Text(text) if text.chars().all(is_blank));
    message.quote.is_none() && message.segments.iter().all(shows_nothing)
}

/// Decides whether a message that passed [`listens`] is addressed to the agent.
pub(super) fn wakes(
    event: &Event,
    message: &Message,
    policy: &Policy,
    bots: &Bots<'_>,
) -> Result<(), Ignored> {
    if event.address.chat.is_private() {
        return Ok(());
    }
    let quoted = message.quote.as_ref().and_then(|quote| quote.sender.as_ref());
    let addressed = || message.mentions().chain(quoted.map(|sender| &sender.id));
    let for_another = || {
        addressed().any(|user| bots.others.contains(user))
            || quoted.is_some_and(|sender| sender.is_bot)
            || message.mentions_other_bot
    };
    match policy.group_policy {
        GroupPolicy::Never => Err(Ignored::GroupNever),
        _ if addressed().any(|user| Some(user) == bots.this) => Ok(()),
        GroupPolicy::Name if contains_name(message, &policy.names) => Ok(()),
        GroupPolicy::Open if for_another() => Err(Ignored::AddressedToOtherBot),
        GroupPolicy::Open => Ok(()),
        GroupPolicy::Mention | GroupPolicy::Name => Err(Ignored::NotMentioned),
    }
}

/// Returns whether a message that has got a turn was meant for the agent, whose bot is `bot`.
///
/// Under `group_policy: open` every message gets one, so there it must mention, quote or name the agent.
pub(crate) fn calls_agent(event: &Event, policy: &Policy, bot: Option<&UserId>) -> bool {
    if policy.group_policy != GroupPolicy::Open {
        return true;
    }
    let by_name = policy.clone().with_group_policy(GroupPolicy::Name);
    let bots = Bots { this: bot, others: &[] };
    event.message().is_some_and(|message| wakes(event, message, &by_name, &bots).is_ok())
}

/// Returns whether the message's text has one of `names`, in any case.
fn contains_name(message: &Message, names: &[String]) -> bool {
    message.segments.iter().any(|segment| {
        let Segment::Text(text) = segment else { return false };
        let text = text.to_lowercase();
        names.iter().any(|name| find_word(&text, &name.to_lowercase()).is_some())
    })
}

#[cfg(test)]
mod tests {
    use claw_protocol::{Quote, Sender};

    use super::*;
    use crate::config::DmPolicy;

    fn admit(policy: &Policy, chat: &str, sender: &str, message: Message) -> Result<(), Ignored> {
        let address = format!("qq:default:{chat}").parse().unwrap();
        let event = Event::new(
            address,
            Sender::new(sender, ""),
            jiff::Timestamp::UNIX_EPOCH,
            message.clone(),
        );
        let bots = Bots { this: Some(&"me".into()), others: &["other".into()] };
        listens(&event, policy, &bots, policy.lists(&event))
            .and_then(|()| wakes(&event, &message, policy, &bots))
    }

    fn message_of(segment: Segment) -> Message {
        Message::new("1", vec![segment])
    }

    #[test]
    fn each_group_policy_hears_what_it_should() {
        let mut reply = message_of(Segment::text("why?"));
        reply.quote.insert(Quote::new("0")).sender = Some(Sender::new("me", ""));
        let messages = [
            message_of(Segment::mention("me")),
            reply,
            message_of(Segment::text("小研在吗")),
            message_of(Segment::text("ask AL!")),
            message_of(Segment::text("also, lunch?")),
            message_of(Segment::MentionAll),
            message_of(Segment::mention("other")),
        ];
        for (group_policy, woken) in [
            (GroupPolicy::Never, 0),
            (GroupPolicy::Mention, 2),
            (GroupPolicy::Name, 4),
            (GroupPolicy::Open, 6),
        ] {
            let policy = Policy {
                group_policy,
                names: vec!["小研".into(), "Al".into()],
                ..Policy::default()
            };
            for (index, message) in messages.iter().enumerate() {
                assert_eq!(
                    admit(&policy, "group:1", "mei", message.clone()).is_ok(),
                    index < woken,
                    "{group_policy:?} {index}"
                );
            }
        }
    }

    #[test]
    fn lists_and_bots_are_checked_before_mentions() {
        let policy = Policy {
            dm_policy: DmPolicy::Allowlist,
            allow_from: vec!["mei".into()],
            admins: vec!["lin".into()],
            allow_groups: Some(vec!["1".into()]),
            ..Policy::default()
        };
        for (chat, sender, expected) in [
            ("private:mei", "mei", Ok(())),
            ("private:lin", "lin", Ok(())),
            ("private:bo", "bo", Err(Ignored::NotAllowed)),
            ("group:1", "bo", Ok(())),
            ("group:2", "lin", Err(Ignored::NotAllowed)),
            ("group:1", "other", Err(Ignored::FromBot)),
            ("group:1", "me", Err(Ignored::OwnMessage)),
        ] {
            assert_eq!(
                admit(&policy, chat, sender, message_of(Segment::mention("me"))),
                expected,
                "{sender} in {chat}"
            );
        }
    }
}
