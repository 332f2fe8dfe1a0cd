//! Takes one batch of notes: from the log to the model, and from its answer to the notebook.

use claw_llm::Request;
use claw_memory::{Exchange, MemoryError, Notebook, Notes, Scope, Utterance};
use claw_protocol::transcript::Entry;
use claw_store::{Batch, Document, Id, Logged, Session, SessionKey, StoreError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Memories, blocking,
    deferred::EarlierNotes,
    notes::{ends_round, progress_key},
    summary::{Summary, summary_line},
};
use crate::{
    budget,
    journal::Journal,
    report::Report,
    setup::{Agent, Setup},
    text::cut,
    withheld::{Piece, Withheld},
};

/// After this many failures in a row, the words of the conversation are kept in place of notes.
const MAX_FAILURES: u32 = 3;
/// The most entries in one batch.
const MAX_ENTRIES: u32 = 400;
/// The most bytes of conversation in one request.
const MAX_BYTES: usize = 24 << 10;
/// The most bytes of the persona in that request.
const MAX_PERSONA_BYTES: usize = 2000;

const WHO_IS_WHO: &str = "A heading gives each sender's name and id. Names can change and repeat, and ids do not. \
Someone marked as an admin runs the assistant.";

/// How far a session's next batch of notes has got. This is stored, so its names must not change.
#[derive(Default, Deserialize, Serialize)]
struct Progress {
    failures: u32,
    /// What the model has answered. It is stored before the files are written, so that a retry writes the same.
    taken: Option<Taken>,
}

/// The notes of one batch.
#[derive(Clone, Deserialize, Serialize)]
struct Taken {
    /// How many entries it covers.
    entries: u32,
    /// The notebook that the model was shown.
    base: String,
    notes: Notes,
}

/// Takes the notes of one session.
pub(super) struct Summariser<'a> {
    memories: &'a Memories,
    journal: &'a Journal,
    setup: &'a Setup,
    agent: &'a Agent,
    session: &'a SessionKey,
    scope: Scope,
    notebook: Notebook,
}

impl<'a> Summariser<'a> {
    pub(super) fn new(
        memories: &'a Memories,
        setup: &'a Setup,
        agent: &'a Agent,
        session: &'a SessionKey,
        scope: Scope,
    ) -> Self {
        let notebook = Notebook::new(&agent.config.workspace, &scope);
        Self { memories, journal: &memories.journal, setup, agent, session, scope, notebook }
    }

    /// Takes the next batch, and returns whether to go on. After a failure, the next try waits for another round.
    pub(super) async fn take_batch(&self, stored: &Session) -> Result<bool, StoreError> {
        let key = progress_key(self.session);
        let document = self.journal.read(|store| store.document(&key)).await?;
        let mut progress: Progress =
            document.as_ref().map(Document::parse).transpose()?.unwrap_or_default();
        let mut version = document.map_or(0, |document| document.version);

        let mut entries = self.read_log(stored.noted, MAX_ENTRIES).await?;
        let length = match &progress.taken {
            Some(taken) => taken.entries as usize,
            None => self.batch_length(&entries, stored.start.saturating_sub(stored.noted) as usize),
        };
        entries.truncate(length);
        let Some(first) = entries.first().map(|logged| logged.request) else { return Ok(false) };

        let mut batch = Batch::default();
        let taken = match progress.taken.take() {
            Some(taken) => Ok(taken),
            None if budget::is_spent(self.journal, self.agent).await? => return Ok(false),
            None => {
                let withheld = Withheld::of(entries.iter().chain(&stored.window));
                let is_last_try = progress.failures + 1 >= MAX_FAILURES;
                let background = self.background(&withheld).await?;
                self.summarise(&entries, &background, &withheld, is_last_try, &mut batch).await
            }
        };

        let _notebooks = self.memories.lock_notebooks().await;
        let first_now = self.read_log(stored.noted, 1).await?.first().map(|logged| logged.request);
        if first_now != Some(first) {
            // `/forget` has erased the log meanwhile. Only the tokens are counted.
            self.journal.commit(batch).await?;
            return Ok(false);
        }
        let written = match taken {
            Ok(taken) => {
                progress.taken = Some(taken.clone());
                batch.put(Document::new(key.clone(), &progress, version)?);
                self.journal.commit(std::mem::take(&mut batch)).await?;
                version += 1;
                self.defer(stored, &taken).await?;
                let last = entries.last().map_or(first, |logged| logged.request);
                self.write(taken, first, self.journal.received_at(last).await?).await
            }
            Err(error) => Err(error),
        };

        let agent = &self.agent.config.id;
        if let Ok(true) = written {
            batch.delete(key);
            if let Some(text) = progress.taken.and_then(|taken| taken.notes.summary) {
                let old = Summary::read(self.journal, self.session).await?;
                old.replace(
                    self.session,
                    &self.setup.masker.mask(&text),
                    stored.noted,
                    &mut batch,
                )?;
            }
            batch.mark_noted(self.session.clone(), stored.noted + entries.len() as u64);
            if self.scope.is_shared() && self.setup.backends.contains_key(agent) {
                let exchange = self.exchange(first, stored.noted, &entries).await?;
                self.memories.queue_export(agent, &exchange, &mut batch)?;
            }
        } else {
            // An edit made meanwhile counts as a failure too, so an operator who keeps saving cannot keep the model busy.
            let progress = Progress { failures: progress.failures + 1, taken: None };
            batch.put(Document::new(key, &progress, version)?);
        }
        if let Err(error) = &written {
            self.memories.report(agent, "notes", Some(error));
        }
        self.journal.commit(batch).await?;
        Ok(written.is_ok())
    }

    /// Keeps `taken`, which is about to be written, out of the session's requests while they show all that it is about.
    async fn defer(&self, stored: &Session, taken: &Taken) -> Result<(), StoreError> {
        let deferred_notes = &self.memories.deferred_notes;
        match stored.window.first().filter(|_| stored.noted >= stored.start) {
            Some(first) => {
                let summary = summary_line(self.journal, self.session).await?;
                let earlier = EarlierNotes { notebook: taken.base.clone(), summary };
                deferred_notes.defer(self.session, first.request, earlier, &taken.notes.memory);
            }
            None => deferred_notes.end(self.session),
        }
        Ok(())
    }

    async fn read_log(&self, start: u64, limit: u32) -> Result<Vec<Logged>, StoreError> {
        self.journal.read(|store| store.log(self.session, start, limit)).await
    }

    /// Returns how many entries make the next batch: as many whole rounds as fit the model, and at least one.
    ///
    /// The first `out_of_window` entries have left the window, so a batch may also end after them.
    fn batch_length(&self, entries: &[Logged], out_of_window: usize) -> usize {
        let room = self.room();
        let mut bytes = 0;
        let mut length = 0;
        for (logged, count) in entries.iter().zip(1..) {
            bytes += words_of(logged).map_or(0, str::len);
            if length > 0 && bytes > room {
                break;
            }
            let is_endless_round = length == 0 && count == MAX_ENTRIES as usize;
            if ends_round(logged) || count == out_of_window || is_endless_round {
                length = count;
            }
        }
        length
    }

    /// Returns the most bytes of conversation in a request. One byte for each token of the model's window leaves most of
    /// that window for the notebook and the answer.
    fn room(&self) -> usize {
        MAX_BYTES.min(self.context_tokens() as usize)
    }

    fn context_tokens(&self) -> u32 {
        let configured = self.agent.config.settings.context_tokens;
        self.agent.note_models(self.setup).map_or(configured, |models| models.window(configured))
    }

    /// Returns what the note-taker must know before it reads: whose notes these are, who is who, and the summary so far.
    async fn background(&self, withheld: &Withheld) -> Result<String, StoreError> {
        let address = self.session.address();
        let account = address.as_ref().and_then(|address| self.setup.account_at(address));
        let nicknames = account.iter().flat_map(|account| &account.policy.names);
        let names: Vec<_> =
            [self.agent.name()].into_iter().chain(nicknames.map(String::as_str)).collect();
        let is_private = address.is_some_and(|address| address.chat.is_private());
        let kind = if is_private { "private" } else { "group" };
        let mut text = format!(
            "# Who is who\n\nThis is a {kind} chat. The assistant is called {}, and `@you` means the assistant. {WHO_IS_WHO}\n\n",
            names.join(" or ")
        );
        // If the workspace cannot be read, the agent's turns fail and say so.
        if let Ok(character) = self.agent.workspace.character().await
            && !character.persona.is_empty()
        {
            let persona = cut(&character.persona, MAX_PERSONA_BYTES.min(self.room() / 4));
            text = format!("{text}# The assistant's persona\n\n{persona}\n\n");
        }
        if let Some(line) = summary_line(self.journal, self.session).await? {
            text = format!("{text}# The summary so far\n\n{}\n\n", withheld.mask(&line));
        }
        Ok(text)
    }

    async fn summarise(
        &self,
        entries: &[Logged],
        background: &str,
        withheld: &Withheld,
        is_last_try: bool,
        batch: &mut Batch,
    ) -> Result<Taken, MemoryError> {
        let conversation = self.setup.masker.mask(&transcript(entries, withheld)).into_owned();
        let notebook = self.notebook.clone();
        let (base, notes) = match blocking(move || notebook.read()).await {
            Ok(base) => {
                let notes = self
                    .ask_model(background, &base, &cut(&conversation, self.room()), batch)
                    .await;
                (base, notes)
            }
            Err(error) => (String::new(), Err(error)),
        };
        self.memories.report(&self.agent.config.id, "notes", notes.as_ref().err());
        let notes = match notes {
            Err(_) if is_last_try => {
                tracing::warn!(session = %self.session, "notes failed {MAX_FAILURES} times, so the words themselves go to HISTORY.md");
                Notes::verbatim(&base, &conversation)
            }
            notes => notes?,
        };
        Ok(Taken { entries: entries.len() as u32, base, notes })
    }

    async fn ask_model(
        &self,
        background: &str,
        notebook: &str,
        conversation: &str,
        batch: &mut Batch,
    ) -> Result<Notes, MemoryError> {
        let config = &self.agent.config;
        let models = self.agent.note_models(self.setup);
        let models = models.map_err(|failure| MemoryError::Notes(failure.detail))?;
        if models.is_plain() {
            tracing::info!(session = %self.session, "the model cannot take notes, so the words themselves go to HISTORY.md");
            return Ok(Notes::verbatim(notebook, conversation));
        }
        let input = format!("{background}{}", Notes::request(notebook, conversation));
        let prompt_tokens = input.len() / 3;
        let entries = [Entry::user(input)];
        let tools = [&Notes::tool()];
        let context_tokens = self.context_tokens();
        let mut request = Request::new(Notes::INSTRUCTIONS, &entries);
        request.tools = &tools;
        request.max_tokens = config.settings.max_tokens.max(2048).min(context_tokens / 3);
        // The agent's window says nothing about another model.
        request.context_tokens = config.settings.memory.model.is_none().then_some(context_tokens);
        let completion = models
            .complete(&request, &mut |attempt| {
                self.journal.report(Report::Model(&config.id, &attempt));
                if let Some(spending) = budget::Spending::of(&models, &attempt, prompt_tokens) {
                    spending.count_for_agent(self.journal, self.agent, batch);
                }
            })
            .await
            .map_err(|error| MemoryError::Notes(error.to_string()))?;
        Notes::parse(&completion.answer, notebook)
    }

    /// Writes `taken` under `id` and `time`. If the operator has edited the notebook meanwhile, it writes nothing and
    /// returns `false`.
    async fn write(&self, taken: Taken, id: Id, time: Timestamp) -> Result<bool, MemoryError> {
        let time = self.agent.zone().to_datetime(time);
        let notebook = self.notebook.clone();
        blocking(move || {
            if !notebook.replace(&taken.base, &taken.notes.memory)? {
                return Ok(false);
            }
            notebook.append(&id.to_string(), time, &taken.notes.history)?;
            Ok(true)
        })
        .await
    }

    /// Returns `entries`, which begin at the position `start` with the request `first`, as a backend takes them.
    async fn exchange(
        &self,
        first: Id,
        start: u64,
        entries: &[Logged],
    ) -> Result<Exchange, StoreError> {
        let mut utterances = Vec::new();
        for (logged, position) in entries.iter().zip(start..) {
            let Some(words) = words_of(logged) else { continue };
            let id = format!("{}-{position}", logged.request);
            let time = self.journal.received_at(logged.request).await?;
            let mut utterance =
                Utterance::new(id, self.setup.masker.mask(words).into_owned(), time);
            utterance.by_agent = matches!(logged.entry, Entry::Assistant(_));
            utterances.push(utterance);
        }
        Ok(Exchange::new(format!("{first}-{start}"), self.session.to_string(), utterances))
    }
}

/// Returns what was said in `entries`, without the pieces that a provider has refused.
fn transcript(entries: &[Logged], withheld: &Withheld) -> String {
    let mut transcript = String::new();
    for logged in entries.iter().filter(|logged| !withheld.has(Piece::Turn(logged.request))) {
        let Some(words) = words_of(logged) else { continue };
        let is_assistant = matches!(logged.entry, Entry::Assistant(_));
        let speaker = if is_assistant { "[the assistant]\n" } else { "" };
        transcript.push_str(speaker);
        transcript.extend(withheld.mask(words).split_inclusive('\n').flat_map(without_message_id));
        transcript.push_str("\n\n");
    }
    transcript
}

/// Returns what is left of `line` without the message's id, if it is a heading. Notes have no use for an id, and some
/// platforms' are longer than most messages.
fn without_message_id(line: &str) -> [&str; 2] {
    let heading = line.split_once(", id \"").filter(|(time, _)| time.starts_with("[2"));
    let around_id =
        heading.and_then(|(time, rest)| Some([time, rest.get(rest.find("\", from ")? + 1..)?]));
    around_id.unwrap_or([line, ""])
}

/// Returns the words of an entry. A tool's result has none here: results are long, and may hold what was recalled.
fn words_of(logged: &Logged) -> Option<&str> {
    let text = logged.entry.text();
    (!text.is_empty() && !matches!(logged.entry, Entry::Tool(_))).then_some(text)
}
