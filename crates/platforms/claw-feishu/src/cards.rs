//! Closes a question, whether it was sent as a card or as a post.

use async_trait::async_trait;
use claw_adapter::{Failure, result_line};
use claw_protocol::{
    Chat, Draft, MessageId,
    adapter::{CallError, Cards},
};
use claw_transport::http::Method;
use serde_json::json;

use crate::{account::App, render, send::is_card_refused};

#[async_trait]
impl Cards for App {
    async fn close(
        &self,
        _: &Chat,
        message: &MessageId,
        draft: &Draft,
        result: &str,
    ) -> Result<(), CallError> {
        let result = result_line(result);
        let post = render::closed_post(draft, &result);
        let Some(card) = render::closed_card(draft, &result) else {
            return Ok(self.edit_post(message, &post).await?);
        };
        // Nothing records whether the question went as a post. If it did, Feishu refuses to update it as a card.
        match self.edit_card(message, &card).await {
            Err(as_card) if is_card_refused(&as_card) => {
                self.edit_post(message, &post).await.map_err(|as_post| {
                    CallError::Failed(format!(
                        "the question cannot be changed as a card ({as_card}) or as a post ({as_post})"
                    ))
                })
            }
            outcome => Ok(outcome?),
        }
    }
}

impl App {
    async fn edit_post(&self, message: &MessageId, post: &str) -> Result<(), Failure> {
        let url = self.api.url("im/v1/messages/{}", &[message.as_str()], &[]);
        let body = json!({ "msg_type": "post", "content": post });
        self.api.send(Method::PUT, &url, &body).await.map(drop)
    }
}
