//! `message`: says something, or sends files, before the turn ends.

use std::path::Path;

use async_trait::async_trait;
use claw_protocol::{
    Draft, Media, MediaKind, Segment,
    reply::is_no_reply,
    tool::{ToolError, ToolSpec},
};
use claw_store::{Batch, Cause, Followup, Grant, Job, SessionKey};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Handler, parse};
use crate::{Errand, errand::own_event, outbox, turn::Scope};

const MAX_FILES: usize = 10;

pub(super) struct Message(ToolSpec);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    #[serde(default)]
    text: String,
    /// Default: this chat
    to: Option<String>,
    /// Paths of files to attach
    #[serde(default)]
    files: Vec<String>,
}

impl Message {
    pub(super) fn new() -> Self {
        Self(ToolSpec::of::<Arguments>(
            "message",
            "Send a message or files now. Your final answer is sent without this.",
        ))
    }
}

#[async_trait]
impl Handler for Message {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        batch: &mut Batch,
    ) -> Result<String, ToolError> {
        let (Arguments { text, to, files }, here) = (parse(arguments)?, &scope.job.event.address);
        if let Some(errand) = scope.errand {
            return remark(scope, errand, to.as_deref(), &text, &files, batch).await;
        }
        if to.is_some_and(|to| {
            !to.is_empty() && to != here.to_string() && to != here.chat.id.as_str()
        }) {
            return Err(ToolError::new("you can write only to this chat; leave out `to`"));
        }
        if files.len() > MAX_FILES {
            return Err(ToolError::new(format!("at most {MAX_FILES} files at a time")));
        }
        let mut drafts =
            if is_no_reply(&scope.outgoing(&text)) { Vec::new() } else { scope.drafts(&text) };
        for path in &files {
            let source = scope
                .attachable(path.as_ref())
                .map_err(|why| ToolError::new(format!("cannot attach {path:?}: {why}")))?;
            let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
            drafts.push(Draft::new(vec![Segment::Media(Media::new(kind(&name), name, source))]));
        }
        outbox::post(scope.core, scope.job, drafts, batch)
            .ok_or_else(|| ToolError::new("there is nothing to send"))?;
        scope.keep_own(&scope.outgoing(&text), batch);
        Ok("Queued for the chat. Do not repeat it; answer NO_REPLY if there is no more to say."
            .into())
    }

    fn calls_per_turn(&self) -> usize {
        5
    }
}

/// Queues the words in the lane of the chat that they are for, so that they enter its conversation in order.
async fn remark(
    scope: Scope<'_>,
    errand: &dyn Errand,
    to: Option<&str>,
    text: &str,
    files: &[String],
    batch: &mut Batch,
) -> Result<String, ToolError> {
    let (allowed, text, agent) = (errand.speak_to(), scope.outgoing(text), &scope.agent.config.id);
    let address = match (to, allowed) {
        (None, [only]) => Some(only),
        _ => allowed.iter().find(|address| to == Some(&address.to_string())),
    };
    let names = || allowed.iter().map(ToString::to_string).collect::<Vec<_>>();
    let address =
        address.ok_or_else(|| ToolError::new(format!("`to` must be one of {:?}", names())))?;
    if text.is_empty() || is_no_reply(&text) || !files.is_empty() {
        return Err(ToolError::new("give a text, and no files"));
    }
    errand.may_speak(address, &text).await.map_err(ToolError::new)?;
    let mut job = Job::new(scope.core.next_id(), own_event(agent, address.clone(), scope.job.id));
    (job.agent, job.session) = (Some(agent.clone()), Some(SessionKey::new(agent, address)));
    job.followup = Some(Followup::new(scope.job.id, Cause::Remark, text, Grant::default()));
    batch.accept(job, Vec::new());
    Ok("Queued for the chat.".into())
}

fn kind(name: &str) -> MediaKind {
    match name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
        Some("png" | "jpg" | "jpeg" | "gif" | "webp") => MediaKind::Image,
        _ => MediaKind::File,
    }
}
