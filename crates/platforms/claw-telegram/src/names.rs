//! Asks Telegram for the names of groups and people.

use claw_adapter::Failure;
use claw_protocol::{Chat, UserId};
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Method, mentions, migrated_to},
    wire,
};

/// Phrases with which Telegram says that it knows no such person in the chat.
const UNKNOWN_PERSON_ERRORS: &[&str] =
    &["user not found", "member not found", "participant_id_invalid", "invalid user_id"];

impl Account {
    pub(crate) async fn group_name(&self, chat: &Chat) -> Result<Option<String>, Failure> {
        if chat.is_private() {
            return Ok(None);
        }
        Ok(name(&self.ask(Method::GetChat, chat, json!({})).await?))
    }

    pub(crate) async fn person_name(
        &self,
        chat: &Chat,
        user: &UserId,
    ) -> Result<Option<String>, Failure> {
        // A sender with a negative id is a chat, which is no member.
        let Ok(user) = user.as_str().parse::<u64>() else { return Ok(None) };
        match self.ask(Method::GetChatMember, chat, json!({ "user_id": user })).await {
            Err(error) if mentions(&error, UNKNOWN_PERSON_ERRORS) => Ok(None),
            Err(error) if mentions(&error, &["chat_admin_required"]) => Err(Failure::refused(
                format!("{error}; make the bot an administrator of the group"),
            )),
            member => Ok(name(&member?["user"])),
        }
    }

    /// Calls `method` about `chat`, and again under the new id if the group has become a supergroup.
    async fn ask(
        &self,
        method: Method,
        chat: &Chat,
        mut arguments: Value,
    ) -> Result<Value, Failure> {
        arguments["chat_id"] = self.chats.target(chat)?.chat_id.into();
        let answer = self.api.call(method, &arguments).await;
        let Some(supergroup) = answer.as_ref().err().and_then(migrated_to) else { return answer };
        arguments["chat_id"] = supergroup.into();
        self.api.call(method, &arguments).await
    }
}

fn name(who: &Value) -> Option<String> {
    Some(wire::name(who)).filter(|name| !name.is_empty())
}
