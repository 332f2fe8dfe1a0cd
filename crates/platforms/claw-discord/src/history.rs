//! Reading a chat back.

use async_trait::async_trait;
use claw_protocol::{
    Chat, Draft, MessageId,
    adapter::{CallError, History},
};
use claw_transport::http::Method;
use jiff::Timestamp;

use crate::{
    account::Account,
    api::{Call, Failure},
    limits::MAX_PAGES,
    send::Rendered,
    wire::{Id, Message, Object},
};

const PAGE: usize = 100;

impl Account {
    /// Returns the messages after `after`, oldest first, and whether those are all.
    pub(crate) async fn messages_after(
        &self,
        chat: &Chat,
        mut after: Id,
    ) -> Result<(Vec<Message>, bool), Failure> {
        let (channel, mut messages) = (self.channel(chat).await?, Vec::new());
        for _ in 0..MAX_PAGES {
            let path = format!("/messages?after={after}&limit={PAGE}");
            let mut page: Vec<Message> =
                self.api.call(Call::channel(Method::GET, "list", channel, &path)).await?;
            page.sort_by_key(|message| message.id);
            let is_last = page.len() < PAGE;
            after = page.last().map_or(after, |message| message.id);
            messages.append(&mut page);
            if is_last {
                return Ok((messages, true));
            }
        }
        Ok((messages, false))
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
        let (bot, wanted) =
            (*self.bot.get().ok_or(CallError::NotConnected)?, Rendered::new(draft)?);
        let (messages, is_all) =
            self.messages_after(chat, Id(Id::at(since).0.saturating_sub(1))).await?;
        if messages.is_empty() {
            // Without the permission Discord answers with an empty list, not with an error.
            let call =
                Call::channel(Method::GET, "list", self.channel(chat).await?, "/messages?limit=1");
            if self.api.call::<Vec<Object>>(call).await?.is_empty() && !chat.is_private() {
                return Err(CallError::Failed(
                    "the chat looks empty; give the bot Read Message History there".into(),
                ));
            }
        }
        let matches = |message: &&Message| {
            let embedded = message.embeds.first().filter(|_| message.content.is_empty());
            let text =
                embedded.and_then(|embed| embed.description.as_ref()).unwrap_or(&message.content);
            // Discord trims text and rewrites file names.
            let sizes = wanted.files.iter().map(|(_, bytes)| bytes.len() as u64);
            message.author.id == bot
                && text.trim() == wanted.text.trim()
                && message.attachments.iter().map(|file| file.size).eq(sizes)
        };
        let found: Vec<_> =
            messages.iter().filter(matches).map(|message| message.id.to_string().into()).collect();
        if found.is_empty() && !is_all {
            return Err(CallError::Failed(format!(
                "more than {} messages have followed it",
                MAX_PAGES * PAGE
            )));
        }
        Ok(found)
    }
}
