//! Closing a question by editing its message.

use async_trait::async_trait;
use claw_adapter::result_line;
use claw_protocol::{
    Chat, Draft, MessageId,
    adapter::{CallError, Cards},
};

use crate::{account::Account, content, send::are_blocks_refused};

#[async_trait]
impl Cards for Account {
    async fn close(
        &self,
        chat: &Chat,
        message: &MessageId,
        draft: &Draft,
        result: &str,
    ) -> Result<(), CallError> {
        let result = result_line(result);
        let digest = content::digest(draft);
        let edit = |draft: &Draft| {
            self.post_or_edit(chat, Some(message), content::closed(draft, &result), &digest)
        };
        let mut outcome = edit(draft).await;
        // A question whose blocks are refused was sent as plain text, and a literal draft looks the same as that.
        if !draft.is_literal && outcome.as_ref().is_err_and(are_blocks_refused) {
            let mut literal = draft.clone();
            literal.is_literal = true;
            outcome = edit(&literal).await;
        }
        match outcome {
            Ok(_) => Ok(()),
            // Unlike `chat.postMessage`, `chat.update` has no argument that turns markup off.
            Err(failure) if are_blocks_refused(&failure) => Err(CallError::Failed(format!(
                "the question is left as it is, since an edit without blocks would read its text as markup: {failure}"
            ))),
            Err(failure) => Err(failure.into()),
        }
    }
}
