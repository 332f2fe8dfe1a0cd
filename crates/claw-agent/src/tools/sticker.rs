//! `sticker`: sends a picture from the workspace's `stickers/`.

use std::sync::LazyLock;

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;

const MAX_PER_TURN: usize = 3;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>("sticker", "Send one of your stickers to this chat.")
});

pub(super) struct Sticker<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
}

#[async_trait]
impl Tool for Sticker<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { name } = arguments(given)?;
        let stickers = &self.0.character.stickers;
        let Some(sticker) = stickers.iter().find(|sticker| sticker.name == name.trim()) else {
            let names: Vec<_> = stickers.iter().map(|sticker| &sticker.name).collect();
            return Err(ToolError::new(format!("there is no such sticker; you have {names:?}")));
        };
        let mut batch = Batch::default();
        self.0.speaker.send_sticker(sticker, &mut batch);
        self.0.commit_with_result(batch);
        Ok("Queued for the chat. Answer NO_REPLY if there is no more to say.".into())
    }

    fn max_calls_per_turn(&self) -> Option<usize> {
        Some(MAX_PER_TURN)
    }
}
