//! Closes a question by editing its message.

use async_trait::async_trait;
use claw_adapter::{Failure, result_line};
use claw_protocol::{
    Chat, Draft, MessageId,
    adapter::{CallError, Cards},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Method, mentions},
    render::{self, Text},
};

#[async_trait]
impl Cards for Account {
    async fn close(
        &self,
        chat: &Chat,
        message: &MessageId,
        draft: &Draft,
        result: &str,
    ) -> Result<(), CallError> {
        let target = self.chats.target(chat)?;
        let number = target
            .number(message)
            .ok_or_else(|| CallError::Failed(format!("the chat has no message {message}")))?;
        let result = result_line(result);
        let rewrite = |question: Text| {
            let mut arguments = json!(question.with_code_line(&result));
            arguments["link_preview_options"] = json!({ "is_disabled": true });
            self.edit_without_buttons(Method::EditMessageText, target.chat_id, number, arguments)
        };

        let render = if draft.is_literal { render::plain } else { render::html };
        let mut outcome = rewrite(render(&draft.segments)).await;
        // If Telegram refuses the formatting now, it did so when the question was sent, and shows it as plain text.
        if !draft.is_literal && outcome.as_ref().is_err_and(|error| mentions(error, &["entit"])) {
            outcome = rewrite(render::plain(&draft.segments)).await;
        }
        match outcome {
            // The question is never shortened, since it is the record of what was decided.
            Err(error) if mentions(&error, &["too long", "too_long"]) => {
                let method = Method::EditMessageReplyMarkup;
                self.edit_without_buttons(method, target.chat_id, number, json!({})).await?;
                Err(CallError::Failed(
                    "the question's buttons are gone, but its text leaves no room for the result"
                        .into(),
                ))
            }
            outcome => Ok(outcome?),
        }
    }
}

impl Account {
    /// Makes an edit that has no `reply_markup`, which removes the buttons. An edit that changes nothing succeeds.
    async fn edit_without_buttons(
        &self,
        method: Method,
        chat: i64,
        message: i64,
        mut arguments: Value,
    ) -> Result<(), Failure> {
        arguments["chat_id"] = chat.into();
        arguments["message_id"] = message.into();
        match self.api.call::<IgnoredAny>(method, &arguments).await {
            Err(error) if !mentions(&error, &["not modified"]) => Err(error),
            _ => Ok(()),
        }
    }
}
