//! The message that begins a turn. All that changes from turn to turn goes here, so the rest can be cached.

use std::{fmt::Write as _, time::Duration};

use claw_protocol::{Message, Segment, Sender, UserId, readable, transcript::Input};
use claw_store::Id;

use super::{Turn, attachments};
use crate::{
    failure::Failure,
    text::{defuse, quoted},
};

/// The most bytes shown of a name, an overheard line and a quoted message.
const NAME: usize = 80;
const LINE: usize = 1000;
const QUOTE: usize = 4000;
/// How long a turn waits for a connection, and then for the adapter, to learn what a quote or a forward says.
const PATIENCE: Duration = Duration::from_secs(15);

impl Turn<'_> {
    /// Builds the input. `heard` is the newest event of the chat that the session knows of.
    pub(super) async fn input(&mut self, message: &Message, heard: Id) -> Result<Input, Failure> {
        let message = self.completed(message).await;
        let (event, bot) = (&self.scope.job.event, self.scope.account.bot());
        let mut input = Input::default();
        let text = &mut input.text;
        // Writing to a string cannot fail.
        if !event.address.chat.is_private() && self.scope.account.policy.context_messages > 0 {
            let (between, limit) =
                ((heard, self.scope.job.id), self.scope.account.policy.context_messages);
            for job in self
                .scope
                .core
                .retrying(|store| {
                    store.overheard(&event.address, self.scope.session, between, limit)
                })
                .await?
            {
                let (time, who) = (
                    self.scope.zone.to_datetime(job.event.at).strftime("%H:%M"),
                    who(&job.event.sender, &bot),
                );
                let words = job
                    .event
                    .message()
                    .map(|message| words(&message.segments, &bot))
                    .unwrap_or_default();
                _ = writeln!(
                    text,
                    "[overheard in this chat, {time}] {who}: {}",
                    quoted(&words, LINE)
                );
            }
        }
        match &message.quote {
            Some(quote) if quote.segments.is_empty() => {
                text.push_str("[quoted: a message that could not be fetched]\n")
            }
            Some(quote) => {
                let who = quote
                    .sender
                    .as_ref()
                    .map_or_else(|| "someone".into(), |sender| who(sender, &bot));
                _ = writeln!(
                    text,
                    "[quoted from this chat, id {}] {who}: {}",
                    quoted(quote.id.as_str(), NAME),
                    quoted(&words(&quote.segments, &bot), QUOTE)
                );
            }
            None => {}
        }
        let time = self.scope.zone.to_datetime(event.at).strftime("%Y-%m-%d %a %H:%M");
        _ = write!(
            text,
            "[{time}, from {}]\n{}",
            who(&event.sender, &bot),
            defuse(&words(&message.segments, &bot))
        );
        self.attach(&message, &mut input).await;
        Ok(input)
    }

    /// Adds the message's images to `input`, and a line for each attachment that says where it is.
    pub(super) async fn attach(&mut self, message: &Message, input: &mut Input) {
        for (index, media) in attachments::of(message).enumerate() {
            let kind = media.kind.as_str();
            _ = match attachments::fetch(
                self.scope.core,
                self.scope.account,
                self.scope.agent,
                self.scope.job,
                index,
                media,
            )
            .await
            {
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

    /// Returns the message with what the adapter can add to it.
    async fn completed(&mut self, message: &Message) -> Message {
        let mut message = message.clone();
        let plain =
            |segment: &Segment| matches!(segment, Segment::Text(_) | Segment::Mention { .. });
        if message.quote.is_some() || !message.segments.iter().all(plain) {
            // After a restart the turn may be here before the connection is.
            _ = tokio::time::timeout(PATIENCE, self.scope.account.up()).await;
        }
        let complete =
            self.scope.account.adapter.complete(&self.scope.job.event.address.chat, &mut message);
        match tokio::time::timeout(PATIENCE, complete).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                self.warn(&format!("a quote or a forward could not be fetched: {error}"))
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
