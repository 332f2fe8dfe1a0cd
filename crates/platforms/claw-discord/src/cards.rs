//! Closing a question by editing its message.

use async_trait::async_trait;
use claw_adapter::{Failure, result_line};
use claw_protocol::{
    Chat, Draft, MessageId,
    adapter::{CallError, Cards},
};
use claw_transport::http::Method;
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Call, id},
    markdown,
    send::{MAX_CONTENT, Rendered},
    wire::Object,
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
        let path = format!("/messages/{}", id(message.as_str())?);
        let body = closed_body(draft, &result_line(result))?;
        let channel = self.channel(chat).await?;
        let edit = Call::channel(Method::PATCH, "edit", channel, &path).json(&body);
        self.api.call::<Object>(edit).await?;
        Ok(())
    }
}

/// Returns the body of the edit that shows `result` in place of the buttons of `draft`.
fn closed_body(draft: &Draft, result: &str) -> Result<Value, Failure> {
    let rendered = Rendered::new(draft)?;
    let mut body = rendered.body(draft);
    body["components"] = json!([]);

    let mut content = format!("{}\n\n", rendered.text);
    markdown::escape(result, &mut content);
    // Even an escaped backtick would end a code span that the question has left open.
    if content.encode_utf16().count() <= MAX_CONTENT && !result.contains('`') {
        body["content"] = content.into();
    } else {
        // A footer is plain text, and has a limit of its own. The flag that hides previews would hide the embed.
        body["content"] = "".into();
        body["embeds"] = json!([{ "description": rendered.text, "footer": { "text": result } }]);
        body["flags"] = 0.into();
    }
    Ok(body)
}
