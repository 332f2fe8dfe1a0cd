//! Whose turn it is, where, and under which config; and how its words become drafts there.

use std::{path::PathBuf, sync::Arc};

use claw_protocol::{
    Draft, MediaKind, Segment,
    reply::{shape, visible},
};
use claw_store::{Job, SessionKey};
use jiff::tz::TimeZone;

use crate::{account::Account, agent::Agent, core::Core, setup::Setup, workspace};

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
}

impl Scope<'_> {
    /// Returns a model's text as a chat may see it: without reasoning or secrets.
    pub(crate) fn outgoing(&self, text: &str) -> String {
        self.setup.masker.mask(&visible(text)).into_owned()
    }

    /// Returns the messages for an answer, of which only the first mentions and quotes.
    pub(crate) fn drafts(&self, text: &str) -> Vec<Draft> {
        let (event, policy, adapter) =
            (&self.job.event, &self.account.policy, &self.account.adapter);
        let attach = |path: PathBuf| {
            self.agent.workspace.attachable(&path, &workspace::received_from(&event.address))
        };
        let mentions = policy.reply.mention_sender && !event.address.chat.is_private();
        let limit = adapter
            .capabilities()
            .max_chars
            .map(|limit| limit.saturating_sub(if mentions { MENTION_CHARS } else { 0 }));
        let parts = shape(&self.outgoing(text), &policy.reply, limit, &|text| {
            adapter.compose(text, &attach)
        });
        let mut drafts: Vec<_> = parts.into_iter().map(Draft::new).collect();
        let is_file = |segment: &Segment| matches!(segment, Segment::Media(media) if media.kind != MediaKind::Image);
        if let Some(first) = drafts.iter_mut().find(|draft| !draft.segments.iter().any(is_file)) {
            first.quote = policy.reply_to_message.then(|| event.message_id().clone());
            if mentions {
                first.segments.insert(0, Segment::mention(event.sender.id.clone()));
            }
        }
        drafts
    }

    /// Returns messages that show `text` just as it is, cut only for length.
    pub(crate) fn plain_drafts(&self, text: &str) -> Vec<Draft> {
        let mut rules = self.account.policy.reply.clone();
        rules.quoted_lines = false;
        let parts = shape(text, &rules, self.account.adapter.capabilities().max_chars, &|text| {
            vec![Segment::text(text)]
        });
        parts.into_iter().map(Draft::new).collect()
    }
}
