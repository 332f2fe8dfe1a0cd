//! The rules that find an anchor among one conversation's recent lines. Nothing here reads a clock, locks or logs.

use std::{collections::VecDeque, sync::Arc};

use claw_protocol::{MessageId, UserId};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Anchor, Level, Line,
    names::{Edges, is_recognisable},
};

/// The last lines of one chat and thread: who spoke to whom and when, and none of their words.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Recent {
    limit: usize,
    /// Oldest first.
    lines: VecDeque<PastLine>,
}

/// Why a line has no explicit or inferred anchor.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{}", self.as_str())]
#[non_exhaustive]
pub enum Unresolved {
    /// No remembered line is from the sender or to them.
    Stranger,
    /// The last such line is older than [`Recent::WINDOW`].
    Lapsed,
}

/// What is remembered of one line.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
struct PastLine {
    id: MessageId,
    sender: UserId,
    name: Option<Arc<str>>,
    at: Timestamp,
    to: Audience,
}

/// Whom a line was for.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Audience {
    Anyone,
    /// The line named nobody, but continued an exchange with this person.
    Presumably(UserId),
    Only(UserId),
}

impl Recent {
    /// How many lines are kept by default.
    pub const LINES: usize = 64;
    /// How long after its last line an exchange can go on without naming anyone.
    pub const WINDOW: SignedDuration = SignedDuration::from_mins(5);

    /// Keeps at most `lines` lines.
    pub fn with_limit(lines: usize) -> Self {
        Self { limit: lines, lines: VecDeque::new() }
    }

    /// Remembers `line`, and forgets the oldest if there is no room. A repeat changes nothing.
    pub fn observe(&mut self, line: &Line) {
        let Some(id) = &line.id else { return };
        if self.limit == 0 || self.position(line).is_some() {
            return;
        }
        // A person's lines share one copy of their id and name.
        let earlier = self.lines.iter().rfind(|seen| seen.sender == line.sender);
        let name = earlier.and_then(|seen| seen.name.clone()).filter(|name| **name == line.name);
        let seen = PastLine {
            id: id.clone(),
            sender: earlier.map_or(&line.sender, |seen| &seen.sender).clone(),
            name: name.or_else(|| is_recognisable(&line.name).then(|| line.name.as_str().into())),
            at: line.at,
            to: self.audience(line),
        };
        let len = self.lines.len();
        if len >= self.limit {
            self.lines.drain(..=len - self.limit);
        } else if len == self.lines.capacity() {
            // The buffer doubles as usual, but never grows past the limit.
            self.lines.reserve_exact(len.max(2).min(self.limit - len));
        }
        self.lines.push_back(seen);
    }

    /// Finds the explicit or inferred anchor of `line`. If it was observed, only the lines before it count.
    ///
    /// # Errors
    ///
    /// Returns why the line has no anchor: its sender is in none of the remembered lines, or the last of those is too
    /// old.
    pub fn resolve(&self, line: &Line) -> Result<Anchor, Unresolved> {
        let anchor =
            |level, id: &MessageId, reason| Anchor { level, message_id: id.clone(), reason };
        if let Some(parent) = &line.parent {
            return Ok(anchor(Level::Explicit, parent, "it quotes that message"));
        }
        let past = self.lines.range(..self.position(line).unwrap_or(self.lines.len())).rev();
        let addressed = addressees(past.clone(), line).find_map(|addressee| {
            past.clone().find(|seen| seen.sender == *addressee && seen.is_open_to(&line.sender))
        });
        let (seen, reason) = match addressed {
            Some(seen) => (seen, "the last that its addressee said to the sender, or to all"),
            None => (last_exchange(past, line)?, "the sender's last exchange"),
        };
        Ok(anchor(Level::Inferred, &seen.id, reason))
    }

    /// Returns the one person whom `line`, which has not been observed, is probably for.
    ///
    /// That is whom it mentions, names or quotes, or else the sender's partner in an exchange that is still going on.
    pub fn addressee(&self, line: &Line) -> Option<UserId> {
        match self.audience(line) {
            Audience::Anyone => None,
            Audience::Presumably(user) | Audience::Only(user) => Some(user),
        }
    }

    /// Returns the index of `line`, if it was observed. The time is compared too, since some platforms' ids are hashes
    /// that collide.
    fn position(&self, line: &Line) -> Option<usize> {
        self.lines.iter().rposition(|seen| seen.at == line.at && line.id.as_ref() == Some(&seen.id))
    }

    fn audience(&self, line: &Line) -> Audience {
        let past = self.lines.iter().rev();
        let quoted = || {
            let parent = line.parent.as_ref()?;
            past.clone().find(|seen| seen.id == *parent).map(|seen| &seen.sender)
        };
        if let Some(addressee) = addressees(past.clone(), line).next().or_else(quoted) {
            return Audience::Only(addressee.clone());
        }
        let partner = last_exchange(past, line).ok().and_then(|seen| {
            if seen.sender == line.sender { seen.partner() } else { Some(&seen.sender) }
        });
        partner.cloned().map_or(Audience::Anyone, Audience::Presumably)
    }
}

impl Default for Recent {
    fn default() -> Self {
        Self::with_limit(Self::LINES)
    }
}

impl Unresolved {
    /// Returns the reason in words for a person.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stranger => "no recent line is from the sender or to them",
            Self::Lapsed => "the sender's last exchange is over 5 minutes old",
        }
    }
}

impl PastLine {
    /// Returns the one person whom the line was, or probably was, for.
    fn partner(&self) -> Option<&UserId> {
        match &self.to {
            Audience::Anyone => None,
            Audience::Presumably(user) | Audience::Only(user) => Some(user),
        }
    }

    /// Returns `false` only if the line was explicitly for someone other than `user`.
    fn is_open_to(&self, user: &UserId) -> bool {
        !matches!(&self.to, Audience::Only(other) if other != user)
    }
}

/// Returns whom the platform says that `line` is for, or else the speaker whose name opens or closes it.
fn addressees<'a>(
    past: impl Iterator<Item = &'a PastLine> + Clone,
    line: &'a Line,
) -> impl Iterator<Item = &'a UserId> {
    let find_named = |matches_name: fn(&Edges, &str) -> bool| {
        let names = past.clone().filter_map(|seen| Some((seen.name.as_deref()?, &seen.sender)));
        let typed =
            names.filter(|(name, user)| matches_name(&line.edges, name) && **user != line.sender);
        // The longest name wins, as 小明明 does over 小明; among equals, the last to speak.
        typed.min_by_key(|(name, _)| std::cmp::Reverse(name.len())).map(|(_, user)| user)
    };
    let typed = match line.addressees[..] {
        [] => find_named(Edges::starts_with).or_else(|| find_named(Edges::ends_with)),
        _ => None,
    };
    line.addressees.iter().take(Line::ADDRESSEES).chain(typed)
}

/// Returns the newest line from the sender of `line` or to them.
fn last_exchange<'a>(
    mut past: impl Iterator<Item = &'a PastLine>,
    line: &Line,
) -> Result<&'a PastLine, Unresolved> {
    match past.find(|seen| seen.sender == line.sender || seen.partner() == Some(&line.sender)) {
        Some(seen) if line.at.duration_since(seen.at) <= Recent::WINDOW => Ok(seen),
        Some(_) => Err(Unresolved::Lapsed),
        None => Err(Unresolved::Stranger),
    }
}
