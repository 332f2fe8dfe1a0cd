//! `chat_history`: reads what was said in this chat, from the journal.

use std::{sync::LazyLock, time::Duration};

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use claw_store::{Fate, Filter, Id, Job, Part, Record, StoreError};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;
use crate::{
    clock::earlier,
    hooks::was_screened,
    text::quoted,
    wording::{LINE_BYTES, NAME_BYTES, Wording},
};

const DEFAULT_LINES: usize = 50;
const MAX_LINES: usize = 200;
/// The most bytes of lines in one result.
const MAX_BYTES: usize = 28 << 10;
/// How many records are read at a time, and how often. Each page scans at most [`Filter::MAX_SCANNED`] events.
const PAGE_RECORDS: u32 = 100;
const MAX_PAGES: usize = 100;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>(
        "chat_history",
        "Read the latest messages of this chat, or those that match.",
    )
});

pub(super) struct ChatHistory<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Words that must all occur
    query: Option<String>,
    since_minutes: Option<u64>,
    /// A name or an id
    sender: Option<String>,
    /// Default 50, at most 200
    limit: Option<usize>,
    /// To go on, as a result says
    before: Option<String>,
}

/// What a line must match. All text in it is in lower case.
struct Wanted {
    words: Vec<String>,
    sender: Option<String>,
    since: Timestamp,
}

/// The lines of one record that match: its message, and the parts of its reply.
struct Found {
    request: Id,
    message: Option<Job>,
    /// Whether a hook has changed or stopped the message, so that no model may see it as it was sent.
    is_screened: bool,
    replies: Vec<Part>,
}

#[async_trait]
impl Tool for ChatHistory<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { query, since_minutes, sender, limit, before } = arguments(given)?;
        let turn = self.0.turn;
        let span = since_minutes.map(|minutes| Duration::from_secs(minutes.saturating_mul(60)));
        let wanted = Wanted {
            words: query.unwrap_or_default().split_whitespace().map(str::to_lowercase).collect(),
            sender: sender.map(|sender| sender.trim().trim_start_matches('@').to_lowercase()),
            since: span.map_or(Timestamp::MIN, |span| earlier(turn.journal.now(), span)),
        };
        let mut filter = Filter::default().with_chat(turn.address().clone());
        let bad_mark = |_| ToolError::new("`before` takes only what an earlier result gave");
        filter.before = before.map(|mark| mark.parse()).transpose().map_err(bad_mark)?;
        // The store can pass over most records, but it ignores case only in ASCII.
        let is_exact = |word: &&String| word.chars().all(|c| c.is_ascii() || !c.is_lowercase());
        filter.text = wanted.words.iter().filter(is_exact).max_by_key(|word| word.len()).cloned();

        let limit = limit.unwrap_or(DEFAULT_LINES).clamp(1, MAX_LINES);
        let (found, next) = self.search(filter, &wanted, limit).await.map_err(ToolError::new)?;
        Ok(self.write(&found, next).await)
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

impl ChatHistory<'_> {
    /// Returns records with about `limit` matching lines, the newest first, and where to go on if there may be more.
    async fn search(
        &self,
        mut filter: Filter,
        wanted: &Wanted,
        limit: usize,
    ) -> Result<(Vec<Found>, Option<Id>), StoreError> {
        let journal = self.0.turn.journal;
        let mut found = Vec::<Found>::new();
        let mut lines = 0;
        for _ in 0..MAX_PAGES {
            let page = journal.read(|store| store.journal(&filter, PAGE_RECORDS)).await?;
            for one in page.records.into_iter().filter_map(|record| self.matching(record, wanted)) {
                if lines >= limit {
                    let next = found.last().map(|last| last.request);
                    return Ok((found, next));
                }
                lines += usize::from(one.message.is_some()) + one.replies.len();
                found.push(one);
            }
            // An id is never behind the time at which its event came.
            filter.before = page.next.filter(|next| next.time() >= wanted.since);
            if filter.before.is_none() {
                break;
            }
        }
        Ok((found, filter.before))
    }

    fn matching(&self, record: Record, wanted: &Wanted) -> Option<Found> {
        let turn = self.0.turn;
        let is_screened = was_screened(&record);
        let is_concluded = record.is_concluded();
        let Record { job, mut parts, .. } = record;
        // A message that is not concluded is this turn's own, or has not passed the hooks yet.
        if !is_concluded || !job.event.address.is_same_chat(turn.address()) {
            return None;
        }
        let bot = turn.bot().map(|bot| bot.to_string()).unwrap_or_default();
        parts.retain(|part| {
            matches!(part.fate, Fate::Sent { .. } | Fate::Unconfirmed { .. })
                && wanted.matches(part.since, &[&bot, "you", turn.agent.name()], &part.draft.text())
        });
        let event = &job.event;
        let is_heard = job.followup.is_none() && (job.audible || job.session.is_some());
        let is_match = is_heard
            && (!is_screened || wanted.words.is_empty())
            && event.message().is_some_and(|message| {
                wanted.matches(
                    event.at,
                    &[event.sender.id.as_str(), &event.sender.name],
                    &message.text(),
                )
            });
        let request = job.id;
        let message = is_match.then_some(job);
        (is_match || !parts.is_empty()).then_some(Found {
            request,
            message,
            is_screened,
            replies: parts,
        })
    }

    /// Returns the lines of `found` that fit, the oldest first.
    async fn write(&self, found: &[Found], mut next: Option<Id>) -> String {
        let turn = self.0.turn;
        let messages: Vec<Job> = found.iter().filter_map(|one| one.message.clone()).collect();
        let wording = Wording::new(turn, self.0.names, &messages).await;
        let mut lines = Vec::new();
        let mut bytes = 0;
        for (index, one) in found.iter().enumerate() {
            let own = self.lines_of(one, &wording);
            bytes += own.iter().map(|(_, line)| line.len()).sum::<usize>();
            if bytes > MAX_BYTES && index > 0 {
                next = Some(found[index - 1].request);
                break;
            }
            lines.extend(own.into_iter().rev());
        }
        lines.reverse();
        lines.sort_by_key(|(time, _)| *time);
        let heading = match next {
            Some(next) => format!("[There may be earlier lines. Go on with before: \"{next}\".]\n"),
            None if lines.is_empty() => "Nothing was found.".into(),
            None => String::new(),
        };
        lines.into_iter().fold(heading, |text, (_, line)| text + &line)
    }

    /// Returns each line with the time by the gateway's clock, which orders them.
    fn lines_of(&self, found: &Found, wording: &Wording<'_>) -> Vec<(Timestamp, String)> {
        let local =
            |time| self.0.turn.agent.zone().to_datetime(time).strftime("%m-%d %H:%M").to_string();
        let message = found.message.iter().map(|job| {
            let time = local(job.event.at);
            let line = match found.is_screened {
                true => format!(
                    "[{time}] {}: (held back by a hook)\n",
                    wording.sender(&job.event.sender)
                ),
                false => wording.line(&time, job),
            };
            (job.received_at(), line)
        });
        let replies = found.replies.iter().map(|part| {
            let id = part
                .fate
                .message_id()
                .map(|id| format!(", id {}", quoted(id.as_str(), NAME_BYTES)));
            let words = quoted(&part.draft.text(), LINE_BYTES);
            (
                part.since,
                format!("[{}{}] you: {words}\n", local(part.since), id.unwrap_or_default()),
            )
        });
        message.chain(replies).collect()
    }
}

impl Wanted {
    /// `names` are what the line's sender may be called. An erased line has no text, and matches nothing.
    fn matches(&self, time: Timestamp, names: &[&str], text: &str) -> bool {
        let text = text.to_lowercase();
        let is_from =
            |sender: &String| names.iter().any(|name| name.to_lowercase().contains(sender));
        time >= self.since
            && !text.is_empty()
            && self.sender.as_ref().is_none_or(is_from)
            && self.words.iter().all(|word| text.contains(word))
    }
}
