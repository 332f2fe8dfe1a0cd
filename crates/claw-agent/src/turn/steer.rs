//! Keeps a running turn up to date with its chat: with further messages from its sender, withdrawals and edits.

use std::mem;

use claw_llm::Completion;
use claw_protocol::transcript::{Answer, Entry, Input};
use claw_store::{Id, Job};

use super::{Turn, model_input::ModelInput};
use crate::{config::QueueMode, failure::Failure, journal::is_withdrawn};

/// The most answers that one turn drops. A sender who never stops writing is still answered.
const MAX_DROPPED: u32 = 2;

impl<'a> Turn<'a> {
    /// Gets an answer from the model that was written with all that the sender has said by now.
    pub(super) async fn complete_up_to_date(
        &mut self,
        input: &mut ModelInput<'a>,
    ) -> Result<Completion, Failure> {
        self.catch_up(input).await?;
        let mut withheld = Vec::new();
        loop {
            let mut completion = self.complete(input).await?;
            withheld.append(&mut completion.answer.withheld);
            if self.dropped_answers == MAX_DROPPED || !self.catch_up(input).await? {
                completion.answer.withheld = withheld;
                return Ok(completion);
            }
            self.dropped_answers += 1;
            self.note_dropped(&completion.answer);
        }
    }

    /// Takes in what has come to the lane, and returns whether that has changed what the turn is to answer.
    async fn catch_up(&mut self, input: &mut ModelInput<'a>) -> Result<bool, Failure> {
        let policy = &self.context.account.policy;
        let follows_lane = policy.collects() || !self.taken.messages.is_empty();
        if !self.context.kind.can_be_steered || !follows_lane {
            return Ok(false);
        }
        // This is boxed, because under `queue: each` no turn gets here, and each would carry its size.
        Box::pin(async {
            let messages = self.look_at_lane().await?;
            let mut has_changed = false;
            for request in mem::take(&mut self.taken.amended) {
                has_changed |= self.follow_amendment(request, input).await?;
            }
            if policy.queue == QueueMode::Steer {
                let messages = self.screen_others(&messages).await?;
                has_changed |= !messages.is_empty();
                self.join(messages, input).await?;
            }
            Ok(has_changed)
        })
        .await
    }

    /// Adds the sender's further `messages` to the end of the conversation.
    async fn join(
        &mut self,
        messages: Vec<Job>,
        input: &mut ModelInput<'a>,
    ) -> Result<(), Failure> {
        if messages.is_empty() {
            return Ok(());
        }
        let ids: Vec<Id> = messages.iter().map(|job| job.id).collect();
        let mut joined = Input::new(self.talk_before(self.heard_until, &messages).await?);
        // The pictures that the last calls returned are shown with whatever follows those calls.
        joined.pictures = mem::take(&mut input.tool_pictures);
        self.add_messages(messages, &mut joined).await?;
        self.take_messages(&ids, &mut joined);
        if let Some(replacement) = self.pass_before_model(&joined.text).await? {
            joined.text = replacement;
        }

        // Messages that follow one another are one input, as some chat templates demand.
        let own = self.context.job.id;
        match (self.unsaved.entries.last_mut(), input.window.newest_input()) {
            (Some(Entry::User(logged)), Some(shown)) => {
                append(logged, &joined, own);
                append(shown, &joined, own);
            }
            _ => self.log(Entry::User(joined), &mut input.window),
        }
        Ok(())
    }

    /// Rewrites the message `request` in the turn's own copy of the conversation. The log follows after the turn.
    ///
    /// It returns whether the message is one that the turn answers, and has changed.
    async fn follow_amendment(
        &mut self,
        request: Id,
        input: &mut ModelInput<'a>,
    ) -> Result<bool, Failure> {
        let context = self.context;
        let own = context.job.id;
        let Some(record) = context.journal.read(|store| store.record(request)).await? else {
            return Ok(false);
        };
        if is_withdrawn(&record.job) {
            if request == own {
                return Err(Failure::recalled());
            }
            self.taken.withdrawn.push(request);
        }
        let amendment =
            self.stop.interrupt(self.services.read_amendment(context, record.job)).await?;
        let mut has_changed = false;
        for (turn, _, entry) in input.window.entries_mut() {
            has_changed |= amendment.apply(turn, entry) && turn == own;
        }
        for entry in &mut self.unsaved.entries {
            amendment.apply(own, entry);
        }
        let is_news = has_changed && (request == own || self.taken.messages.contains(&request));
        if is_news {
            context.note(&format!("request {request} was withdrawn or edited during this turn"));
        }
        Ok(is_news)
    }

    fn note_dropped(&self, answer: &Answer) {
        let calls: Vec<_> = answer.calls.iter().map(|call| call.name.as_str()).collect();
        let mut why = "an answer that was written before that is dropped unsent".to_owned();
        if !calls.is_empty() {
            why = format!("{why}, and its calls of {} are not run", calls.join(", "));
        }
        self.note_unsent(&why, &answer.text);
    }
}

/// Adds `more` to `input`, which the turn of the request `own` has made.
pub(super) fn append(input: &mut Input, more: &Input, own: Id) {
    if input.merged.is_empty() {
        input.merged.push(own.to_string());
    }
    input.merged.extend_from_slice(&more.merged);
    input.pictures.extend_from_slice(&more.pictures);
    input.text.push('\n');
    input.text.push_str(&more.text);
}
