//! Carries out the decision on a draft, and makes the conversation say what was really sent.

use claw_protocol::transcript::{Answer, Entry};
use claw_store::{Batch, Fate, Id, Job, Logged, Outcome, Record, StoreError, Verdict};
use serde_json::Value;

use super::{
    Turns,
    marks::{NOT_SENT, UNANSWERED, WAITING},
};
use crate::{
    context::{Steps, TurnContext},
    drafts::{self, Decision, OpenDraft},
    failure::Failure,
    hooks::Hooks,
    memory::keep_own,
    outbound::{FileAccess, Speaker},
    tools::names_chat,
};

/// Stands for the text of a call of `message` whose words did not go out as they were written.
const SEE_BELOW: &str = "(held for review)";

impl Turns {
    /// Does the job that sends or drops the draft of `request`. An error means that it has no verdict yet.
    pub(crate) async fn review(&self, job: &Job, request: Id) -> Result<(), Failure> {
        let open = self.journal.read(|store| Box::pin(OpenDraft::read(store, request))).await?;
        let record = self.journal.read(|store| store.record(request)).await?;
        let mut batch = Batch::default();
        if let Some((open, record)) = open.zip(record) {
            let steps = Steps::default();
            self.carry_out(open, &record, &steps, &mut batch).await?;
            batch.trace(request, steps.take());
        }
        batch.conclude(job.id, Outcome::Applied.into(), Vec::new());
        self.journal.commit(batch).await?;
        // Nothing queues a part that has only been marked.
        if let Err(error) = self.dispatch.scan().await {
            tracing::error!(%error, "a reviewed reply stays in the outbox until the next start");
        }
        Ok(())
    }

    /// Adds to `batch` that the draft of `record` ends unsent, as `verdict`.
    pub(super) async fn discard(
        &self,
        context: TurnContext<'_>,
        record: &Record,
        verdict: Verdict,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        self.outbound.discard_draft(record, verdict, batch).await?;
        rewrite_log(context, record.job.id, NOT_SENT, batch).await
    }

    async fn carry_out(
        &self,
        open: OpenDraft,
        record: &Record,
        steps: &Steps,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let job = &record.job;
        let setup = self.setup.get();
        let context = match self.context(&setup, job, None, steps) {
            Ok(context) => context,
            Err(failure) => {
                return self.outbound.discard_draft(record, failure.verdict, batch).await;
            }
        };
        let verdict = match open.decision {
            Some((Decision::Send, by)) => {
                context.note(&format!("{by} let the draft go as it was"));
                keep_own(context, &drafts::text_of(record), batch);
                return self.outbound.close_draft(record, &Fate::Queued, batch).await;
            }
            Some((Decision::Edit(text), by)) => {
                context.note(&format!("{by} edited the draft"));
                match self.send_edited(context, record, &text, batch).await {
                    Ok(sent) => {
                        self.outbound.close_draft(record, &Fate::Withdrawn, batch).await?;
                        return rewrite_log(context, job.id, &sent, batch).await;
                    }
                    Err(failure) => {
                        context.warn(&format!("the edited draft is not sent: {failure}"));
                        failure.verdict
                    }
                }
            }
            Some((Decision::Drop, by)) => {
                context.note(&format!("{by} dropped the draft"));
                Verdict::because(Outcome::Cancelled, "dropped")
            }
            None => {
                context.note("nobody reviewed the draft within review_ttl_s");
                Verdict::because(Outcome::Expired, "unreviewed")
            }
        };
        self.discard(context, record, verdict, batch).await
    }

    /// Adds to `batch` the parts for `text` and for the draft's files, and returns the text as the hooks have left it.
    async fn send_edited(
        &self,
        context: TurnContext<'_>,
        record: &Record,
        text: &str,
        batch: &mut Batch,
    ) -> Result<String, Failure> {
        let hooks = Hooks::new(context, &self.supervisor);
        let speaker = Speaker::new(&self.outbound, &hooks, FileAccess::ThisChat).after_review();
        let checked = speaker.check(text).await?;
        if !speaker.answer(&checked, batch).await? {
            return Err(Failure::new("send_failed", "it has nothing that can be sent"));
        }
        speaker.send_media(drafts::files_of(record).cloned().collect(), batch);
        keep_own(context, checked.as_str(), batch);
        Ok(checked.as_str().to_owned())
    }
}

/// Adds to `batch` the changes after which the turn of `request` has said `words` at its end, and nothing else.
async fn rewrite_log(
    context: TurnContext<'_>,
    request: Id,
    words: &str,
    batch: &mut Batch,
) -> Result<(), StoreError> {
    let TurnContext { journal, session, .. } = context;
    let end = journal.read(|store| store.session(session)).await?.end();
    let is_own_answer =
        |logged: &Logged| logged.request == request && matches!(logged.entry, Entry::Assistant(_));
    let answers = journal.search_log(session, end, request, is_own_answer).await?;
    let last_position = answers.last().map(|(position, _)| *position);
    for (position, logged) in answers {
        let Entry::Assistant(old) = logged.entry else { continue };
        let mut new = without_words(old.clone(), context);
        if Some(position) == last_position {
            new.text = format!("{words}\n{}", new.text).trim_end().to_owned();
        }
        if new != old {
            // Signed reasoning may repeat the words, and would not match the rest any more.
            new.replay = None;
            batch.rewrite(session.clone(), position, Entry::Assistant(new));
        }
    }
    Ok(())
}

/// Returns `answer` without what it says to the chat.
fn without_words(mut answer: Answer, context: TurnContext<'_>) -> Answer {
    if ![UNANSWERED, WAITING].contains(&answer.text.as_str()) {
        answer.text.clear();
    }
    for call in answer.calls.iter_mut().filter(|call| call.name == "message") {
        let Ok(mut arguments) = serde_json::from_str::<Value>(&call.arguments) else { continue };
        let is_here = arguments["to"].as_str().is_none_or(|to| names_chat(to, context.address()));
        if let Some(text) = arguments.get_mut("text").filter(|_| is_here) {
            *text = SEE_BELOW.into();
            call.arguments = arguments.to_string();
        }
    }
    answer
}
