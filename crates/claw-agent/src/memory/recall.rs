//! Searches memory for a turn, and keeps what is said in it.

use std::time::Duration;

use claw_memory::{Hit, Isolation, Memory, MemoryError, Query, Scope};
use claw_protocol::{Address, AgentId};
use claw_store::{Batch, Id, SessionKey};
use jiff::{Timestamp, tz::TimeZone};
use tokio::time::{Instant, timeout};

use super::{Memories, overheard::is_overheard};
use crate::{
    context::TurnContext,
    kind::NO_CHAT_CHANNEL,
    setup::Setup,
    sync::lock,
    text::{cut, quoted},
};

/// How the memory of a diary entry begins. This is stored, so it must not change.
pub(crate) const DIARY: &str = "Diary: ";

/// The most bytes of recalled lines that go with a message.
const MAX_RECALLED_BYTES: usize = 4000;
/// The most bytes of one memory in those lines.
const MAX_LINE_BYTES: usize = 700;
/// The most bytes of a message that are searched with.
const MAX_QUERY_BYTES: usize = 2000;
/// The most bytes that are kept as one memory.
const MAX_MEMORY_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 80;
/// How long a turn waits for a backend.
const BACKEND_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long a backend that has failed is left alone.
const BACKEND_PAUSE: Duration = Duration::from_secs(10);

/// What memory gave a turn. A part of memory that fails costs only its own lines.
#[derive(Default)]
pub(crate) struct Recalled {
    pub(crate) lines: String,
    /// Those of the lines that show a memory in the store.
    pub(crate) sources: Vec<RecalledLine>,
    pub(crate) problems: Vec<MemoryError>,
}

/// A recalled line, and where its memory is.
pub(crate) struct RecalledLine {
    pub(crate) line: String,
    pub(crate) scope: Scope,
    pub(crate) number: u64,
}

/// One search of a turn's memory.
pub(crate) struct Search<'a> {
    pub(crate) text: &'a str,
    /// The most lines to return.
    pub(crate) limit: usize,
    /// The request holds this session's memories from this time on, so they are left out.
    pub(crate) since: Timestamp,
    /// Whether nobody has asked for the search, so that weak matches are left out.
    pub(crate) has_floor: bool,
}

impl Memories {
    /// Returns the best hits as quoted lines. It leaves out any text for which `is_shown` holds.
    pub(crate) async fn search(
        &self,
        turn: TurnContext<'_>,
        Search { text, limit, since, has_floor }: Search<'_>,
        is_shown: impl Fn(&str) -> bool,
    ) -> Recalled {
        let agent = &turn.agent.config.id;
        let text = cut(text, MAX_QUERY_BYTES);
        let scopes = turn.search_scopes();
        let mut query = Query::new(&scopes, &text, self.journal.now(), turn.agent.zone());
        // The newest overheard lines are both in the request and in the index, and must not crowd out the others.
        query.limit = if turn.overhears() { 3 * limit } else { limit };
        query.has_floor = has_floor;
        query.exclude = Some((turn.session.as_str(), since));
        query.embedder = turn.setup.embedders.get(agent).map(AsRef::as_ref);
        let (own, remote) = tokio::join!(
            self.index.search(&query),
            self.search_backend(turn, &text, limit.div_ceil(2))
        );

        let mut recalled = Recalled::default();
        let mut memories = Vec::new();
        self.report(agent, "recall", own.as_ref().err());
        match own {
            Ok(found) => {
                let may_read_diary = turn.address().account.channel() == NO_CHAT_CHANNEL
                    || lock(&self.shared_diaries).contains(agent);
                let hits =
                    found.hits.into_iter().filter(|hit| may_read_diary || !is_diary(&hit.memory));
                memories.extend(hits.filter(|hit| !is_shown(&hit.memory.text)).take(limit));
                if let Some(error) = found.embedder_error {
                    self.report(agent, "embeddings", Some(&error));
                    recalled.problems.push(error);
                }
            }
            Err(error) => recalled.problems.push(error),
        }
        match remote {
            // The scores of two search engines cannot be compared, so their hits take turns.
            Ok(remote) => {
                for (place, memory) in (1..).step_by(2).zip(remote) {
                    memories.insert(memories.len().min(place), memory);
                }
            }
            Err(error) => recalled.problems.push(error),
        }
        for Hit { memory, place, .. } in
            memories.into_iter().filter(|hit| !is_shown(&hit.memory.text))
        {
            let line = recalled_line(&memory, turn.address(), turn.agent.zone());
            let fits = recalled.lines.len() + line.len() <= MAX_RECALLED_BYTES;
            if fits && !recalled.lines.contains(&line) {
                recalled.lines.push_str(&line);
                recalled.sources.extend(place.map(|(scope, number)| RecalledLine {
                    line,
                    scope,
                    number,
                }));
            }
        }
        recalled
    }

    /// Sets the line that `agent` is shown with every message, or takes it away.
    pub(crate) fn set_briefing(&self, agent: &AgentId, line: Option<String>) {
        let mut briefings = lock(&self.briefings);
        match line {
            Some(line) => briefings.insert(agent.clone(), line),
            None => briefings.remove(agent),
        };
    }

    pub(crate) fn share_diary(&self, agent: &AgentId, is_shared: bool) {
        let mut shared = lock(&self.shared_diaries);
        match is_shared {
            true => shared.insert(agent.clone()),
            false => shared.remove(agent),
        };
    }

    /// Returns the agent's briefing, if it has one and the turn may read its shared memory.
    pub(crate) fn briefing(&self, turn: TurnContext<'_>) -> Option<String> {
        let config = &turn.agent.config;
        if config.settings.memory.isolation == Isolation::Chat {
            return None;
        }
        lock(&self.briefings).get(&config.id).cloned()
    }

    /// A backend keeps all its memories together. So a chat whose words it may not keep does not send it a query either.
    async fn search_backend(
        &self,
        turn: TurnContext<'_>,
        text: &str,
        limit: usize,
    ) -> Result<Vec<Hit>, MemoryError> {
        let agent = &turn.agent.config.id;
        let backend = turn.setup.backends.get(agent).filter(|_| limit > 0);
        let Some(backend) = backend.filter(|_| turn.agent.write_scope(turn.address()).is_shared())
        else {
            return Ok(Vec::new());
        };
        let paused_until = lock(&self.backend_paused_until).get(agent).copied();
        if paused_until.is_some_and(|until| Instant::now() < until) {
            return Err(MemoryError::Backend(
                "it was not asked, having failed a moment ago".into(),
            ));
        }
        let text = turn.setup.masker.mask(text);
        let hits = timeout(BACKEND_TIMEOUT, backend.search(&text, limit)).await;
        let hits = hits.unwrap_or_else(|_| {
            Err(MemoryError::Backend(format!(
                "no answer within {} ms",
                BACKEND_TIMEOUT.as_millis()
            )))
        });
        self.report(agent, "backend_search", hits.as_ref().err());
        if hits.is_err() {
            lock(&self.backend_paused_until).insert(agent.clone(), Instant::now() + BACKEND_PAUSE);
        }
        hits
    }
}

/// Adds to `batch` the memory of something that was said in the turn's session.
pub(crate) fn keep(
    turn: TurnContext<'_>,
    id: String,
    speaker: &str,
    time: Timestamp,
    text: &str,
    batch: &mut Batch,
) {
    if text.trim().is_empty() {
        return;
    }
    let memory = new_memory(turn.setup, id, speaker, time, text);
    let memory = memory.with_conversation(turn.session.to_string());
    batch.remember(turn.agent.write_scope(turn.address()), memory);
}

/// Returns the id of the memory of the message `request`, which the turn of the request `turn` has answered.
pub(crate) fn id_of_message(turn: Id, request: Id) -> String {
    format!("{turn}-{request}")
}

/// Returns a memory of `text` that holds no secret and is not too long.
pub(super) fn new_memory(
    setup: &Setup,
    id: String,
    speaker: &str,
    time: Timestamp,
    text: &str,
) -> Memory {
    Memory::new(id, cut(&setup.masker.mask(text), MAX_MEMORY_BYTES))
        .with_speaker(cut(speaker, MAX_NAME_BYTES))
        .with_time(time)
}

/// Adds to `batch` the memory of something that the agent says in this turn.
pub(crate) fn keep_own(turn: TurnContext<'_>, text: &str, batch: &mut Batch) {
    let id = turn.journal.next_id().to_string();
    keep(turn, id, turn.agent.name(), turn.journal.now(), text, batch);
}

/// Returns the chat in which `memory` was made, if it was in one.
fn address_of(memory: &Memory) -> Option<Address> {
    SessionKey::from(memory.conversation.as_deref()?).address()
}

fn is_diary(memory: &Memory) -> bool {
    memory.text.starts_with(DIARY)
        && address_of(memory).is_some_and(|address| address.account.channel() == NO_CHAT_CHANNEL)
}

/// Returns `memory` as the model is shown it in the chat `here`.
///
/// Stored requests name their memories, and are read back through this. If its form changes, they show as changed.
pub(crate) fn recalled_line(memory: &Memory, here: &Address, zone: &TimeZone) -> String {
    // Most lines are from this chat, and each is paid for in full, so only another place is named.
    let place = match address_of(memory) {
        _ if memory.conversation.as_deref().is_some_and(is_overheard) => String::new(),
        Some(address) if address == *here => String::new(),
        Some(address) if address.account.channel() == NO_CHAT_CHANNEL => {
            " from your own life,".into()
        }
        Some(address) => format!(" from {},", address.chat),
        None => " from your notes,".into(),
    };
    let local = |time| zone.to_datetime(time).strftime(" %Y-%m-%d %H:%M").to_string();
    let time = memory.time.map(local).unwrap_or_default();
    let speaker = memory.speaker.as_ref().map(|name| format!(" {}:", quoted(name, MAX_NAME_BYTES)));
    let speaker = speaker.unwrap_or_default();
    let origin = place + &time;
    format!(
        "[recalled{}]{speaker} {}\n",
        origin.trim_end_matches(','),
        quoted(&memory.text, MAX_LINE_BYTES)
    )
}
