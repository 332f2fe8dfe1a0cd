//! `message`: says something, or sends files, before the turn ends.

use std::path::Path;

use async_trait::async_trait;
use claw_protocol::{
    Draft, Media, MediaKind, Segment,
    reply::is_no_reply,
    tool::{ToolError, ToolSpec},
};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Handler, parse};
use crate::{outbox, turn::Scope};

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

fn kind(name: &str) -> MediaKind {
    match name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
        Some("png" | "jpg" | "jpeg" | "gif" | "webp") => MediaKind::Image,
        _ => MediaKind::File,
    }
}
