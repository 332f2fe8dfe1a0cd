//! What is sent to ReMe, and what comes back.

use jiff::civil::Date;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::{Exchange, Hit, Memory};

pub(super) const NOT_REME: &str = "the reply is not in ReMe's format";
/// The most characters of one message that are recorded.
pub(super) const MAX_MESSAGE_CHARS: usize = 8000;
/// The most characters of a query that are searched for.
pub(super) const MAX_QUERY_CHARS: usize = 1000;
/// The most snippets that one search asks for.
const MAX_SNIPPETS: usize = 50;
/// ReMe's own limit.
const MAX_REQUEST_ID_CHARS: usize = 128;
/// How much of a conversation's key stays readable in its file's name.
const READABLE_CHARS: usize = 64;

/// Every job answers in this form, and with HTTP 200 even if it failed.
#[derive(Deserialize)]
pub(super) struct Reply {
    pub(super) success: bool,
    #[serde(default)]
    answer: Value,
    #[serde(default)]
    pub(super) metadata: Value,
}

/// Some lines of a note.
#[derive(Deserialize)]
struct Snippet {
    text: String,
    path: String,
    start_line: u64,
    scores: Scores,
}

#[derive(Deserialize)]
struct Scores {
    score: f32,
}

impl Reply {
    pub(super) fn answer(&self) -> String {
        self.answer.as_str().map_or_else(|| self.answer.to_string(), str::to_owned)
    }

    /// Returns `None` if this is not what a search answers.
    pub(super) fn hits(&self, limit: usize) -> Option<Vec<Hit>> {
        let snippets = Vec::<Snippet>::deserialize(&self.metadata["results"]).ok()?;
        Some(snippets.into_iter().filter_map(Snippet::into_hit).take(limit).collect())
    }
}

impl Snippet {
    fn into_hit(self) -> Option<Hit> {
        let text = self.text.trim();
        if text.is_empty() {
            return None;
        }
        let text = match self.path.strip_prefix("daily/").map(|rest| rest.split_once('/')) {
            // `daily/DATE.md` only lists that day's notes.
            Some(None) => return None,
            // A day in ReMe's own time zone cannot be turned into a timestamp, so it is put before the text.
            Some(Some((day, _))) if day.parse::<Date>().is_ok() => format!("({day}) {text}"),
            _ => text.to_owned(),
        };
        let memory = Memory::new(format!("reme:{}:{}", self.path, self.start_line), text);
        Some(Hit::new(memory, self.scores.score))
    }
}

/// Returns the arguments of `auto_memory`, unless nothing was said.
///
/// They depend on `exchange` alone, since ReMe refuses a `request_id` that comes again with other input.
pub(super) fn recording(exchange: &Exchange) -> Option<Value> {
    let said = exchange.utterances.iter().filter(|utterance| !utterance.text.trim().is_empty());
    let messages = said.map(|utterance| {
        let role = if utterance.by_agent { "assistant" } else { "user" };
        // ReMe sorts these as text, so all have one width.
        let created_at = format!("{:.3}", utterance.time);
        let content = truncate_chars(&utterance.text, MAX_MESSAGE_CHARS);
        json!({ "id": utterance.id, "name": role, "role": role, "content": content, "created_at": created_at })
    });
    let messages: Vec<_> = messages.collect();
    if messages.is_empty() {
        return None;
    }
    let fits = (1..=MAX_REQUEST_ID_CHARS).contains(&exchange.id.chars().count());
    let request_id = if fits { exchange.id.clone() } else { digest(&exchange.id) };
    let session_id = session_id(&exchange.conversation);
    Some(json!({ "session_id": session_id, "request_id": request_id, "messages": messages }))
}

/// Returns the arguments of `search`, unless nothing is asked for, which ReMe counts as a failure.
pub(super) fn search(query: &str, limit: usize) -> Option<Value> {
    let query = truncate_chars(query.trim(), MAX_QUERY_CHARS);
    // Twice as many, since each note may come with its day's list.
    let limit = limit.saturating_mul(2).min(MAX_SNIPPETS);
    (!query.is_empty() && limit > 0).then(|| json!({ "query": query, "limit": limit }))
}

/// Returns a name that every file system takes, and that no other conversation has.
pub(super) fn session_id(conversation: &str) -> String {
    let safe = conversation.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    format!("claw-{}-{}", safe.take(READABLE_CHARS).collect::<String>(), digest(conversation))
}

pub(super) fn truncate_chars(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| text.split_at(end).0)
}

fn digest(text: &str) -> String {
    Sha256::digest(text).iter().take(10).map(|byte| format!("{byte:02x}")).collect()
}
