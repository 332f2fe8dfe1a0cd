//! Shows a person's message to the `message` hooks, before it gets a turn.

use std::{borrow::Cow, sync::Arc};

use claw_protocol::{Payload, Segment, UserId, hook::HookEvent, readable};
use claw_store::{Batch, Job, Outcome};

use super::{NoDriver, StopSignal, Turns};
use crate::{
    context::TurnContext,
    failure::Failure,
    hooks::{Decision, Hooks, Point},
    outbound::{FileAccess, Speaker},
};

impl Turns {
    /// Returns the job as it is to be shown to the model.
    ///
    /// It returns `None` if a hook has answered or stopped the message, or has failed. The job's verdict is then in `batch`.
    pub(super) async fn screen<'a>(
        &self,
        context: TurnContext<'a>,
        batch: &mut Batch,
    ) -> Option<Cow<'a, Job>> {
        let job = context.job;
        let hooks = Hooks::new(context, &self.supervisor);
        if !hooks.handle(HookEvent::Message) {
            return Some(Cow::Borrowed(job));
        }
        let bot = context.bot();
        let text = text_for_hooks(job, bot.as_ref());
        let stop = StopSignal::new(&self.queues, job.id, &NoDriver);
        let ended = match stop.interrupt(hooks.run(Point::Message, &text)).await.flatten() {
            Ok(Decision::Keep) => return Some(Cow::Borrowed(job)),
            Ok(Decision::Replace(text)) => {
                return Some(Cow::Owned(with_text(job, bot.as_ref(), text)));
            }
            Ok(Decision::Reply(text)) => self.reply(&hooks, &text, batch).await,
            Ok(Decision::Stop(why)) => Err(Failure::stopped_by_hook(why)),
            Err(failure) => Err(failure),
        };
        let steps = context.steps.take();
        match ended {
            Ok(outcome) => batch.conclude(job.id, outcome.into(), steps),
            Err(failure) => {
                let failure = self.explain_stop(job.id, failure).await;
                self.outbound.fail(job.id, Some(job), failure, steps, batch);
            }
        }
        None
    }

    async fn reply(
        &self,
        hooks: &Hooks<'_>,
        text: &str,
        batch: &mut Batch,
    ) -> Result<Outcome, Failure> {
        if self.is_paused(hooks.turn()).await? {
            return Err(Failure::paused());
        }
        let speaker = Speaker::new(&self.outbound, hooks, FileAccess::ThisChat);
        let text = speaker.check(text).await?;
        let is_sent = speaker.answer(&text, batch).await?;
        Ok(if is_sent { Outcome::Replied } else { Outcome::Silent })
    }
}

/// Returns whether `segment` is part of the text that hooks see. Attachments and mentions of the bot are not.
fn is_for_hooks(segment: &Segment, bot: Option<&UserId>) -> bool {
    match segment {
        Segment::Mention { user, .. } => Some(user) != bot,
        Segment::Media(_) => false,
        _ => true,
    }
}

pub(super) fn text_for_hooks(job: &Job, bot: Option<&UserId>) -> String {
    let segments = job.event.message().into_iter().flat_map(|message| &message.segments);
    readable(segments.filter(|segment| is_for_hooks(segment, bot))).trim().to_owned()
}

/// Returns a copy of `job` whose message has `text` in place of all that the hooks saw.
pub(super) fn with_text(job: &Job, bot: Option<&UserId>, text: String) -> Job {
    let mut job = job.clone();
    if let Payload::Message(message) = &mut Arc::make_mut(&mut job.event).payload {
        let segments = &mut message.segments;
        let place = segments.iter().take_while(|segment| !is_for_hooks(segment, bot)).count();
        segments.retain(|segment| !is_for_hooks(segment, bot));
        let separator = if place > 0 { " " } else { "" };
        segments.insert(place, Segment::Text(format!("{separator}{text}")));
    }
    job
}
