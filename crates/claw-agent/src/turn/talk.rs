//! What has happened in the chat since the last turn: the talk of others, and replies that did not arrive.

use std::sync::Arc;

use claw_protocol::{Payload, Segment};
use claw_store::{Fate, Id, Job, Part};
use futures::future::join_all;

use super::{Turn, window::Window};
use crate::{
    context::TurnContext, failure::Failure, journal::is_withdrawn, kind::Opening, text::quoted,
    wording::Wording,
};

/// The most undelivered parts that the model is told of, and how many bytes of each.
const MAX_UNDELIVERED: usize = 5;
const UNDELIVERED_BYTES: usize = 120;
/// A turn for a pause in the talk is shown at least this many of its lines.
const CHIME_IN_LINES: usize = 50;

/// What the store says of a session's earlier turns.
pub(super) struct Past {
    /// The newest event of the chat that the session knows of.
    pub(super) heard: Id,
    pub(super) undelivered: Vec<Part>,
    /// Whether notes have been taken of any of them.
    pub(super) has_notes: bool,
    /// How many entries the log has.
    pub(super) end: u64,
}

impl Turn<'_> {
    /// Returns the lines that come before the turn's input. `own` are the messages that it answers, in order.
    pub(super) async fn lines_before(
        &mut self,
        past: &Past,
        own: &[Job],
        window: &Window,
    ) -> Result<String, Failure> {
        let mut lines = String::new();
        if !self.models.is_plain() {
            // The gateway's own notices are not in the conversation.
            let spoken = past.undelivered.iter().filter(|part| !part.draft.is_literal);
            for note in
                spoken.take(MAX_UNDELIVERED).map(|part| undelivered_line(self.context, part))
            {
                let is_repeat = lines.contains(&note) || window.shows(&note);
                lines.extend((!is_repeat).then_some(note));
            }
        }
        Ok(lines + &self.talk_before(past.heard, own).await?)
    }

    /// Returns the group's talk after the event `heard`, up to the newest of the messages that the turn answers.
    pub(super) async fn talk_before(&mut self, heard: Id, own: &[Job]) -> Result<String, Failure> {
        if !self.context.kind.is_shown_talk || !self.context.overhears() {
            return Ok(String::new());
        }
        self.heard_until = own.iter().map(|job| job.id).fold(self.heard_until, Ord::max);
        self.overheard(heard, own).await
    }

    /// Returns the group's last lines after the event `heard`.
    async fn overheard(&self, heard: Id, own: &[Job]) -> Result<String, Failure> {
        let context = self.context;
        let TurnContext { journal, account, agent, session, .. } = context;
        let mut limit = account.policy.context_messages as usize;
        if context.kind.opening == Opening::Talk {
            limit = limit.max(CHIME_IN_LINES);
        }
        // One line more shows whether any is left out.
        let wanted = (limit + own.len() + 1) as u32;
        let between = (heard, self.heard_until);
        let mut talk = journal
            .read(|store| store.overheard(context.address(), session, between, wanted))
            .await?;
        // A withdrawn line is not shown, but it has taken the place of an earlier one.
        let is_cut = talk.len() == wanted as usize;
        talk.retain(|other| own.iter().all(|job| job.id != other.id) && !is_withdrawn(other));

        let mut lines = String::new();
        if is_cut || talk.len() > limit {
            talk.drain(..talk.len().saturating_sub(limit));
            context.note(&format!(
                "the model was shown only the last {limit} overheard lines (context_messages)"
            ));
            lines.push_str(match self.tool_context.rights.has("chat_history") {
                true => "[More was said before these lines. chat_history has it.]\n",
                false => "[More was said before these lines.]\n",
            });
        }
        self.stop
            .interrupt(join_all(talk.iter_mut().map(|job| self.fill_in_forwards(job))))
            .await?;
        let wording = Wording::new(context, &self.services.names, &talk).await;
        for job in &talk {
            let time = agent.zone().to_datetime(job.event.at);
            let is_today = time.date() == agent.date_at(journal.now());
            let time = time.strftime(if is_today { "%H:%M" } else { "%Y-%m-%d %H:%M" });
            lines += &wording.line(&format!("overheard in this chat, {time}"), job);
        }
        Ok(lines)
    }

    /// Fetches the lines of a forward that the platform gave only as an id.
    async fn fill_in_forwards(&self, job: &mut Job) {
        let is_bare = |segment: &Segment| matches!(segment, Segment::Forward { lines, .. } if lines.is_empty());
        if let Some(message) =
            job.event.message().filter(|message| message.segments.iter().any(is_bare))
        {
            let message = self.services.attachments.complete(self.context, message).await;
            Arc::make_mut(&mut job.event).payload = Payload::Message(message);
        }
    }
}

fn undelivered_line(context: TurnContext<'_>, part: &Part) -> String {
    let time = context.agent.zone().to_datetime(part.since).strftime("%H:%M:%S");
    let fate = match part.fate {
        // Its words are not repeated here, since the reviewer may change them.
        Fate::Held => {
            return format!(
                "[your reply of {time} is held for review, so the chat has not seen it yet]\n"
            );
        }
        Fate::Unconfirmed { .. } => "may not have reached the chat",
        Fate::Refused { .. } => "was refused by the platform, so nobody saw it",
        _ => "could not be sent in time, so nobody saw it",
    };
    format!("[your reply of {time} {fate}]: {}\n", quoted(&part.draft.text(), UNDELIVERED_BYTES))
}
