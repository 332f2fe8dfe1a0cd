//! `message`: says something in writing or aloud, or sends files, before the turn ends.

use std::sync::LazyLock;

use async_trait::async_trait;
use claw_protocol::{
    reply::{is_no_reply, visible},
    tool::{Caller, Tool, ToolError, ToolSpec, arguments},
};
use claw_store::Batch;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ToolContext;
use crate::{attachments::Speech, memory::keep_own};

pub(crate) const MAX_MESSAGES_PER_TURN: usize = 5;
/// The most files in one call.
const MAX_FILES: usize = 10;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| spec(false));
static SPEC_WITH_VOICE: LazyLock<ToolSpec> = LazyLock::new(|| spec(true));

pub(super) struct Message<'a>(pub(super) &'a ToolContext<'a>);

/// Each scene offers only those of these that work in it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MessageArguments {
    #[serde(default)]
    pub(crate) text: String,
    pub(crate) to: Option<String>,
    #[serde(default)]
    pub(crate) files: Vec<String>,
    #[serde(default)]
    pub(crate) voice: bool,
}

#[async_trait]
impl Tool for Message<'_> {
    fn spec(&self) -> &ToolSpec {
        let has_voice = self.0.turn.agent.config.settings.media.speech_model.is_some();
        if has_voice { &SPEC_WITH_VOICE } else { &SPEC }
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let MessageArguments { text, to, files, voice } = arguments(given)?;
        let ToolContext { turn, speaker, .. } = self.0;
        let here = turn.address();
        let is_here =
            |to: &str| to.is_empty() || to == here.to_string() || to == here.chat.id.as_str();
        if !to.as_deref().is_none_or(is_here) {
            return Err(ToolError::new("you can write only to this chat; leave out `to`"));
        }
        if files.len() > MAX_FILES {
            return Err(ToolError::new(format!("at most {MAX_FILES} files at a time")));
        }
        let mut attachments = Vec::new();
        for path in &files {
            let cannot_attach = |why| ToolError::new(format!("cannot attach {path:?}: {why}"));
            attachments.push(speaker.attach(path.as_ref()).map_err(cannot_attach)?);
        }

        let text = if is_no_reply(&visible(&text)) { "" } else { &text };
        let not_sent = |failure| ToolError::new(format!("not sent: {failure}"));
        let text = speaker.check(text).await.map_err(not_sent)?;
        let mut batch = Batch::default();
        if voice {
            let speech = Speech::make(*turn, text.as_str()).await.map_err(ToolError::new)?;
            speaker.send_speech(&text, &speech, attachments, &mut batch).map_err(ToolError::new)?;
        } else if !speaker.send(&text, attachments, &mut batch).await.map_err(not_sent)? {
            return Err(ToolError::new("there is nothing to send"));
        }
        keep_own(*turn, text.as_str(), &mut batch);
        self.0.commit_with_result(batch);
        Ok("Queued for the chat. Do not repeat it; answer NO_REPLY if there is no more to say."
            .into())
    }

    fn max_calls_per_turn(&self) -> Option<usize> {
        Some(MAX_MESSAGES_PER_TURN)
    }
}

fn spec(has_voice: bool) -> ToolSpec {
    let mut properties = json!({
        "text": { "type": "string" },
        "files": { "type": "array", "items": { "type": "string" }, "description": "Paths of files to attach" },
    });
    if has_voice {
        properties["voice"] =
            json!({ "type": "boolean", "description": "Speak the text, as a voice message" });
    }
    let description =
        "Send a message or files to this chat now. Your final answer is sent without this.";
    let parameters =
        json!({ "type": "object", "properties": properties, "additionalProperties": false });
    ToolSpec::new("message", description, parameters)
}
