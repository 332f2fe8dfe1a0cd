//! Reading a chat's history, to find a thread's first message, an unconfirmed send, or messages that were missed while
//! disconnected.

use std::time::Duration;

use async_trait::async_trait;
use claw_adapter::{CatchUp, Failure};
use claw_protocol::{
    Chat, Draft, Event, MessageId, Quote, Segment,
    adapter::{CallError, Gap, History},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    account::Account,
    content,
    limits::{CATCH_UP_AGE, CATCH_UP_CHATS, CATCH_UP_HOLD, HISTORY_PAGES},
    message::{WireMessage, time},
    receive::{NAME_TIMEOUT, Receiver},
};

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

#[async_trait]
impl CatchUp for Receiver<'_> {
    fn chats(&self) -> usize {
        CATCH_UP_CHATS
    }

    fn hold_for(&self) -> Duration {
        CATCH_UP_HOLD
    }

    async fn fetch_missed(&self, gap: &Gap, missed: &mut Vec<Event>) -> Result<(), Failure> {
        let chat = &gap.chat;
        let last_stored = gap.after.as_ref().map_or("", MessageId::as_str);
        let since = time(last_stored).unwrap_or(gap.since);
        let earliest = Timestamp::now().checked_sub(CATCH_UP_AGE).unwrap_or(since);
        if since < earliest {
            tracing::info!(%chat, "a quiet chat is checked for missed messages only since {earliest:.0}");
        }
        let (messages, is_complete) =
            self.account.messages_since(chat, since.max(earliest)).await?;
        let deadline = Instant::now() + NAME_TIMEOUT;
        for message in messages.iter().filter(|message| message.ts != last_stored) {
            match self.message(message, Some(chat.id.as_str())) {
                Ok(Some(event)) => missed.push(self.enrich(event, deadline).await),
                Ok(None) => {}
                Err(problem) => {
                    self.inbox.bad_input(problem, "a message in history lacks its id or its sender")
                }
            }
        }
        if !is_complete {
            return Err(Failure::refused(format!(
                "only {} of its messages were fetched",
                messages.len()
            )));
        }
        Ok(())
    }
}

/// Reads the messages in one page of history.
fn messages(answer: &Value) -> Result<Vec<WireMessage>, Failure> {
    let messages = answer["messages"].as_array();
    let messages =
        messages.ok_or_else(|| Failure::Unconfirmed("Slack's history cannot be read".into()))?;
    Ok(messages.iter().cloned().map(WireMessage::new).collect())
}
