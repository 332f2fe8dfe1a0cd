//! Reading chats back: a thread's root, a send without a receipt, and what was said during a gap.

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
    message::{Posted, time},
};

/// How often one chat's catch-up waits out a rate limit.
const WAITS: usize = 3;

impl Account {
    pub(crate) async fn fill_root(&self, chat: &Chat, quote: &mut Quote) -> Result<(), CallError> {
        let arguments = json!({ "channel": chat.id, "ts": quote.id, "limit": 1 });
        let page = messages(&self.api.call("conversations.replies", &arguments).await?)?;
        let root = page
            .iter()
            .find(|message| message.ts == quote.id.as_str())
            .ok_or_else(|| CallError::Failed("the thread's first message is gone".into()))?;
        (quote.sender, quote.segments) = (root.sender(), root.segments());
        Ok(())
    }

    /// Returns the messages from `since` on, oldest first, and whether they are all.
    async fn read_back(
        &self,
        chat: &Chat,
        since: Timestamp,
    ) -> Result<(Vec<Posted>, bool), Failure> {
        let method =
            if chat.thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let mut arguments = json!({
            "channel": chat.id, "ts": chat.thread, "limit": 100, "inclusive": true, "include_all_metadata": true,
            "oldest": format!("{}.{:06}", since.as_second(), since.subsec_microsecond()),
        });
        let (mut all, mut is_whole) = (Vec::new(), false);
        for _ in 0..HISTORY_PAGES {
            let answer = self.api.call(method, &arguments).await?;
            all.extend(messages(&answer)?);
            match answer["response_metadata"]["next_cursor"].as_str() {
                Some(cursor) if !cursor.is_empty() => arguments["cursor"] = cursor.into(),
                _ => {
                    is_whole = answer["has_more"] != true;
                    break;
                }
            }
        }
        // Each page of a thread starts with its root, however old.
        all.retain(|message| time(&message.ts).is_none_or(|time| time >= since));
        all.sort_by_key(|message| time(&message.ts));
        all.dedup_by(|one, other| one.ts == other.ts);
        Ok((all, is_whole))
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
                "Slack shares a file in its own time, so history proves nothing".into(),
            ));
        }
        let (me, digest) = (self.identity().await?, content::digest(draft));
        let (mut own, is_whole) = self.read_back(chat, since).await?;
        own.retain(|message| message.is_from(me) && message.is_speech() && !message.has_files());
        let found: Vec<_> = own
            .iter()
            .filter(|message| message.digest() == Some(&digest))
            .map(|message| message.ts.as_str().into())
            .collect();
        if found.is_empty() && !(is_whole && own.iter().all(|message| message.digest().is_some())) {
            return Err(CallError::Failed(
                "the chat's history is too long, or lacks the bot's metadata".into(),
            ));
        }
        Ok(found)
    }
}

/// Submits what was said in a chat since its last stored message. Slack's retries cover only a few minutes.
pub(crate) async fn catch_up(intake: &Intake<'_>, last: &LastSeen) {
    let (account, chat) = (intake.account, &last.chat);
    let earliest = Timestamp::now().checked_sub(CATCH_UP_AGE).unwrap_or(last.at);
    let seen = time(last.message_id.as_str()).unwrap_or(last.at);
    if seen < earliest {
        tracing::info!(account = %account.id, %chat, "a quiet chat is checked for missed messages only since {earliest:.0}");
    }
    let since = seen.max(earliest);
    let mut read = account.read_back(chat, since).await;
    for _ in 0..WAITS {
        let Err(Failure::Throttled(wait)) = read else { break };
        tokio::time::sleep(wait).await;
        read = account.read_back(chat, since).await;
    }
    match read {
        Ok((messages, is_whole)) => {
            if !is_whole {
                tracing::warn!(account = %account.id, %chat, "more was said while disconnected than is fetched");
            }
            for message in messages.iter().filter(|message| message.ts != last.message_id.as_str())
            {
                intake.missed(message, chat.id.as_str()).await;
            }
        }
        Err(failure) => {
            tracing::warn!(account = %account.id, %chat, %failure, "what was said while disconnected could not be fetched")
        }
    }
}

fn messages(answer: &Value) -> Result<Vec<Posted>, Failure> {
    let messages = answer["messages"].as_array();
    let messages =
        messages.ok_or_else(|| Failure::Unknown("Slack's history cannot be read".into()))?;
    Ok(messages.iter().cloned().map(Posted::new).collect())
}
