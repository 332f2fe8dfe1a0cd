//! Looking up the names of channels, people and user groups.

use claw_adapter::{Failure, texts_mut};
use claw_protocol::{Chat, Message, UserId, adapter::json::Lenient as _};
use serde_json::{Value, json};

use crate::{account::Account, limits::NAMED_CHANNELS};

/// What stands before the id of a channel, and of a user group, whose mention came without a name.
const CHANNEL_MARK: &str = "#";
const USER_GROUP_MARK: &str = "!subteam^";
/// The length of Slack's shortest ids.
const MIN_ID_BYTES: usize = 8;

impl Account {
    pub(crate) async fn channel_name(&self, chat: &Chat) -> Result<Option<String>, Failure> {
        if chat.is_private() {
            return Ok(None);
        }
        Ok(name(&self.channel(chat.id.as_str()).await?, &["name"]))
    }

    pub(crate) async fn person_name(&self, user: &UserId) -> Result<Option<String>, Failure> {
        match self.api.call("users.info", &json!({ "user": user })).await {
            Ok(answer) => Ok(name(&answer["user"]["profile"], &["display_name", "real_name"])),
            Err(failure) if failure.code() == "user_not_found" => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// Puts names in place of the ids of the channels and user groups that `message` mentions.
    ///
    /// A failure is only logged, since the message can be read with the ids.
    pub(crate) async fn name_mentions(&self, chat: &Chat, message: &mut Message) {
        let mut texts = texts_mut(message);
        let channels = self.name_channels(chat, &mut texts).await;
        let user_groups = self.name_user_groups(&mut texts).await;
        for failure in [channels, user_groups].into_iter().filter_map(Result::err) {
            tracing::warn!(account = %self.id, %failure, "a mention keeps its id");
        }
    }

    async fn name_channels(&self, chat: &Chat, texts: &mut [&mut String]) -> Result<(), Failure> {
        for id in ids(texts, CHANNEL_MARK, &['C', 'G']).iter().take(NAMED_CHANNELS) {
            let channel = match self.channel(id).await {
                Err(failure) if failure.code() == "channel_not_found" => continue,
                channel => channel?,
            };
            // The bot may be in a private channel whose name the people here are not to know.
            let is_known_here = channel["is_private"] == false || id == chat.id.as_str();
            if let Some(name) = name(&channel, &["name"]).filter(|_| is_known_here) {
                replace(texts, &format!("{CHANNEL_MARK}{id}"), &format!("#{name}"));
            }
        }
        Ok(())
    }

    async fn name_user_groups(&self, texts: &mut [&mut String]) -> Result<(), Failure> {
        let ids = ids(texts, USER_GROUP_MARK, &['S']);
        if ids.is_empty() {
            return Ok(());
        }
        for group in self.api.call("usergroups.list", &json!({})).await?["usergroups"].items() {
            if let Some(id) = ids.iter().find(|id| group["id"] == **id)
                && let Some(name) = name(group, &["handle", "name"])
            {
                replace(texts, &format!("{USER_GROUP_MARK}{id}"), &format!("@{name}"));
            }
        }
        Ok(())
    }

    async fn channel(&self, id: &str) -> Result<Value, Failure> {
        let answer = self.api.call("conversations.info", &json!({ "channel": id })).await?;
        Ok(answer["channel"].clone())
    }
}

fn name(object: &Value, keys: &[&str]) -> Option<String> {
    Some(object.first_text(keys).into_owned()).filter(|name| !name.is_empty())
}

/// Returns each id that follows `mark` in `texts` and starts with one of `first_letters`, once.
fn ids(texts: &[&mut String], mark: &str, first_letters: &[char]) -> Vec<String> {
    let is_end = |character: char| !character.is_ascii_uppercase() && !character.is_ascii_digit();
    let after_marks = texts.iter().flat_map(|text| text.split(mark).skip(1));
    let mut ids: Vec<_> = after_marks
        .filter_map(|rest| rest.split(is_end).next())
        .filter(|id| id.len() >= MIN_ID_BYTES && id.starts_with(first_letters))
        .map(String::from)
        .collect();
    ids.sort();
    ids.dedup();
    ids
}

fn replace(texts: &mut [&mut String], from: &str, to: &str) {
    for text in texts {
        **text = text.replace(from, to);
    }
}
