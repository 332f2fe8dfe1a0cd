//! Writes a person's message as the model is shown it. All that changes from turn to turn goes here, so the rest of the
//! request can be cached.

use std::{fmt::Write as _, sync::Arc};

use claw_protocol::{Message, Payload, Segment, transcript::Input};
use claw_store::Job;
use futures::future::join_all;

use super::{Turn, begin::topic_of};
use crate::{
    attachments::{self, MAX_PER_MESSAGE, Opened},
    failure::Failure,
    memory,
    text::{cut, defuse_lines, quoted},
    wording::{NAME_BYTES, Wording},
};

/// How much of a document's text comes with its message.
const DOCUMENT_BYTES: usize = 8 << 10;
/// The most bytes of a recording's words that stand in its message, and of the reason for which a file was not read.
const SPEECH_BYTES: usize = 16 << 10;
const REASON_BYTES: usize = 300;

// Writing to a string cannot fail, so the results of `write!` are dropped throughout.
impl Turn<'_> {
    /// Adds the messages of `jobs`, each after its documents and the message that it replies to.
    pub(super) async fn add_messages(
        &mut self,
        mut jobs: Vec<Job>,
        input: &mut Input,
    ) -> Result<(), Failure> {
        let mut notes = Vec::new();
        for job in &mut jobs {
            notes.push(self.stop.interrupt(self.open_attachments(job, &mut input.pictures)).await?);
        }
        let wording = Wording::new(self.context, &self.services.names, &jobs).await;
        for (index, (job, notes)) in jobs.iter().zip(notes).enumerate() {
            if index > 0 {
                input.text.push('\n');
            }
            input.text.push_str(&notes);
            input.text.extend(wording.quote_line(job));
            self.write_heading(job, &wording, &mut input.text);
            input.text.push_str(&defuse_lines(&wording.words(job)));
            self.remember(job, &wording);
        }
        Ok(())
    }

    fn write_heading(&self, job: &Job, wording: &Wording<'_>, text: &mut String) {
        let event = &job.event;
        let sender = wording.sender(&event.sender);
        if !self.models.is_plain() {
            let time =
                self.context.agent.zone().to_datetime(event.at).strftime("%Y-%m-%d %a %H:%M");
            let id = quoted(event.message_id().as_str(), NAME_BYTES);
            _ = writeln!(text, "[{time}, id {id}, from {sender}]");
        } else if !event.address.chat.is_private() {
            _ = write!(text, "{sender}: ");
        }
    }

    /// Fills in the job's message, with the words of its recordings too, and adds its pictures to `pictures`.
    ///
    /// It returns a line for each document, and for each attachment that could not be opened.
    async fn open_attachments(&self, job: &mut Job, pictures: &mut Vec<String>) -> String {
        let context = self.context;
        let services = &self.services.attachments;
        let Some(message) = job.event.message() else { return String::new() };
        let mut message = services.complete(context, message).await;
        let all: Vec<_> = attachments::all_of(job, &message).collect();

        let mut lines = String::new();
        if all.len() > MAX_PER_MESSAGE {
            let note =
                format!("only the first {MAX_PER_MESSAGE} attachments of the message are opened");
            context.note(&note);
            _ = writeln!(lines, "[{note}]");
        }
        let mut openings = Vec::new();
        for (path, media) in all.into_iter().take(MAX_PER_MESSAGE) {
            openings.push(async move {
                let opened = services.open(context, &path, Some(media)).await;
                // The whole text of a document must not wait in memory for the other attachments.
                let opened = opened.map(|opened| match opened {
                    Opened::Document(text) => Opened::Document(self.document_line(&path, &text)),
                    other => other,
                });
                (path, opened)
            });
        }
        for (index, (path, opened)) in join_all(openings).await.into_iter().enumerate() {
            match opened {
                Ok(Opened::Picture) => pictures.push(path),
                Ok(Opened::Document(line)) => lines.push_str(&line),
                Ok(Opened::Speech(words)) => set_transcript(&mut message, index, &words),
                Err(why) => {
                    context.warn(&format!("{path} could not be read: {why}"));
                    let why = quoted(&context.setup.masker.mask(&why), REASON_BYTES);
                    _ = writeln!(lines, "[{path} could not be read: {why}]");
                }
            }
        }
        if job.event.message() != Some(&message) {
            Arc::make_mut(&mut job.event).payload = Payload::Message(message);
        }
        lines
    }

    fn document_line(&self, path: &str, text: &str) -> String {
        let (start, rest) = text.split_at(text.floor_char_boundary(DOCUMENT_BYTES));
        let mut extent = String::new();
        if !rest.is_empty() {
            _ = write!(extent, ", the first {} of {} bytes", start.len(), text.len());
            if self.tool_context.rights.has_built_in("read_attachment") {
                _ = write!(extent, "; read_attachment with offset {} has the rest", start.len());
            }
            self.context.note(&format!("the message came with only the start of {path}"));
        }
        let start = quoted(&self.context.setup.masker.mask(start), usize::MAX);
        format!("[the text of {path}{extent}]: {start}\n")
    }

    /// Makes the job's words searchable, from the turn's first commit on.
    fn remember(&mut self, job: &Job, wording: &Wording<'_>) {
        let Some(message) = job.event.message() else { return };
        let topic = self.topic.get_or_insert_default();
        _ = write!(topic, "{} ", topic_of(self.context, message));

        let speaker = wording.speaker(&job.event.sender);
        let id = memory::id_of_message(self.context.job.id, job.id);
        let words = wording.words_without_paths(message);
        memory::keep(
            self.context,
            id,
            speaker,
            job.received_at(),
            &words,
            &mut self.unsaved.memories,
        );
    }
}

/// Gives `words` to the attachment that has this `index` among those of `message` and its quote.
fn set_transcript(message: &mut Message, index: usize, words: &str) {
    let quoted = message.quote.iter_mut().flat_map(|quote| &mut quote.segments);
    let mut all = message.segments.iter_mut().chain(quoted).filter_map(|segment| match segment {
        Segment::Media(media) => Some(media),
        _ => None,
    });
    if let Some(media) = all.nth(index) {
        media.transcript = Some(cut(words, SPEECH_BYTES).into_owned());
    }
}
