//! From the model's words to drafts.

use claw_protocol::{Draft, Segment, reply::shape};

use super::Turn;
use crate::workspace;

impl Turn<'_> {
    /// Returns the messages for `text`, of which only the first mentions and quotes.
    pub(super) fn drafts(&self, text: &str) -> Vec<Draft> {
        let (event, policy, adapter) =
            (&self.job.event, &self.account.policy, &self.account.adapter);
        let attach = |path: std::path::PathBuf| {
            self.agent.workspace.attachable(&path, &workspace::received_from(&event.address))
        };
        let compose = |text: &str| adapter.compose(text, &attach);
        let parts = shape(
            &self.setup.masker.mask(text),
            &policy.reply,
            adapter.capabilities().max_chars,
            &compose,
        );
        let mut drafts: Vec<_> = parts.into_iter().map(Draft::new).collect();
        let is_file = |segment: &Segment| matches!(segment, Segment::Media(media) if media.kind != claw_protocol::MediaKind::Image);
        if let Some(first) = drafts.iter_mut().find(|draft| !draft.segments.iter().any(is_file)) {
            first.quote = policy.reply_to_message.then(|| event.message_id().clone());
            if policy.reply.mention_sender && !event.address.chat.is_private() {
                first.segments.insert(0, Segment::mention(event.sender.id.clone()));
            }
        }
        drafts
    }
}
