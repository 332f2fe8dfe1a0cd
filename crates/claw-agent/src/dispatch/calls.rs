//! The calls of a turn that need the account's connection. They are data, so that another node can make them.

use std::{path::PathBuf, time::Duration};

use claw_protocol::{
    AgentId, Chat, Draft, Emoji, Media, Message, MessageId, UserId, adapter::CallError,
};
use serde::{Deserialize, Serialize};

use crate::{
    journal::Journal,
    setup::{Account, Agent, Setup},
    workspace::MAX_FILE_BYTES,
};

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    /// Fills in the message's quote and forwards.
    Complete(Message),
    React(MessageId, Emoji),
    /// Saves an attachment at this path under the agent's `files/`, which all nodes share.
    Download(AgentId, Media, PathBuf),
    /// Asks for the name of a member, or without one for that of the chat.
    Name(Option<UserId>),
    /// Shows a result on the question that was sent as this message and draft.
    CloseCard(MessageId, Draft, String),
}

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct CallResult {
    /// For [`Call::Complete`], the message as far as it was filled in.
    pub(crate) message: Option<Message>,
    /// For [`Call::Name`], the name if the platform tells it.
    #[serde(default)]
    pub(crate) name: Option<String>,
    pub(crate) error: Option<String>,
}

impl Call {
    /// Makes the call to the adapter in this process.
    pub(super) async fn make(
        self,
        setup: &Setup,
        journal: &Journal,
        account: &Account,
        chat: &Chat,
    ) -> CallResult {
        let mut completed = None;
        let mut name = None;
        let result = match self {
            Self::Complete(message) => {
                account.adapter.complete(chat, completed.insert(message)).await
            }
            Self::Name(None) => account.adapter.chat_name(chat).await.map(|found| name = found),
            Self::Name(Some(user)) => {
                account.adapter.member_name(chat, &user).await.map(|found| name = found)
            }
            Self::React(message, emoji) => match account.adapter.reactions(chat) {
                Some(reactions) => reactions.react(chat, &message, &emoji).await,
                None => Err(failed("there are no reactions in this chat")),
            },
            Self::CloseCard(message, draft, result) => match account.adapter.cards(chat) {
                Some(cards) => cards.close(chat, &message, &draft, &result).await,
                None => Err(failed("messages cannot be edited in this chat")),
            },
            Self::Download(agent, media, path) => match setup.agents.get(&agent) {
                Some(agent) => download(journal, account, agent, chat, &media, path).await,
                None => Err(failed("the node that has the connection lacks this agent")),
            },
        };
        CallResult { message: completed, name, error: result.err().map(|error| error.to_string()) }
    }
}

async fn download(
    journal: &Journal,
    account: &Account,
    agent: &Agent,
    chat: &Chat,
    media: &Media,
    path: PathBuf,
) -> Result<(), CallError> {
    let download = account.adapter.download(chat, media, MAX_FILE_BYTES);
    let bytes = tokio::time::timeout(DOWNLOAD_TIMEOUT, download).await.map_err(failed)??;
    agent.workspace.save(path, journal.next_id(), bytes).await.map_err(failed)
}

fn failed(why: impl ToString) -> CallError {
    CallError::Failed(why.to_string())
}
