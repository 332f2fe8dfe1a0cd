//! Turns an agent's text into the drafts of chat messages.

use std::path::{Path, PathBuf};

use claw_protocol::{
    Draft, MediaKind, MediaSource, Segment,
    reply::{merged_forward, shape, visible},
};

use crate::{
    context::TurnContext,
    journal::source_message,
    setup::Setup,
    text::without_header,
    workspace::{RECEIVED, chat_folder},
};

/// The room that is left for a mention, where the platform has a limit on length.
const MENTION_CHARS: usize = 64;
/// How a heading, a fence, a list, a quote or a table begins. Each is one only at the start of a line.
const BLOCK_MARKS: [&str; 9] = ["#", "```", "~~~", "- ", "* ", "+ ", "1. ", ">", "|"];

/// Which files under the workspace's `files/` a turn may send.
#[derive(Clone, Copy)]
pub(crate) enum FileAccess {
    /// Only the files of its own chat.
    ThisChat,
    /// All but the files of other chats.
    NotOtherChats,
    All,
}

/// Makes the drafts of one turn.
#[derive(Clone, Copy)]
pub(super) struct Shaper<'a> {
    pub(super) turn: TurnContext<'a>,
    pub(super) files: FileAccess,
}

/// Returns a model's text as a chat may see it: without reasoning, secrets or the header of an approval.
pub(crate) fn sanitise(setup: &Setup, text: &str) -> String {
    without_header(&setup.masker.mask(&visible(text)))
}

impl Shaper<'_> {
    /// Returns the source for a file, if the turn may send it. The error is for the model.
    pub(super) fn attachable(self, path: &Path) -> Result<MediaSource, String> {
        let is_own = |path: &Path| path.starts_with(chat_folder(self.turn.address()));
        self.turn.agent.workspace.attachable(path, |path| match self.files {
            FileAccess::ThisChat => is_own(path),
            FileAccess::NotOtherChats => is_own(path) || !path.starts_with(RECEIVED),
            FileAccess::All => true,
        })
    }

    /// Returns the messages for an answer. Only the first of them mentions the sender and quotes the message.
    ///
    /// A long answer may become one merged forward, which can do neither.
    pub(super) fn drafts(self, text: &str) -> Vec<Draft> {
        let event = &self.turn.job.event;
        let policy = &self.turn.account.policy;
        let adapter = &self.turn.account.adapter;
        let answered = source_message(self.turn.job);
        let mentions =
            answered.is_some() && policy.reply.mention_sender && !event.address.chat.is_private();
        let reserved = if mentions { MENTION_CHARS } else { 0 };
        let limit = adapter.capabilities().max_chars_of(text);
        let limit = limit.map(|limit| limit.saturating_sub(reserved));

        let attach = |path: PathBuf| self.attachable(&path).ok();
        let parts = shape(text, &policy.reply, limit, &|text| adapter.compose(text, &attach));
        // A preview becomes the first message of its answer, and cannot be turned into a forward.
        if adapter.capabilities().sends_forwards
            && adapter.previews(&event.address.chat).is_none()
            && let Some(forward) =
                merged_forward(&parts, &policy.reply, self.turn.agent.config.id.as_str())
        {
            return vec![Draft::new(vec![forward])];
        }
        let mut drafts: Vec<_> = parts.into_iter().map(Draft::new).collect();

        if let Some(first) = drafts.iter_mut().find(|draft| !draft.segments.iter().any(is_file)) {
            first.quote = answered.filter(|_| policy.reply_to_message);
            if mentions {
                if let Some(Segment::Text(text)) = first.segments.first_mut()
                    && BLOCK_MARKS.iter().any(|mark| text.starts_with(mark))
                {
                    text.insert(0, '\n');
                }
                first.segments.insert(0, Segment::mention(event.sender.id.clone()));
            }
        }
        drafts
    }

    /// Returns messages that show `text` just as it is, cut only for length.
    pub(super) fn plain_drafts(self, text: &str) -> Vec<Draft> {
        let account = self.turn.account;
        let mut rules = account.policy.reply.clone();
        rules.quoted_lines = false;
        let limit = account.adapter.capabilities().max_chars_of(text);
        let parts = shape(text, &rules, limit, &|text| vec![Segment::text(text)]);
        parts.into_iter().map(Draft::new).collect()
    }
}

fn is_file(segment: &Segment) -> bool {
    matches!(segment, Segment::Media(media) if media.kind != MediaKind::Image)
}
