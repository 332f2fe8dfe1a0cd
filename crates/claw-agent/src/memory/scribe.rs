//! One batch of notes: from the log to the model, and from its answer to the notebook.

use std::{fmt::Write as _, sync::Arc};

use claw_llm::Request;
use claw_memory::{Exchange, MemoryError, Notebook, Notes, Scope, Utterance};
use claw_protocol::transcript::Entry;
use claw_store::{Batch, Document, Id, Logged, Session, SessionKey, StoreError};
use serde::{Deserialize, Serialize};

use super::{
    blocking, fared, forward,
    notes::{ends_round, progress_key},
};
use crate::{
    Report,
    agent::Agent,
    budget,
    core::Core,
    setup::Setup,
    text::cut,
    withheld::{Piece, Withheld},
};

/// After this many failures in a row, the words themselves are kept.
const FAILURES: u32 = 3;
/// The most entries in one batch, and the most bytes of conversation in one request.
const MAX_ENTRIES: u32 = 400;
const MAX_BYTES: usize = 24 << 10;

/// Where a session's notes stand, between batches and within one.
#[derive(Default, Deserialize, Serialize)]
struct Progress {
    failures: u32,
    /// What the model has answered. It is stored before the files are written, so that a retry writes the same.
    taken: Option<Taken>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Taken {
    /// How many entries it covers.
    entries: u32,
    /// The notebook that the model was shown.
    base: String,
    notes: Notes,
}

/// Note-taking for one session.
pub(super) struct Scribe<'a> {
    core: &'a Arc<Core>,
    setup: &'a Setup,
    agent: &'a Agent,
    session: &'a SessionKey,
    scope: Scope,
    notebook: Notebook,
}

impl<'a> Scribe<'a> {
    pub(super) fn new(
        core: &'a Arc<Core>,
        setup: &'a Setup,
        agent: &'a Agent,
        session: &'a SessionKey,
        scope: Scope,
    ) -> Self {
        Self {
            core,
            setup,
            agent,
            session,
            notebook: Notebook::new(&agent.config.workspace, &scope),
            scope,
        }
    }

    /// Returns whether to go on: after a failure, the next try waits for another round.
    pub(super) async fn take_batch(&self, stored: &Session) -> Result<bool, StoreError> {
        let (core, key, id) = (self.core, progress_key(self.session), &self.agent.config.id);
        let document = core.retrying(|store| store.document(&key)).await?;
        let mut progress: Progress =
            document.as_ref().map(Document::parse).transpose()?.unwrap_or_default();
        let mut version = document.map_or(0, |document| document.version);
        let mut entries =
            core.retrying(|store| store.log(self.session, stored.noted, MAX_ENTRIES)).await?;
        let dropped = stored.start.saturating_sub(stored.noted) as usize;
        entries.truncate(
            progress
                .taken
                .as_ref()
                .map_or_else(|| self.batch_len(&entries, dropped), |taken| taken.entries as usize),
        );
        let Some(first) = entries.first().map(|logged| logged.request) else { return Ok(false) };

        let mut batch = Batch::default();
        let asked = match progress.taken.take() {
            Some(taken) => Ok(taken),
            None if budget::is_spent(core, self.agent).await? => return Ok(false),
            None => {
                let withheld = Withheld::of(entries.iter().chain(&stored.window));
                self.ask(&entries, &withheld, progress.failures + 1 >= FAILURES, &mut batch).await
            }
        };
        let _pen = super::pen(core).await;
        if core
            .retrying(|store| store.log(self.session, stored.noted, 1))
            .await?
            .first()
            .map(|it| it.request)
            != Some(first)
        {
            // `/forget` came in between.
            return core.commit(batch).await.map(|()| false);
        }
        let written = match asked {
            Ok(taken) => {
                progress.taken = Some(taken.clone());
                batch.put(Document::new(key.clone(), &progress, version)?);
                core.commit(std::mem::take(&mut batch)).await?;
                version += 1;
                self.write(taken, first, &entries).await
            }
            Err(error) => Err(error),
        };
        if let Ok(true) = written {
            batch.delete(key);
            batch.mark_noted(self.session.clone(), stored.noted + entries.len() as u64);
            if self.scope.is_shared() && self.setup.backends.contains_key(id) {
                forward::freeze(
                    core,
                    id,
                    &self.exchange(first, stored.noted, &entries),
                    &mut batch,
                )?;
            }
        } else {
            // An edit made meanwhile counts too, so that an operator who keeps saving cannot keep the model busy.
            batch.put(Document::new(
                key,
                &Progress { failures: progress.failures + 1, taken: None },
                version,
            )?);
        }
        if let Err(error) = &written {
            fared(core, id, "notes", Some(error));
        }
        core.commit(batch).await.map(|()| written.is_ok())
    }

    /// Returns how many entries make the next batch: whole rounds that fit the model, and at least one.
    fn batch_len(&self, entries: &[Logged], dropped: usize) -> usize {
        let (mut bytes, mut len) = (0, 0);
        for (logged, count) in entries.iter().zip(1..) {
            bytes += said(logged).map_or(0, str::len);
            if len > 0 && bytes > self.room() {
                break;
            }
            if ends_round(logged) || count == dropped || (len == 0 && count == MAX_ENTRIES as usize)
            {
                len = count;
            }
        }
        len
    }

    /// A token is at least a byte, which leaves most of the window for the notebook and the answer.
    fn room(&self) -> usize {
        MAX_BYTES.min(self.context_tokens() as usize)
    }

    fn context_tokens(&self) -> u32 {
        let configured = self.agent.config.settings.context_tokens;
        self.agent.scribe(self.setup).map_or(configured, |models| models.window(configured))
    }

    async fn ask(
        &self,
        entries: &[Logged],
        withheld: &Withheld,
        is_last_try: bool,
        batch: &mut Batch,
    ) -> Result<Taken, MemoryError> {
        let mut conversation = String::new();
        for logged in entries.iter().filter(|logged| !withheld.has(Piece::Turn(logged.request))) {
            let speaker =
                if matches!(logged.entry, Entry::Assistant(_)) { "[the assistant]\n" } else { "" };
            // Writing to a string cannot fail.
            _ = said(logged)
                .map(|text| write!(conversation, "{speaker}{}\n\n", withheld.mask(text)));
        }
        let conversation = self.setup.masker.mask(&conversation);
        let notebook = self.notebook.clone();
        let (base, notes) = match blocking(move || notebook.read()).await {
            Ok(base) => {
                (base.clone(), self.summarise(&base, &cut(&conversation, self.room()), batch).await)
            }
            Err(error) => (String::new(), Err(error)),
        };
        fared(self.core, &self.agent.config.id, "notes", notes.as_ref().err());
        let notes = match notes {
            Err(_) if is_last_try => {
                tracing::warn!(session = %self.session, "notes failed {FAILURES} times, so the words themselves go to HISTORY.md");
                Notes::verbatim(&base, &conversation)
            }
            notes => notes?,
        };
        Ok(Taken { entries: entries.len() as u32, base, notes })
    }

    async fn summarise(
        &self,
        notebook: &str,
        conversation: &str,
        batch: &mut Batch,
    ) -> Result<Notes, MemoryError> {
        let (core, config) = (self.core, &self.agent.config);
        let models = self
            .agent
            .scribe(self.setup)
            .map_err(|failure| MemoryError::Notes(failure.to_string()))?;
        if models.is_plain() {
            tracing::info!(session = %self.session, "the model cannot take notes, so the words themselves go to HISTORY.md");
            return Ok(Notes::verbatim(notebook, conversation));
        }
        let entries = [Entry::user(Notes::request(notebook, conversation))];
        let tools = [&Notes::tool()];
        let context_tokens = self.context_tokens();
        let mut request = Request::new(Notes::INSTRUCTIONS, &entries);
        request.tools = &tools;
        request.max_tokens = config.settings.max_tokens.max(2048).min(context_tokens / 3);
        // The agent's window says nothing about another model.
        request.context_tokens = config.settings.memory.model.is_none().then_some(context_tokens);
        let completion = models
            .complete(&request, &mut |attempt| (core.observer)(Report::Model(&config.id, &attempt)))
            .await;
        let completion = completion.map_err(|error| MemoryError::Notes(error.to_string()))?;
        budget::spend_behind(
            core,
            self.agent,
            budget::cost(&completion, entries[0].text().len() / 3),
            batch,
        );
        Notes::parse(&completion.answer, notebook)
    }

    /// Returns `false` if the operator has edited the notebook meanwhile, in which case nothing is written.
    async fn write(
        &self,
        Taken { base, notes, .. }: Taken,
        id: Id,
        entries: &[Logged],
    ) -> Result<bool, MemoryError> {
        let time = self
            .agent
            .zone()
            .to_datetime(entries.last().map_or(id, |logged| logged.request).time());
        let notebook = self.notebook.clone();
        let write = move || {
            Ok(notebook.replace(&base, &notes.memory)?
                && notebook.append(&id.to_string(), time, &notes.history).map(|()| true)?)
        };
        blocking(write).await
    }

    fn exchange(&self, id: Id, start: u64, entries: &[Logged]) -> Exchange {
        let utterances = entries.iter().zip(start..).filter_map(|(logged, position)| {
            let (text, by_agent) = (
                self.setup.masker.mask(said(logged)?).into_owned(),
                matches!(logged.entry, Entry::Assistant(_)),
            );
            let mut utterance = Utterance::new(
                format!("{}-{position}", logged.request),
                text,
                logged.request.time(),
            );
            utterance.by_agent = by_agent;
            Some(utterance)
        });
        Exchange::new(format!("{id}-{start}"), self.session.to_string(), utterances.collect())
    }
}

/// Returns the words of an entry. Tools' results are left out: they are long, and may hold what was recalled.
fn said(logged: &Logged) -> Option<&str> {
    Some(logged.entry.text())
        .filter(|text| !text.is_empty() && !matches!(logged.entry, Entry::Tool(_)))
}
