//! Turns `@name` in the agent's text into a mention of the group member who has that name.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use claw_protocol::Segment;
use hashlink::LruCache;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    account::Account,
    connection::ActionError,
    limits::{
        MAX_CACHED_GROUPS, MAX_MEMBERS, MAX_NAME_CHARS, MAX_NAMED_MENTIONS, MEMBERS_MEMORY,
        MEMBERS_RETRY, SEND_LOOKUP_TIMEOUT,
    },
    lock,
    markdown::Span,
    wire::Field,
};

/// The words that address a whole group. They stay text even if a member has taken one as a name.
const EVERYONE: [&str; 4] = ["all", "everyone", "全体成员", "所有人"];

/// The members of the groups in which the agent has lately written a name.
pub(crate) struct MemberCache(Mutex<LruCache<i64, Cached>>);

struct Cached {
    /// `None` if the list could not be fetched.
    members: Option<Arc<Members>>,
    expires_at: Instant,
}

/// The QQ number for each name in a group. It is `None` for a name that several members share, and for the bot's own.
#[derive(Default)]
pub(crate) struct Members(HashMap<String, Option<i64>>);

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Member<'a> {
    user_id: Field<'a>,
    card: Field<'a>,
    nickname: Field<'a>,
}

impl MemberCache {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(LruCache::new(MAX_CACHED_GROUPS)))
    }

    /// Drops the list of `group`, which has changed.
    pub(crate) fn forget(&self, group: i64) {
        lock(&self.0).remove(&group);
    }
}

/// Returns whether `spans` have an `@` that could begin a mention.
pub(crate) fn has_candidate(spans: &[Span]) -> bool {
    spans.iter().any(|span| matches!(span, Span::Prose(text) if candidates(text).next().is_some()))
}

/// Returns the members of `group`, or `None` if the implementation does not give them.
pub(crate) async fn members(account: &Account, group: i64) -> Option<Arc<Members>> {
    if let Some(cached) = lock(&account.members.0).get(&group)
        && Instant::now() < cached.expires_at
    {
        return cached.members.clone();
    }
    let (members, kept_for) = match fetch_members(account, group).await {
        Ok(members) => (Some(Arc::new(members)), MEMBERS_MEMORY),
        // The send is about to fail too, and its next try should ask again.
        Err(ActionError::NotConnected | ActionError::Lost | ActionError::Busy) => return None,
        Err(error) => {
            tracing::warn!(account = %account.id, group, "names stay text, since the group's members are unknown: {error}");
            (None, MEMBERS_RETRY)
        }
    };
    let cached = Cached { members: members.clone(), expires_at: Instant::now() + kept_for };
    lock(&account.members.0).insert(group, cached);
    members
}

async fn fetch_members(account: &Account, group: i64) -> Result<Members, ActionError> {
    let action = "get_group_member_list";
    let params = json!({ "group_id": group });
    let data = account.calls.call_within(SEND_LOOKUP_TIMEOUT, action, params).await?;
    let listed: Vec<Field<'_>> =
        data.field().parse().ok_or_else(|| ActionError::unreadable(action))?;
    // A part of the list could make a shared name look like one member's.
    if listed.len() > MAX_MEMBERS {
        return Err(ActionError::Invalid(format!("the group has over {MAX_MEMBERS} members")));
    }
    let mut members = Members::default();
    for member in listed.into_iter().filter_map(Field::object::<Member<'_>>) {
        let user = member.user_id.int().filter(|user| *user > 0 && Some(user) != account.bot.get());
        for name in [member.card, member.nickname].into_iter().filter_map(Field::non_empty) {
            members.add(name.trim(), user);
        }
    }
    Ok(members)
}

impl Members {
    /// Returns `spans` with a mention in place of each `@name` that names one member.
    pub(crate) fn mention(&self, spans: Vec<Span>) -> Vec<Span> {
        let mut mentioned = Vec::new();
        let mut count = 0;
        for span in spans {
            let Span::Prose(text) = &span else {
                mentioned.push(span);
                continue;
            };
            let prose = |range| text.get(range).filter(|text: &&str| !text.is_empty());
            let mut taken = 0;
            for (at, after) in candidates(text) {
                if at < taken || count == MAX_NAMED_MENTIONS {
                    continue;
                }
                let Some((name, user)) = self.named_at_start(after) else { continue };
                mentioned.extend(prose(taken..at).map(|text| Span::Prose(text.into())));
                mentioned.push(Span::Other(Segment::mention(user.to_string())));
                taken = at + 1 + name.len();
                count += 1;
            }
            mentioned.extend(prose(taken..text.len()).map(|text| Span::Prose(text.into())));
        }
        mentioned
    }

    fn add(&mut self, name: &str, user: Option<i64>) {
        if (1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
            let owner = self.0.entry(name.into()).or_insert(user);
            if *owner != user {
                *owner = None;
            }
        }
    }

    /// Returns the longest name that `text` starts with, and its owner. If that name is shared, a shorter one does not
    /// take its place.
    fn named_at_start<'a>(&self, text: &'a str) -> Option<(&'a str, i64)> {
        let ends = text.char_indices().take(MAX_NAME_CHARS).map(|(at, c)| at + c.len_utf8());
        let splits = ends.filter_map(|end| text.split_at_checked(end));
        let whole_names = splits.filter(|(name, rest)| !runs_on(name, rest));
        let (name, owner) =
            whole_names.filter_map(|(name, _)| Some((name, *self.0.get(name)?))).last()?;
        Some((name, owner?))
    }
}

/// Returns the offset of each `@` that could begin a mention, and the text after it.
fn candidates(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices('@').filter_map(|(at, _)| {
        let before = text.get(..at)?;
        let after = text.get(at + 1..)?;
        let is_in_address = before.ends_with(|c: char| is_in_word(c) || c == '/');
        let is_everyone = EVERYONE.iter().any(|word| {
            let split = after.split_at_checked(word.len());
            split.is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(word) && !runs_on(start, rest)
            })
        });
        let has_name = after.starts_with(|c: char| !c.is_whitespace());
        (has_name && !is_in_address && !is_everyone).then_some((at, after))
    })
}

/// Returns whether `name` is only the start of a longer word or of a domain, as `Ann` is in `Anna` and `qq` in `qq.com`.
fn runs_on(name: &str, rest: &str) -> bool {
    let rest = rest.strip_prefix(['.', '-']).unwrap_or(rest);
    name.ends_with(is_in_word) && rest.starts_with(is_in_word)
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
