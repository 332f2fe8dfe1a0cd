//! Reading a chat's history, to find a thread's first message, an unconfirmed send, or messages that were missed while
//! disconnected.

use async_trait::async_trait;
use claw_protocol::{
    Chat, Draft, MessageId, Quote, Segment,
    adapter::{CallError, History, LastSeen},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::Failure,
    content,
    intake::Intake,
    limits::{CATCH_UP_AGE, HISTORY_PAGES},
    message::{WireMessage, time},
};

/// How many times the catch-up of one chat waits for a rate limit to end and tries again.
const RATE_LIMIT_RETRIES: usize = 3;

impl Account {
    /// Fills `quote` with the sender and the content of the thread's first message.
    pub(crate) async fn fill_thread_root(
        &self,
        chat: &Chat,
        quote: &mut Quote,
    ) -> Result<(), CallError> {
        let arguments = json!({ "channel": chat.id, "ts": quote.id, "limit": 1 });
        let page = messages(&self.api.call("conversations.replies", &arguments).await?)?;
        let root = page
            .iter()
            .find(|message| message.ts == quote.id.as_str())
            .ok_or_else(|| CallError::Failed("the thread's first message is gone".into()))?;
        quote.sender = root.sender();
        quote.segments = root.segments();
        Ok(())
    }

    /// Returns the messages from `since` on, oldest first, and whether the list is complete.
    async fn messages_since(
        &self,
        chat: &Chat,
        since: Timestamp,
    ) -> Result<(Vec<WireMessage>, bool), Failure> {
        let method =
            if chat.thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let mut arguments = json!({
            "channel": chat.id, "ts": chat.thread, "limit": 100, "inclusive": true, "include_all_metadata": true,
            "oldest": format!("{}.{:06}", since.as_second(), since.subsec_microsecond()),
        });
        let mut all = Vec::new();
        let mut is_complete = false;
        for _ in 0..HISTORY_PAGES {
            let answer = self.api.call(method, &arguments).await?;
            all.extend(messages(&answer)?);
            match answer["response_metadata"]["next_cursor"].as_str() {
                Some(cursor) if !cursor.is_empty() => arguments["cursor"] = cursor.into(),
                _ => {
                    is_complete = answer["has_more"] != true;
                    break;
                }
            }
        }
        // Each page of a thread starts with its root, however old.
        all.retain(|message| time(&message.ts).is_none_or(|time| time >= since));
        all.sort_by_key(|message| time(&message.ts));
        all.dedup_by(|one, other| one.ts == other.ts);
        Ok((all, is_complete))
    }
}

#[async_trait]
impl History for Account {
    async fn find_sent(
        &self,
        chat: &Chat,
        draft: &Draft,
        since: Timestamp,
    ) -> Result<Vec<MessageId>, CallError> {
        if matches!(draft.segments.as_slice(), [Segment::Media(_)]) {
            return Err(CallError::Failed(
                "Slack shares a file after a delay, so history cannot show whether it was sent"
                    .into(),
            ));
        }
        let identity = self.identity().await?;
        let digest = content::digest(draft);
        let (mut sent, is_complete) = self.messages_since(chat, since).await?;
        sent.retain(|message| {
            message.is_from(identity) && message.is_chat_message() && !message.has_files()
        });
        let found: Vec<_> = sent
            .iter()
            .filter(|message| message.digest() == Some(&digest))
            .map(|message| message.ts.as_str().into())
            .collect();
        if found.is_empty()
            && !(is_complete && sent.iter().all(|message| message.digest().is_some()))
        {
            return Err(CallError::Failed(
                "the chat's history is too long, or lacks the bot's metadata".into(),
            ));
        }
        Ok(found)
    }
}

/// Submits the messages that a chat has received since its last stored one. Slack's own retries cover only a few
/// minutes.
pub(crate) async fn catch_up(intake: &Intake<'_>, last: &LastSeen) {
    let account = intake.account;
    let chat = &last.chat;
    let earliest = Timestamp::now().checked_sub(CATCH_UP_AGE).unwrap_or(last.at);
    let seen = time(last.message_id.as_str()).unwrap_or(last.at);
    if seen < earliest {
        tracing::info!(account = %account.id, %chat, "a quiet chat is checked for missed messages only since {earliest:.0}");
    }
    let since = seen.max(earliest);
    let mut read = account.messages_since(chat, since).await;
    for _ in 0..RATE_LIMIT_RETRIES {
        let Err(Failure::Throttled(wait)) = read else { break };
        tokio::time::sleep(wait).await;
        read = account.messages_since(chat, since).await;
    }
    match read {
        Ok((messages, is_complete)) => {
            if !is_complete {
                tracing::warn!(account = %account.id, %chat, "too many messages were missed while disconnected, so only some were fetched");
            }
            for message in messages.iter().filter(|message| message.ts != last.message_id.as_str())
            {
                intake.queue_missed(message, chat.id.as_str()).await;
            }
        }
        Err(failure) => {
            tracing::warn!(account = %account.id, %chat, %failure, "the messages that were missed while disconnected could not be fetched")
        }
    }
}

/// Reads the messages in one page of history.
fn messages(answer: &Value) -> Result<Vec<WireMessage>, Failure> {
    let messages = answer["messages"].as_array();
    let messages =
        messages.ok_or_else(|| Failure::Unknown("Slack's history cannot be read".into()))?;
    Ok(messages.iter().cloned().map(WireMessage::new).collect())
}
