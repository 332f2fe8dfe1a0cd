//! `read_attachment`: opens a file that this chat was sent.

use std::{path::Path, sync::LazyLock};

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;
use crate::{
    attachments::{Opened, is_in_chat},
    workspace::chat_folder,
};

/// The most bytes of text in one result.
const PAGE_BYTES: usize = 24 << 10;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>(
        "read_attachment",
        "Look at a picture, or read a document or a recording, that is named in this chat by its path.",
    )
});

pub(super) struct ReadAttachment<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    /// Bytes of text to skip
    offset: Option<usize>,
}

#[async_trait]
impl Tool for ReadAttachment<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    async fn call(&self, given: Value, caller: &Caller) -> Result<String, ToolError> {
        let Arguments { path, offset } = arguments(given)?;
        let ToolContext { turn, attachments, .. } = self.0;
        let path = path.trim().trim_start_matches("./");
        let is_own = |target: &Path| target.starts_with(chat_folder(turn.address()));
        if !is_in_chat(path, turn.address())
            || turn.agent.workspace.leads_outside(path.as_ref(), is_own)
        {
            return Err(ToolError::new(
                "this chat has no such attachment; give a whole path as it was shown here",
            ));
        }
        let media = attachments.find(*turn, path).await.map_err(ToolError::new)?;
        match attachments.open(*turn, path, media.as_ref()).await.map_err(ToolError::new)? {
            Opened::Picture => {
                if let Some(call) = &caller.call {
                    self.0.show_picture(call, path.to_owned());
                }
                Ok(format!("[image: {path}]"))
            }
            Opened::Document(text) | Opened::Speech(text) => page(&text, offset.unwrap_or(0)),
        }
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

/// Returns the text from `offset` on, as far as it fits, with a note on how to read the rest.
fn page(text: &str, offset: usize) -> Result<String, ToolError> {
    if text.trim().is_empty() {
        return Ok("[the file holds no text]".into());
    }
    if offset >= text.len() {
        return Err(ToolError::new(format!("its text has only {} bytes", text.len())));
    }
    let (_, rest) = text.split_at(text.floor_char_boundary(offset));
    let (page, rest) = rest.split_at(rest.floor_char_boundary(PAGE_BYTES));
    Ok(match rest.len() {
        0 => page.to_owned(),
        left => {
            format!("{page}\n[{left} more bytes follow; go on with offset {}]", text.len() - left)
        }
    })
}
