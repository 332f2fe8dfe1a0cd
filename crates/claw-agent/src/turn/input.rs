//! Writes a person's message as the model is shown it. All that changes from turn to turn goes here, so the rest of the
//! request can be cached.

use std::{fmt::Write as _, time::Duration};

use claw_protocol::{Message, Quote, Segment, Sender, UserId, readable, transcript::Input};
use claw_store::{Id, Job};
use tokio::time::timeout;

use super::Turn;
use crate::{
    attachments,
    context::TurnContext,
    dispatch::Call,
    failure::Failure,
    memory,
    text::{defuse, quoted},
};

/// The most bytes that are shown of a name, an overheard line and a quoted message.
const NAME_BYTES: usize = 80;
const LINE_BYTES: usize = 1000;
const QUOTE_BYTES: usize = 4000;
/// How long a turn waits for a connection, and then for the adapter, to learn what a quote or a forward says.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);

// Writing to a string cannot fail, so the results of `write!` are dropped throughout.
impl Turn<'_> {
    /// Adds the group's talk since `heard`, the newest event of the chat that the session knows of.
    pub(super) async fn add_overheard(
        &mut self,
        heard: Id,
        input: &mut Input,
    ) -> Result<(), Failure> {
        let TurnContext { journal, account, agent, job, session, .. } = self.context;
        let address = &job.event.address;
        let limit = account.policy.context_messages;
        if address.chat.is_private() || limit == 0 {
            return Ok(());
        }
        let bot = self.context.bot();
        let between = (heard, job.id);
        for other in journal.read(|store| store.overheard(address, session, between, limit)).await?
        {
            let event = &other.event;
            let time = agent.zone().to_datetime(event.at).strftime("%H:%M");
            let sender = name_of(&event.sender, bot.as_ref());
            let segments = event.message().map_or(&[][..], |message| &message.segments);
            let words = words_of(segments, bot.as_ref());
            self.remember(&other, &words);
            let words = quoted(&words, LINE_BYTES);
            _ = writeln!(input.text, "[overheard in this chat, {time}] {sender}: {words}");
        }
        Ok(())
    }

    /// Adds the job's message, after the one that it replies to.
    pub(super) async fn add_message(
        &mut self,
        job: &Job,
        input: &mut Input,
    ) -> Result<(), Failure> {
        let event = &job.event;
        let Some(message) = event.message() else { return Ok(()) };
        let message = self.stop.interrupt(self.completed(message)).await?;
        let bot = self.context.bot();
        if let Some(quote) = &message.quote {
            input.text.push_str(&quote_line(quote, bot.as_ref()));
        }
        let time = self.context.agent.zone().to_datetime(event.at).strftime("%Y-%m-%d %a %H:%M");
        let sender = name_of(&event.sender, bot.as_ref());
        if !self.models.is_plain() {
            _ = writeln!(input.text, "[{time}, from {sender}]");
        } else if !event.address.chat.is_private() {
            _ = write!(input.text, "{sender}: ");
        }
        let words = words_of(&message.segments, bot.as_ref());
        input.text.push_str(&defuse(&words));
        self.remember(job, &words);
        self.add_attachments(job, &message, input).await
    }

    /// Adds the message's images to `input`, and a line for each attachment that says where it is.
    pub(super) async fn add_attachments(
        &self,
        job: &Job,
        message: &Message,
        input: &mut Input,
    ) -> Result<(), Failure> {
        let TurnContext { account, agent, .. } = self.context;
        for (index, media) in attachments::of(message).enumerate() {
            let kind = media.kind.as_str();
            let fetch = self.services.attachments.fetch(account, agent, job, index, media);
            match self.stop.interrupt(fetch).await? {
                Ok(saved) => {
                    input.images.extend(saved.image);
                    _ = write!(input.text, "\n[{kind} saved as {}]", saved.path.display());
                }
                Err(error) => {
                    let name = quoted(&media.name, NAME_BYTES);
                    self.context.warn(&format!("the {kind} {name} could not be fetched: {error}"));
                    _ = write!(input.text, "\n[the {kind} could not be fetched]");
                }
            }
        }
        Ok(())
    }

    /// Makes the `words` of `job` searchable, from the turn's first commit on.
    fn remember(&mut self, job: &Job, words: &str) {
        let sender = &job.event.sender;
        let speaker = if sender.name.is_empty() { sender.id.as_str() } else { &sender.name };
        let id = format!("{}-{}", self.context.job.id, job.id);
        memory::keep(
            self.context,
            id,
            speaker,
            job.received_at(),
            words,
            &mut self.unsaved.memories,
        );
    }

    /// Returns the message with what the adapter can add to it, such as the text of a quote.
    async fn completed(&self, message: &Message) -> Message {
        let context = self.context;
        let dispatch = &self.services.dispatch;
        let is_words =
            |segment: &Segment| matches!(segment, Segment::Text(_) | Segment::Mention { .. });
        if message.quote.is_some() || !message.segments.iter().all(is_words) {
            // After a restart, the turn may get here before the connection is up.
            _ = timeout(LOOKUP_TIMEOUT, dispatch.connected(context.account)).await;
        } else if dispatch.is_elsewhere(context.account) {
            return message.clone();
        }
        let call = Call::Complete(message.clone());
        let call = dispatch.call(context.account, &context.address().chat, call);
        let Ok(result) = timeout(LOOKUP_TIMEOUT, call).await else {
            context.warn("a quote or a forward could not be fetched in time");
            return message.clone();
        };
        if let Some(error) = result.error {
            context.warn(&format!("a quote or a forward could not be fetched: {error}"));
        }
        result.message.unwrap_or_else(|| message.clone())
    }
}

fn quote_line(quote: &Quote, bot: Option<&UserId>) -> String {
    if quote.segments.is_empty() {
        return "[quoted: a message that could not be fetched]\n".into();
    }
    let id = quoted(quote.id.as_str(), NAME_BYTES);
    let sender =
        quote.sender.as_ref().map_or_else(|| "someone".into(), |sender| name_of(sender, bot));
    let words = quoted(&words_of(&quote.segments, bot), QUOTE_BYTES);
    format!("[quoted from this chat, id {id}] {sender}: {words}\n")
}

fn name_of(sender: &Sender, bot: Option<&UserId>) -> String {
    if bot == Some(&sender.id) {
        "you".into()
    } else {
        format!("{} ({})", quoted(&sender.name, NAME_BYTES), sender.id)
    }
}

/// Returns the readable text of `segments`, in which the model can tell a mention of itself.
fn words_of(segments: &[Segment], bot: Option<&UserId>) -> String {
    let you = Segment::text("@you");
    readable(segments.iter().map(|segment| match segment {
        Segment::Mention { user, .. } if bot == Some(user) => &you,
        segment => segment,
    }))
}
