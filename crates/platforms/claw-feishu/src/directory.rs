//! Answers the engine's questions about the names of groups and people.

use claw_adapter::Failure;
use claw_protocol::{Chat, adapter::CallError};

use crate::{account::App, api::lacks_permission, limits::MAX_MEMBER_PAGES, list, text};

const CHAT_SCOPE: &str = "im:chat:readonly";
const CONTACT_SCOPES: &str = "contact:contact.base:readonly and contact:user.base:readonly";

impl App {
    pub(crate) async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        if chat.is_private() {
            return Ok(None);
        }
        let data = self.api.get("im/v1/chats/{}", &[chat.id.as_str()], &[]).await;
        let data = data.map_err(|error| naming_scope(error, CHAT_SCOPE))?;
        Ok(text(&data["name"]).map(Into::into))
    }

    pub(crate) async fn member_name(
        &self,
        chat: &Chat,
        user: &str,
    ) -> Result<Option<String>, CallError> {
        let known = self.bot_with_id(user).map_or_else(|| self.names.get(user), |bot| bot.name);
        if !known.is_empty() {
            return Ok(Some(known));
        }
        let kind = match user.split_once('_') {
            Some(("ou", _)) => "open_id",
            Some(("on", _)) => "union_id",
            // Nothing tells an app the name of another app's bot.
            Some(("cli", _)) => return Ok(None),
            _ => "user_id",
        };
        let contact = self.api.get("contact/v3/users/{}", &[user], &[("user_id_type", kind)]).await;
        match contact.map(|data| text(&data["user"]["name"]).map(String::from)) {
            // The contacts need scopes of their own, and leave out people from other organisations.
            Ok(None) | Err(Failure::Refused { .. }) if !chat.is_private() => {
                let found = self.find_member(chat, user, kind).await;
                found.map_err(|error| naming_scope(error, CHAT_SCOPE))
            }
            outcome => outcome.map_err(|error| naming_scope(error, CONTACT_SCOPES)),
        }
    }

    /// Looks through the members of a group for `user`, whose id is of this `kind`, and returns their name.
    async fn find_member(
        &self,
        chat: &Chat,
        user: &str,
        kind: &str,
    ) -> Result<Option<String>, Failure> {
        let mut page_token = String::new();
        for _ in 0..MAX_MEMBER_PAGES {
            let mut query = vec![("member_id_type", kind), ("page_size", "100")];
            if !page_token.is_empty() {
                query.push(("page_token", &page_token));
            }
            let page = self.api.get("im/v1/chats/{}/members", &[chat.id.as_str()], &query).await?;
            if let Some(member) = list(&page["items"]).iter().find(|item| item["member_id"] == user)
            {
                return Ok(text(&member["name"]).map(Into::into));
            }
            match text(&page["page_token"]) {
                Some(next) if page["has_more"] == true => page_token = next.into(),
                _ => break,
            }
        }
        Ok(None)
    }
}

/// Converts `error`, and names `scope` if a missing scope is its cause.
fn naming_scope(error: Failure, scope: &str) -> CallError {
    if lacks_permission(&error) {
        return CallError::Failed(format!("a name needs {scope}; {error}"));
    }
    error.into()
}
