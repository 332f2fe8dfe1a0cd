//! Sends what an agent says in one turn. It takes only [`Checked`] text, so nothing can get past the filters and hooks.

use std::path::Path;

use claw_protocol::{Choice, Draft, Media, MediaKind, Segment, hook::HookEvent};
use claw_store::{Batch, Fate, PartKey, StoreError};

use super::{FileAccess, Outbound, Preview, sanitise, shape::Shaper};
use crate::{
    attachments::Speech,
    config::Notice,
    context::TurnContext,
    drafts,
    failure::Failure,
    hooks::{Decision, Hooks, Point},
    workspace::{Sticker, chat_file},
};

/// An answer that would take more messages than this is sent as a file.
const MAX_PARTS: usize = 50;

pub(crate) struct Speaker<'a> {
    outbound: &'a Outbound,
    hooks: &'a Hooks<'a>,
    shaper: Shaper<'a>,
    preview: Option<Preview<'a>>,
    /// Whether what it sends is held for review.
    is_held: bool,
}

/// An agent's text that has been sanitised and has passed the `before_send` hooks.
pub(crate) struct Checked(String);

/// A file that the turn may send.
pub(crate) struct Attachment(Draft);

impl Checked {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl<'a> Speaker<'a> {
    /// A speaker that shows no previews.
    pub(crate) fn new(outbound: &'a Outbound, hooks: &'a Hooks<'a>, files: FileAccess) -> Self {
        let shaper = Shaper { turn: hooks.turn(), files };
        Self { outbound, hooks, shaper, preview: None, is_held: shaper.turn.is_reviewed() }
    }

    /// Makes the speaker one for words that a person has reviewed.
    pub(crate) fn after_review(self) -> Self {
        Self { is_held: false, ..self }
    }

    pub(crate) fn is_held(&self) -> bool {
        self.is_held
    }

    /// Makes the speaker show answers while they are written, if the chat can, and no hook must see them first.
    pub(crate) async fn with_previews(mut self) -> Result<Self, StoreError> {
        self.preview = Preview::of(self.outbound, self.shaper).await?;
        if let Some(preview) = &self.preview
            && self.hooks.handle(HookEvent::BeforeSend)
        {
            // This also takes away one that was shown before a restart.
            preview.retract().await;
            self.preview = None;
        }
        Ok(self)
    }

    pub(crate) fn turn(&self) -> TurnContext<'a> {
        self.shaper.turn
    }

    pub(crate) fn preview(&self) -> Option<&Preview<'a>> {
        self.preview.as_ref()
    }

    /// Takes away a preview that has not become a message, and shows no other.
    pub(crate) async fn retract_preview(&self) {
        if let Some(preview) = &self.preview {
            preview.retract().await;
        }
    }

    /// Returns `text` as it may be sent. It fails if a hook stops the text, or a hook itself fails.
    pub(crate) async fn check(&self, text: &str) -> Result<Checked, Failure> {
        let setup = self.shaper.turn.setup;
        let text = sanitise(setup, text);
        if text.trim().is_empty() {
            return Ok(Checked(text));
        }
        match self.hooks.run(Point::BeforeSend, &text).await? {
            Decision::Keep => Ok(Checked(text)),
            Decision::Replace(new) | Decision::Reply(new) => match sanitise(setup, &new) {
                new if new.trim().is_empty() => {
                    Err(Failure::stopped_by_hook("a hook replaced it with nothing".into()))
                }
                new => Ok(Checked(new)),
            },
            Decision::Stop(why) => Err(Failure::stopped_by_hook(why)),
        }
    }

    /// Returns the file at `path` under the workspace's `files/`, if the turn may send it. The error is for the model.
    pub(crate) fn attach(&self, path: &Path) -> Result<Attachment, String> {
        let source = self.shaper.attachable(path)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let media = Media::new(kind_of(&name), name, source);
        Ok(Attachment(Draft::new(vec![Segment::Media(media)])))
    }

    /// Adds to `batch` a recording of `text`, and then `files`. The error is for the model.
    pub(crate) fn send_speech(
        &self,
        text: &Checked,
        speech: &Speech,
        files: Vec<Attachment>,
        batch: &mut Batch,
    ) -> Result<(), String> {
        let source = self.shaper.attachable(speech.path.as_ref())?;
        let media = Media::new(MediaKind::Audio, &speech.name, source)
            .with_transcript(text.as_str())
            .with_is_voice(speech.is_voice);
        let files = files.into_iter().map(|file| file.0);
        self.enqueue(
            [Draft::new(vec![Segment::Media(media)])].into_iter().chain(files).collect(),
            batch,
        );
        Ok(())
    }

    /// Adds to `batch` the words that the model has just written, and returns whether there was anything to send.
    ///
    /// A preview that has been showing them becomes their first part.
    pub(crate) async fn answer(&self, text: &Checked, batch: &mut Batch) -> Result<bool, Failure> {
        let mut drafts = self.fit(text, self.shaper.drafts(&text.0)).await?;
        if let Some((preview, first)) = self.preview.as_ref().zip(drafts.first_mut()) {
            preview.hand_over(first);
        }
        Ok(self.enqueue(drafts, batch).is_some())
    }

    /// Adds to `batch` a message and then `files`, and returns whether there was anything to send.
    pub(crate) async fn send(
        &self,
        text: &Checked,
        files: Vec<Attachment>,
        batch: &mut Batch,
    ) -> Result<bool, Failure> {
        let mut drafts = self.fit(text, self.shaper.drafts(&text.0)).await?;
        drafts.extend(files.into_iter().map(|file| file.0));
        Ok(self.enqueue(drafts, batch).is_some())
    }

    /// Adds `sticker` to `batch`, as a message of its own.
    pub(crate) fn send_sticker(&self, sticker: &Sticker, batch: &mut Batch) {
        let media = self.shaper.turn.agent.workspace.sticker(sticker);
        self.enqueue(vec![Draft::new(vec![Segment::Media(media)])], batch);
    }

    /// Adds to `batch` a question, and returns the part that offers `choices`. `footer` is in the gateway's own words.
    pub(crate) fn ask(
        &self,
        text: &Checked,
        footer: &str,
        choices: Vec<Choice>,
        batch: &mut Batch,
    ) -> Result<PartKey, &'static str> {
        let mut drafts = self.shaper.plain_drafts(&format!("{}\n\n{footer}", text.0));
        if drafts.len() > MAX_PARTS {
            return Err("the question is too long");
        }
        if let Some(last) = drafts.last_mut() {
            last.choices = choices;
        }
        self.enqueue(drafts, batch).ok_or("the question is empty")
    }

    /// Adds to `batch` a remark of the gateway's on what has just been said.
    pub(crate) fn notify(&self, notice: Notice<'_>, batch: &mut Batch) {
        self.enqueue(vec![Draft::plain(self.shaper.turn.setup.say(notice))], batch);
    }

    /// Adds to `batch` a message for each of `media`, which an earlier part of this turn has held.
    pub(crate) fn send_media(&self, media: Vec<Media>, batch: &mut Batch) {
        self.enqueue(
            media.into_iter().map(|media| Draft::new(vec![Segment::Media(media)])).collect(),
            batch,
        );
    }

    /// Returns `drafts` unless they are too many. Then it returns the first, a notice, and all of `text` as a file.
    async fn fit(&self, text: &Checked, mut drafts: Vec<Draft>) -> Result<Vec<Draft>, Failure> {
        if drafts.len() <= MAX_PARTS {
            return Ok(drafts);
        }
        let turn = self.shaper.turn;
        let id = turn.journal.next_id();
        let path = chat_file(turn.address(), &id.to_string(), "answer.md");
        let saved = turn.agent.workspace.save(path.clone(), id, text.0.clone()).await;
        saved.map_err(|error| Failure::caused_by("workspace_error", &error))?;
        let count = drafts.len();
        turn.note(&format!(
            "the answer would take {count} messages, so it is sent as the file {path}"
        ));
        let file = self.attach(path.as_ref()).map_err(|why| {
            Failure::new("send_failed", format!("the answer cannot be sent as a file: {why}"))
        })?;
        drafts.truncate(1);
        drafts.push(Draft::plain(turn.setup.say(Notice::SentAsFile)));
        drafts.push(file.0);
        Ok(drafts)
    }

    fn enqueue(&self, drafts: Vec<Draft>, batch: &mut Batch) -> Option<PartKey> {
        let turn = self.shaper.turn;
        if !self.is_held || drafts.is_empty() {
            return self.outbound.enqueue(turn.job, drafts, Fate::Queued, batch);
        }
        drafts::hold(turn, batch);
        self.outbound.enqueue(turn.job, drafts, Fate::Held, batch)
    }
}

fn kind_of(file_name: &str) -> MediaKind {
    let extension = file_name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    match extension.as_deref() {
        Some("png" | "jpg" | "jpeg" | "gif" | "webp") => MediaKind::Image,
        _ => MediaKind::File,
    }
}
