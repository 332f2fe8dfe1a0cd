//! Carries the withdrawal or the edit of a message into a conversation: its log, its memories and its files.

mod text;

use std::slice;

use claw_protocol::transcript::Entry;
use claw_store::{Batch, Id, Job, Logged, Outcome, Step};

use self::text::Words;
use super::{
    Turns,
    screen::{text_for_hooks, with_text},
};
use crate::{
    attachments,
    context::{Steps, TurnContext},
    drafts,
    failure::Failure,
    hooks::{Decision, Hooks, Point},
    journal::is_withdrawn,
    memory,
    text::{quoted, text_mut},
    wording::{NAME_BYTES, Wording},
};

const WITHDRAWN: &str = "(withdrawn by its sender)";
const HELD_BACK: &str = "(edited, and held back by a hook)";

/// How a message reads now.
pub(super) struct Amendment {
    /// The message, as the hooks have left it.
    target: Job,
    words: Words,
    /// Who wrote it, and its words as they are to be remembered, if it has any.
    memory: Option<(String, String)>,
    /// What the hooks have done.
    steps: Vec<Step>,
}

impl Turns {
    /// Does the job that rewrites the message `request` in the job's session. An error means that it has no verdict yet.
    pub(crate) async fn amend(&self, job: &Job, request: Id) -> Result<(), Failure> {
        let setup = self.setup.get();
        let steps = Steps::default();
        let context = self.context(&setup, job, None, &steps)?;
        let agent = context.agent;
        let mut batch = Batch::default();
        if let Some(record) = self.journal.read(|store| store.record(request)).await? {
            if is_withdrawn(&record.job) && drafts::held_parts(&record).next().is_some() {
                self.discard(context, &record, Failure::recalled().verdict, &mut batch).await?;
            }
            let target = record.job;
            if self.journal.store.keeps_texts() {
                batch.erase_texts(
                    context.address().clone(),
                    request,
                    text::mark_of(&shown_id(&target)),
                );
            }
            if is_withdrawn(&target) {
                let erased = agent.workspace.erase_attachments(context.address(), request).await;
                erased.map_err(|error| Failure::caused_by("workspace_error", &error))?;
            }
            memory::replace_overheard(&setup, &agent.config.id, &target, &mut batch);
            self.rewrite_log(context, target, &mut batch).await?;
        }
        batch.conclude(job.id, Outcome::Applied.into(), steps.take());
        Ok(self.journal.commit(batch).await?)
    }

    /// Adds to `batch` the new form of each entry that shows the message `target`, and of its memory.
    async fn rewrite_log(
        &self,
        context: TurnContext<'_>,
        target: Job,
        batch: &mut Batch,
    ) -> Result<(), Failure> {
        let session = context.session;
        let end = self.journal.read(|store| store.session(session)).await?.end();
        let id = shown_id(&target);
        let shows_it = |Logged { request, entry }: &Logged| {
            is_input_of(&target, *request, entry) || text::names(entry.text(), &id)
        };
        let found = self.journal.search_log(session, end, target.id, shows_it).await?;
        if found.is_empty() {
            context.note("the conversation does not hold the message");
            return Ok(());
        }

        let amendment = self.read_amendment(context, target).await;
        let target = &amendment.target;
        let mut rewritten = 0;
        for (position, Logged { request, mut entry }) in found {
            if is_input_of(target, request, &entry) || text::has_heading(entry.text(), &id) {
                let memory_id = memory::id_of_message(request, target.id);
                batch.unremember(context.agent.write_scope(context.address()), memory_id.clone());
                if let Some((speaker, words)) = &amendment.memory {
                    memory::keep(context, memory_id, speaker, target.received_at(), words, batch);
                }
            }
            if amendment.apply(request, &mut entry) {
                batch.rewrite(session.clone(), position, entry);
                rewritten += 1;
            }
        }
        context.note(&format!("entries of the conversation that were rewritten: {rewritten}"));
        batch.trace(target.id, amendment.steps);
        Ok(())
    }

    /// Returns how the message `target` reads now. New words pass the same hooks as the old ones did.
    pub(super) async fn read_amendment(&self, context: TurnContext<'_>, target: Job) -> Amendment {
        if is_withdrawn(&target) {
            return Amendment {
                target,
                words: Words::Gone(WITHDRAWN),
                memory: None,
                steps: Vec::new(),
            };
        }
        let steps = Steps::default();
        let edited = self.screen_edit(TurnContext { job: &target, steps: &steps, ..context }).await;
        let (words, memory) = match edited {
            Some((words, memory)) => (Words::New(words), Some(memory)),
            None => (Words::Gone(HELD_BACK), None),
        };
        Amendment { target, words, memory, steps: steps.take() }
    }

    /// Returns the words of the context's job for the model, and its speaker and words for memory.
    ///
    /// It returns `None` if a hook stops them, answers them or fails. The hook's step says which, and no answer is sent.
    async fn screen_edit(&self, context: TurnContext<'_>) -> Option<(String, (String, String))> {
        let hooks = Hooks::new(context, &self.supervisor);
        let mut job = context.job.clone();
        if job.agent.as_ref() == Some(&context.agent.config.id) {
            let bot = context.bot();
            match hooks.run(Point::Message, &text_for_hooks(&job, bot.as_ref())).await {
                Ok(Decision::Keep) => {}
                Ok(Decision::Replace(text)) => job = with_text(&job, bot.as_ref(), text),
                Ok(Decision::Reply(_) | Decision::Stop(_)) | Err(_) => return None,
            }
        }
        let wording = Wording::new(context, &self.names, slice::from_ref(&job)).await;
        let speaker = wording.speaker(&job.event.sender).to_owned();
        let memory = (speaker, wording.words_without_paths(job.event.message()?));
        let words = wording.words(&job);
        match hooks.run(Point::BeforeModel, &words).await {
            Ok(Decision::Keep) => Some((words, memory)),
            Ok(Decision::Replace(words) | Decision::Reply(words)) => Some((words, memory)),
            Ok(Decision::Stop(_)) | Err(_) => None,
        }
    }
}

impl Amendment {
    /// Rewrites the message in `entry`, which the turn of `request` has logged, and returns whether that changed it.
    ///
    /// What the agent itself has said stays, as it does in the chat.
    pub(super) fn apply(&self, request: Id, entry: &mut Entry) -> bool {
        let id = shown_id(&self.target);
        let old = entry.text();
        let new = match entry {
            Entry::Assistant(_) => return false,
            Entry::Tool(_) => text::replace_in_lines(old, &id, &self.words),
            // A plain model is shown no headings, and a hook may have taken them out.
            _ if is_input_of(&self.target, request, entry) && !text::has_heading(old, &id) => {
                text::replace_all_messages(old, &self.words)
            }
            Entry::User(_) => text::replace_in_input(old, &id, &self.words),
        };
        if new == old {
            return false;
        }
        let address = &self.target.event.address;
        let (new, lost) = text::without_lost_files(old, new, |text| {
            attachments::named_in(text, address).collect()
        });
        if let Entry::User(input) = entry {
            input.pictures.retain(|path| !lost.contains(path));
        }
        *text_mut(entry) = new;
        true
    }
}

/// Returns the id of the job's message as the model is shown it.
fn shown_id(job: &Job) -> String {
    quoted(job.event.message_id().as_str(), NAME_BYTES)
}

/// Returns whether `entry`, of the turn of `request`, is the input that brought the message `target` to be answered.
fn is_input_of(target: &Job, request: Id, entry: &Entry) -> bool {
    let Entry::User(input) = entry else { return false };
    match input.merged.is_empty() {
        true => request == target.id,
        false => input.merged.contains(&target.id.to_string()),
    }
}
