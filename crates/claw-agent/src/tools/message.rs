//! `message`: says something in writing or aloud, or sends files, before the turn ends.

use std::sync::LazyLock;

use async_trait::async_trait;
use claw_protocol::{
    Address,
    reply::{is_no_reply, visible},
    tool::{Caller, Tool, ToolError, ToolSpec, arguments},
};
use claw_store::Batch;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ToolContext;
use crate::{attachments::Speech, memory::keep_own, outbound::sanitise};

pub(crate) const MAX_MESSAGES_PER_TURN: usize = 5;
/// The most files in one call.
const MAX_FILES: usize = 10;

/// The tool as it is without and with a voice, each for a member and for an admin in private.
static SPECS: LazyLock<[[ToolSpec; 2]; 2]> = LazyLock::new(|| {
    [false, true].map(|has_voice| [false, true].map(|has_to| spec(has_voice, has_to)))
});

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
        &SPECS[usize::from(has_voice)][usize::from(self.0.turn.is_admin_scene())]
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let MessageArguments { text, to, files, voice } = arguments(given)?;
        let ToolContext { turn, speaker, .. } = self.0;
        if let Some(to) = to.filter(|to| !names_chat(to, turn.address())) {
            if !turn.is_admin_scene() {
                return Err(ToolError::new("you can write only to this chat; leave out `to`"));
            }
            if voice || !files.is_empty() {
                return Err(ToolError::new("only text can go to another chat"));
            }
            return self.send_elsewhere(&to, &text);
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
        if !speaker.is_held() {
            keep_own(*turn, text.as_str(), &mut batch);
        }
        self.0.commit_with_result(batch);
        Ok("Queued for the chat. Do not repeat it; answer NO_REPLY if there is no more to say."
            .into())
    }

    fn max_calls_per_turn(&self) -> Option<usize> {
        Some(MAX_MESSAGES_PER_TURN)
    }
}

impl Message<'_> {
    /// Queues `text` in the lane of the chat `to`. It then enters that conversation in order, and passes its hooks.
    fn send_elsewhere(&self, to: &str, text: &str) -> Result<String, ToolError> {
        let turn = self.0.turn;
        let own_account = &turn.address().account;
        let address: Result<Address, _> =
            format!("{own_account}:{to}").parse().or_else(|_| to.parse());
        let address =
            address.map_err(|_| ToolError::new("write `to` as group:ID or private:ID"))?;
        let own_agent = &turn.agent.config.id;
        let is_home = turn.setup.routes.agents_at(&address).contains(&own_agent);
        let is_reachable = is_home || address.account == *own_account;
        if !is_reachable || turn.setup.account_at(&address).is_none() {
            return Err(ToolError::new(format!("you cannot write through {}", address.account)));
        }
        let text = sanitise(turn.setup, text);
        if text.trim().is_empty() || is_no_reply(&text) {
            return Err(ToolError::new("there is nothing to send"));
        }
        let agent = if is_home { own_agent.clone() } else { turn.setup.agent_at(&address) };
        let remark = turn.journal.new_remark(&agent, &address, turn.job.id, text);
        let result =
            format!("Queued for {address}, as request {}. It is not delivered yet.", remark.id);
        let mut batch = Batch::default();
        batch.accept(remark, Vec::new());
        self.0.commit_with_result(batch);
        Ok(result)
    }
}

/// Returns whether the argument `to` stands for the chat at `address`.
pub(crate) fn names_chat(to: &str, address: &Address) -> bool {
    let names = [address.to_string(), address.chat.to_string(), address.chat.id.to_string()];
    to.is_empty() || names.iter().any(|name| name == to)
}

fn spec(has_voice: bool, has_to: bool) -> ToolSpec {
    let mut properties = json!({
        "text": { "type": "string" },
        "files": { "type": "array", "items": { "type": "string" }, "description": "Paths of files to attach" },
    });
    if has_voice {
        properties["voice"] =
            json!({ "type": "boolean", "description": "Speak the text, as a voice message" });
    }
    if has_to {
        properties["to"] =
            json!({ "type": "string", "description": "Another chat, as group:ID or private:ID" });
    }
    let description =
        "Send a message or files to this chat now. Your final answer is sent without this.";
    let parameters =
        json!({ "type": "object", "properties": properties, "additionalProperties": false });
    ToolSpec::new("message", description, parameters)
}
