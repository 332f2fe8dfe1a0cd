//! Looking up the names of channels, people and roles.

use claw_adapter::{Failure, texts_mut};
use claw_protocol::{Chat, Message, UserId, adapter::json::Lenient as _};
use claw_transport::http::Method;
use serde_json::Value;

use crate::{
    account::Account,
    api::{Call, id},
    limits::MAX_NAMED,
    message::sender,
    wire::Id,
};

/// The error codes for someone who is not in the server, and for an id that is no user's, such as a webhook's.
const UNKNOWN_MEMBER: &str = "10007";
const UNKNOWN_USER: &str = "10013";

impl Account {
    /// Returns the name of the channel or the thread.
    pub(crate) async fn channel_name(&self, chat: &Chat) -> Result<Option<String>, Failure> {
        if chat.is_private() {
            return Ok(None);
        }
        Ok(name(&self.describe_chat(chat).await?))
    }

    /// Returns a person's nickname in the chat's server, or else their own name.
    pub(crate) async fn person_name(
        &self,
        chat: &Chat,
        user: &UserId,
    ) -> Result<Option<String>, Failure> {
        let user = id(user.as_str())?;
        let name = |user: &Value, member: &Value| {
            sender(user, member).map(|sender| sender.name).filter(|name| !name.is_empty())
        };
        if let Some(guild) = self.guild(chat).await? {
            let call = Call::new(Method::GET, "member", format!("/guilds/{guild}/members/{user}"));
            match self.api.call::<Value>(call.limited_by(guild)).await {
                Err(failure) if [UNKNOWN_MEMBER, UNKNOWN_USER].contains(&failure.code()) => {}
                member => return member.map(|member| name(&member["user"], &member)),
            }
        }
        match self.api.call(Call::new(Method::GET, "user", format!("/users/{user}"))).await {
            Err(failure) if failure.code() == UNKNOWN_USER => Ok(None),
            user => Ok(name(&user?, &Value::Null)),
        }
    }

    /// Puts names in place of the codes for channels, and for the roles in a quote or a forward.
    ///
    /// A failure is only logged, since the message can be read with the codes.
    pub(crate) async fn name_mentions(&self, chat: &Chat, message: &mut Message) {
        let mut texts = texts_mut(message);
        let mut names = Vec::new();
        for role in ids(&texts, "<@&") {
            let name = self.channels.roles.name(role);
            names.extend(name.map(|name| (format!("<@&{role}>"), format!("@{name}"))));
        }
        for channel in ids(&texts, "<#") {
            match self.sibling_name(chat, channel).await {
                Ok(name) => {
                    names.extend(name.map(|name| (format!("<#{channel}>"), format!("#{name}"))))
                }
                Err(failure) => {
                    tracing::info!(account = %self.id, %channel, "a mentioned channel keeps its id: {failure}");
                }
            }
        }
        for (code, name) in names {
            for text in &mut texts {
                **text = text.replace(&code, &name);
            }
        }
    }

    /// Returns the name of `channel` if it is in the server of `chat`. People here are not to learn of other servers.
    async fn sibling_name(&self, chat: &Chat, channel: Id) -> Result<Option<String>, Failure> {
        let Some(guild) = self.guild(chat).await? else { return Ok(None) };
        let channel = self.describe(channel).await?;
        Ok(name(&channel).filter(|_| Id::read(&channel["guild_id"]) == Some(guild)))
    }

    async fn guild(&self, chat: &Chat) -> Result<Option<Id>, Failure> {
        if chat.is_private() {
            return Ok(None);
        }
        Ok(Id::read(&self.describe_chat(chat).await?["guild_id"]))
    }

    async fn describe_chat(&self, chat: &Chat) -> Result<Value, Failure> {
        self.describe(self.channel(chat).await?).await
    }

    async fn describe(&self, channel: Id) -> Result<Value, Failure> {
        self.api.call(Call::channel(Method::GET, "channel", channel, "")).await
    }
}

fn name(channel: &Value) -> Option<String> {
    Some(channel["name"].text().into_owned()).filter(|name| !name.is_empty())
}

/// Returns the first few ids that stand between `opening` and `>` in `texts`, each once.
fn ids(texts: &[&mut String], opening: &str) -> Vec<Id> {
    let after_openings = texts.iter().flat_map(|text| text.split(opening).skip(1));
    let mut ids = Vec::new();
    for id in after_openings.filter_map(|rest| Id::parse(rest.split_once('>')?.0)) {
        if ids.len() < MAX_NAMED && !ids.contains(&id) {
            ids.push(id);
        }
    }
    ids
}
