//! Adds the bot's own reactions, through NapCat's `set_msg_emoji_like`.

use async_trait::async_trait;
use claw_protocol::{
    Chat, Emoji, MessageId,
    adapter::{CallError, Reactions},
};
use serde_json::json;

use crate::{account::Account, wire::truncate};

#[async_trait]
impl Reactions for Account {
    async fn react(
        &self,
        chat: &Chat,
        message: &MessageId,
        emoji: &Emoji,
    ) -> Result<(), CallError> {
        if chat.is_private() {
            return Err(CallError::Failed("QQ has reactions in groups only".into()));
        }
        let emoji_id = self.approval_emoji.id(emoji).ok_or_else(|| {
            CallError::Failed(format!(
                "QQ cannot show {:?} as a reaction; use an emoji of one code point, or face:ID",
                truncate(emoji.as_str(), 20)
            ))
        })?;
        let message_id: i64 = message.as_str().parse().map_err(|_| {
            CallError::Failed(format!("{:?} is no QQ message id", truncate(message.as_str(), 40)))
        })?;
        let params =
            json!({ "message_id": message_id, "emoji_id": emoji_id.to_string(), "set": true });
        match self.calls.call("set_msg_emoji_like", params).await {
            Ok(_) => Ok(()),
            Err(error) if error.is_unsupported() => Err(CallError::Failed(
                "this OneBot implementation cannot react: it lacks set_msg_emoji_like".into(),
            )),
            Err(error) => Err(error.into()),
        }
    }
}
