//! Shows an answer in a direct chat while it is written.

use std::time::Duration;

use async_trait::async_trait;
use claw_adapter::{Failure, lock};
use claw_protocol::{
    Chat, Draft, MessageId, Segment,
    adapter::{CallError, Previews, SendError, json::Lenient as _},
};
use claw_transport::http::{Method, under};
use serde_json::json;

use crate::{
    account::{Account, spare_sequence},
    send::render,
};

const WRITING: u8 = 1;
const FINISHED: u8 = 10;

/// What the next call about one preview needs.
#[derive(Clone)]
pub(crate) struct Stream {
    id: Option<MessageId>,
    answers: MessageId,
    sequence: u32,
    index: u32,
}

#[async_trait]
impl Previews for Account {
    fn interval(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn show(&self, chat: &Chat, draft: &Draft, _: &str) -> Result<MessageId, CallError> {
        let stream = match &draft.replaces {
            Some(id) => lock(&self.recent).streams.get(id).cloned(),
            None => draft.origin.clone().map(|answers| Stream {
                id: None,
                answers,
                sequence: spare_sequence(),
                index: 0,
            }),
        };
        let stream = stream.ok_or_else(|| {
            CallError::Failed("QQ streams only replies to a recent message".into())
        })?;
        Ok(self.write(chat, draft, stream, WRITING).await?)
    }

    async fn retract(&self, chat: &Chat, preview: &MessageId) -> Result<(), CallError> {
        lock(&self.recent).streams.remove(preview);
        let url = under(&self.api.chat_url(chat, "messages"), "{}", &[preview.as_str()]);
        Ok(self.api.call(Method::DELETE, &url, None).await.map(drop)?)
    }
}

impl Account {
    /// Makes `draft` the last text of the preview that it replaces. Returns `None` if it must be a message of its own.
    pub(crate) async fn finish_stream(
        &self,
        chat: &Chat,
        draft: &Draft,
    ) -> Result<Option<MessageId>, SendError> {
        let is_words = draft.choices.is_empty()
            && !draft.segments.iter().any(|it| matches!(it, Segment::Media(_)));
        let preview = draft.replaces.as_ref().filter(|_| is_words);
        let Some(stream) = preview.and_then(|id| lock(&self.recent).streams.get(id).cloned())
        else {
            return Ok(None);
        };
        match self.write(chat, draft, stream, FINISHED).await {
            Ok(id) => Ok(Some(id)),
            Err(failure @ Failure::Refused { .. }) => {
                tracing::warn!(account = %self.id, "a preview could not be finished, so its answer is sent anew: {failure}");
                Ok(None)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn write(
        &self,
        chat: &Chat,
        draft: &Draft,
        stream: Stream,
        state: u8,
    ) -> Result<MessageId, Failure> {
        let mut body = json!({
            "input_mode": "replace",
            "input_state": state,
            "content_type": "markdown",
            "content_raw": render(chat, draft),
            "index": stream.index,
            "msg_id": stream.answers,
            "event_id": stream.answers,
            "msg_seq": stream.sequence,
        });
        if let Some(id) = &stream.id {
            body["stream_msg_id"] = id.as_str().into();
        }
        let answer = self.api.post(chat, "stream_messages", &body).await?;
        let id = stream.id.clone().unwrap_or_else(|| MessageId::from(&*answer["id"].text()));
        if id.as_str().is_empty() {
            return Err(Failure::Unconfirmed("QQ gave the preview no id".into()));
        }
        let mut recent = lock(&self.recent);
        if let Some(index) = answer["ext_info"]["ref_idx"].as_str() {
            recent.add_index(&id, index);
        }
        recent
            .streams
            .insert(id.clone(), Stream { id: Some(id.clone()), index: stream.index + 1, ..stream });
        Ok(id)
    }
}
