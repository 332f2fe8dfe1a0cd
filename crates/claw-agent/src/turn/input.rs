//! The message that begins a turn. All that changes from turn to turn goes here, so the rest can be cached.

use std::{fmt::Write as _, time::Duration};

use claw_protocol::{Message, Segment, Sender, UserId, readable, transcript::Input};
use claw_store::{Id, Job};

use super::{Scope, Turn, attachments};
use crate::cluster::relay::{self, Call};
use crate::{
    failure::Failure,
    memory::recall,
    text::{defuse, quoted},
};

/// The most bytes shown of a name, an overheard line and a quoted message.
const NAME: usize = 80;
const LINE: usize = 1000;
const QUOTE: usize = 4000;
/// How long a turn waits for a connection, and then for the adapter, to learn what a quote or a forward says.
const PATIENCE: Duration = Duration::from_secs(15);

impl Turn<'_> {
    /// Adds the group's talk since `heard`, the newest event of the chat that the session knows of.
    pub(super) async fn overheard(&mut self, heard: Id, input: &mut Input) -> Result<(), Failure> {
        let Scope { core, account, zone, job, session, .. } = self.scope;
        let (address, limit) = (&job.event.address, account.policy.context_messages);
        if address.chat.is_private() || limit == 0 {
            return Ok(());
        }
        let bot = self.scope.bot();
        for Job { id, event, .. } in
            core.retrying(|store| store.overheard(address, session, (heard, job.id), limit)).await?
        {
            let (time, who) =
                (zone.to_datetime(event.at).strftime("%H:%M"), who(&event.sender, &bot));
            let words =
                event.message().map(|message| words(&message.segments, &bot)).unwrap_or_default();
            self.keep(id, &event.sender, &words);
            // Writing to a string cannot fail.
            _ = writeln!(
                input.text,
                "[overheard in this chat, {time}] {who}: {}",
                quoted(&words, LINE)
            );
        }
        Ok(())
    }

    /// Adds the job's message, after the one that it replies to.
    pub(super) async fn show(&mut self, job: &Job, input: &mut Input) {
        let Some(message) = job.event.message() else { return };
        let (message, bot, text) =
            (self.completed(message).await, self.scope.bot(), &mut input.text);
        match &message.quote {
            Some(quote) if quote.segments.is_empty() => {
                text.push_str("[quoted: a message that could not be fetched]\n")
            }
            Some(quote) => {
                let who = quote
                    .sender
                    .as_ref()
                    .map_or_else(|| "someone".into(), |sender| who(sender, &bot));
                let (id, words) =
                    (quoted(quote.id.as_str(), NAME), quoted(&words(&quote.segments, &bot), QUOTE));
                _ = writeln!(text, "[quoted from this chat, id {id}] {who}: {words}");
            }
            None => {}
        }
        let words = words(&message.segments, &bot);
        let time = self.scope.zone.to_datetime(job.event.at).strftime("%Y-%m-%d %a %H:%M");
        let sender = who(&job.event.sender, &bot);
        _ = match (self.models.is_plain(), job.event.address.chat.is_private()) {
            (false, _) => write!(text, "[{time}, from {sender}]\n{}", defuse(&words)),
            (true, false) => write!(text, "{sender}: {}", defuse(&words)),
            (true, true) => write!(text, "{}", defuse(&words)),
        };
        self.keep(job.id, &job.event.sender, &words);
        self.attach(job, &message, input).await;
    }

    /// Adds the message's images to `input`, and a line for each attachment that says where it is.
    pub(super) async fn attach(&mut self, job: &Job, message: &Message, input: &mut Input) {
        let Scope { core, account, agent, .. } = self.scope;
        for (index, media) in attachments::of(message).enumerate() {
            let kind = media.kind.as_str();
            _ = match attachments::fetch(core, account, agent, job, index, media).await {
                Ok(saved) => {
                    input.images.extend(saved.image);
                    write!(input.text, "\n[{kind} saved as {}]", saved.path.display())
                }
                Err(error) => {
                    self.warn(&format!(
                        "the {kind} {} could not be fetched: {error}",
                        quoted(&media.name, NAME)
                    ));
                    write!(input.text, "\n[the {kind} could not be fetched]")
                }
            };
        }
    }

    /// Makes words that the turn is shown searchable, from its first commit on.
    fn keep(&mut self, id: Id, sender: &Sender, words: &str) {
        let speaker = if sender.name.is_empty() { sender.id.as_str() } else { &sender.name };
        recall::keep(
            self.scope,
            format!("{}-{id}", self.scope.job.id),
            speaker,
            id.time(),
            words,
            &mut self.memories,
        );
    }

    /// Returns the message with what the adapter can add to it.
    async fn completed(&mut self, message: &Message) -> Message {
        let mut message = message.clone();
        let plain =
            |segment: &Segment| matches!(segment, Segment::Text(_) | Segment::Mention { .. });
        let Scope { core, account, job, .. } = self.scope;
        if message.quote.is_some() || !message.segments.iter().all(plain) {
            // After a restart the turn may be here before the connection is.
            let connected = async {
                tokio::select! {
                    () = account.up() => {}
                    () = core.connected_elsewhere(&account.id) => {}
                }
            };
            _ = tokio::time::timeout(PATIENCE, connected).await;
        } else if core.is_elsewhere(&account.id, Some(account)) {
            return message;
        }
        let complete =
            relay::call(core, account, &job.event.address.chat, Call::Complete(message.clone()));
        match tokio::time::timeout(PATIENCE, Box::pin(complete)).await {
            Ok(answer) => {
                if let Some(error) = answer.error {
                    self.warn(&format!("a quote or a forward could not be fetched: {error}"));
                }
                message = answer.message.unwrap_or(message);
            }
            Err(_) => self.warn("a quote or a forward could not be fetched in time"),
        }
        message
    }
}

fn who(sender: &Sender, bot: &Option<UserId>) -> String {
    if bot.as_ref() == Some(&sender.id) {
        "you".into()
    } else {
        format!("{} ({})", quoted(&sender.name, NAME), sender.id)
    }
}

/// Returns the readable text, in which the model can tell a mention of itself.
fn words(segments: &[Segment], bot: &Option<UserId>) -> String {
    let you = Segment::text("@you");
    readable(segments.iter().map(|segment| match segment {
        Segment::Mention { user, .. } if bot.as_ref() == Some(user) => &you,
        segment => segment,
    }))
}
