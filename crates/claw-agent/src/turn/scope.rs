//! Whose turn it is, where, and under which config; and how its words become drafts there.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use claw_protocol::{
    Draft, MediaKind, MediaSource, Segment, UserId,
    reply::{shape, visible},
    tool::ToolSpec,
};
use claw_store::{Batch, Cause, Job, SessionKey};
use futures::future::OptionFuture;
use jiff::{civil::Date, tz::TimeZone};

use super::rights::Rights;
use crate::{
    Errand,
    account::Account,
    agent::Agent,
    core::Core,
    failure::Failure,
    memory::recall,
    outbox,
    setup::Setup,
    text::without_header,
    workspace::{self, Character},
};

/// How long a turn runs before the chat is shown that the agent is typing.
const TYPING_DELAY: Duration = Duration::from_millis(400);
/// Room for a mention, where the platform has a limit on length.
const MENTION_CHARS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) core: &'a Arc<Core>,
    pub(crate) setup: &'a Setup,
    pub(crate) account: &'a Account,
    pub(crate) agent: &'a Agent,
    pub(crate) zone: &'a TimeZone,
    pub(crate) job: &'a Job,
    pub(crate) session: &'a SessionKey,
    pub(crate) character: &'a Character,
    pub(crate) rights: &'a Rights<'a>,
    pub(crate) errand: Option<&'a dyn Errand>,
}

impl<'a> Scope<'a> {
    /// Returns the tools that the turn may use, and that can work in it.
    pub(super) fn usable_tools(self) -> Vec<&'a ToolSpec> {
        let usable = self.rights.tools.iter().filter(|tool| tool.is_usable(self));
        usable.map(|tool| tool.spec()).collect()
    }

    /// Returns the date where the agent lives.
    pub(crate) fn today(&self) -> Date {
        self.zone.to_datetime(self.core.clock.now()).date()
    }

    /// Returns where what is said in this turn is remembered.
    pub(crate) fn memory_scope(&self) -> claw_memory::Scope {
        let config = &self.agent.config;
        config.settings.memory.isolation.writes(&config.id, &self.job.event.address)
    }

    /// Adds to `batch` the memory of something that the agent says in this turn.
    pub(crate) fn keep_own(&self, text: &str, batch: &mut Batch) {
        let (config, id) = (&self.agent.config, self.core.next_id());
        recall::keep(
            *self,
            id.to_string(),
            config.name.as_deref().unwrap_or(config.id.as_str()),
            id.time(),
            text,
            batch,
        );
    }

    /// Returns whether the turn's last words are meant for its chat, and will be sent there.
    pub(super) fn is_watched(&self) -> bool {
        !self.account.policy.dry_run
            && !matches!(self.job.cause(), Some(Cause::Task | Cause::Beat | Cause::Remark))
    }

    /// Shows the chat that the agent is at work, for as long as this is polled. A quick answer needs no such sign.
    pub(super) async fn keep_typing(&self) -> Infallible {
        let mut pause = Some(TYPING_DELAY).filter(|_| self.is_watched());
        while let Some(time) = pause {
            tokio::time::sleep(time.max(TYPING_DELAY)).await;
            pause = self.account.adapter.typing(&self.job.event.address.chat).await.unwrap_or_else(
                |error| {
                    tracing::warn!(%error, "could not show that the agent is typing");
                    None
                },
            );
        }
        std::future::pending().await
    }

    /// Waits for `work`, or drops it as soon as the turn is told to stop.
    pub(super) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let mut stopping = self.core.stopping.subscribe();
        tokio::select! {
            biased;
            _ = stopping.wait_for(|ids| ids.contains(&self.job.id)) => Err(Failure::stopped("/stop")),
            Some(()) = OptionFuture::from(self.errand.map(Errand::stopped)) => Err(Failure::stopped("the end of its time")),
            value = work => Ok(value),
        }
    }

    /// Returns a model's text as a chat may see it: without reasoning, secrets or the header of an approval.
    pub(crate) fn outgoing(&self, text: &str) -> String {
        without_header(&self.setup.masker.mask(&visible(text)))
    }

    /// Returns the source for a file that may be sent. A turn that cannot read files sends only this chat's own.
    pub(crate) fn attachable(&self, path: &Path) -> Result<MediaSource, String> {
        let may_read = self.rights.tool("read_file").is_some()
            && !self.rights.preset.needs_approval("read_file");
        let within = if may_read {
            PathBuf::new()
        } else {
            workspace::received_from(&self.job.event.address)
        };
        self.agent.workspace.attachable(path, &within)
    }

    /// Returns who the bot is, or was when the event came.
    pub(crate) fn bot(&self) -> Option<UserId> {
        self.account.bot().or_else(|| self.job.event.self_id.clone())
    }

    /// Returns the messages for an answer, of which only the first mentions and quotes.
    pub(crate) fn drafts(&self, text: &str) -> Vec<Draft> {
        let (event, policy, adapter) =
            (&self.job.event, &self.account.policy, &self.account.adapter);
        let attach = |path: PathBuf| self.attachable(&path).ok();
        let answers = outbox::origin(self.job).is_some();
        let mentions = answers && policy.reply.mention_sender && !event.address.chat.is_private();
        let limit = adapter
            .capabilities()
            .max_chars_of(text)
            .map(|limit| limit.saturating_sub(if mentions { MENTION_CHARS } else { 0 }));
        let parts = shape(&self.outgoing(text), &policy.reply, limit, &|text| {
            adapter.compose(text, &attach)
        });
        let mut drafts: Vec<_> = parts.into_iter().map(Draft::new).collect();
        let is_file = |segment: &Segment| matches!(segment, Segment::Media(media) if media.kind != MediaKind::Image);
        if let Some(first) = drafts.iter_mut().find(|draft| !draft.segments.iter().any(is_file)) {
            first.quote = (answers && policy.reply_to_message).then(|| event.message_id().clone());
            if mentions {
                // A heading, a fence, a list, a quote or a table is one only at the start of a line.
                if let Some(Segment::Text(text)) = first.segments.first_mut()
                    && ["#", "```", "~~~", "- ", "* ", "+ ", "1. ", ">", "|"]
                        .iter()
                        .any(|mark| text.starts_with(mark))
                {
                    text.insert(0, '\n');
                }
                first.segments.insert(0, Segment::mention(event.sender.id.clone()));
            }
        }
        drafts
    }

    /// Returns messages that show `text` just as it is, cut only for length.
    pub(crate) fn plain_drafts(&self, text: &str) -> Vec<Draft> {
        let mut rules = self.account.policy.reply.clone();
        rules.quoted_lines = false;
        let parts =
            shape(text, &rules, self.account.adapter.capabilities().max_chars_of(text), &|text| {
                vec![Segment::text(text)]
            });
        parts.into_iter().map(Draft::new).collect()
    }
}
