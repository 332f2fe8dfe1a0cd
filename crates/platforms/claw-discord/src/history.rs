//! Reading a chat's history, to find missed messages and unconfirmed sends.

use async_trait::async_trait;
use claw_adapter::Failure;
use claw_protocol::{
    Chat, Draft, MessageId,
    adapter::{
        CallError, History,
        json::{Lenient as _, parse},
    },
};
use claw_transport::http::Method;
use jiff::Timestamp;
use serde_json::{Value, value::RawValue};

use crate::{
    account::Account,
    api::Call,
    limits::MAX_PAGES,
    send::Rendered,
    wire::{Id, Object},
};

const PAGE_SIZE: usize = 100;

impl Account {
    /// Returns the messages after `after`, oldest first, and whether the list is complete.
    pub(crate) async fn messages_after(
        &self,
        chat: &Chat,
        mut after: Id,
    ) -> Result<(Vec<Value>, bool), Failure> {
        let channel = self.channel(chat).await?;
        let mut messages = Vec::new();
        for _ in 0..MAX_PAGES {
            let path = format!("/messages?after={after}&limit={PAGE_SIZE}");
            let page: Vec<Box<RawValue>> =
                self.api.call(Call::channel(Method::GET, "list", channel, &path)).await?;
            let mut page: Vec<_> = page
                .iter()
                .map(|message| parse(message.get().as_bytes()).unwrap_or_default())
                .collect();
            page.sort_by_key(|message| Id::read(&message["id"]));
            let is_last = page.len() < PAGE_SIZE;
            after = page.last().and_then(|message| Id::read(&message["id"])).unwrap_or(after);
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
        let bot = *self.bot.get().ok_or(CallError::NotConnected)?;
        let wanted = Rendered::new(draft)?;
        let just_before = Id(Id::at(since).0.saturating_sub(1));
        let (messages, is_complete) = self.messages_after(chat, just_before).await?;
        if messages.is_empty() {
            // Without Read Message History, Discord answers with an empty list rather than an error.
            let call =
                Call::channel(Method::GET, "list", self.channel(chat).await?, "/messages?limit=1");
            if self.api.call::<Vec<Object>>(call).await?.is_empty() && !chat.is_private() {
                return Err(CallError::Failed(
                    "the chat looks empty; give the bot Read Message History there".into(),
                ));
            }
        }
        let is_match = |message: &&Value| {
            let mut text = message["content"].text();
            if text.is_empty() {
                text = message["embeds"][0]["description"].text();
            }
            // Discord trims text and rewrites file names, so files are compared by their sizes.
            let sizes = wanted.files.iter().map(|(_, bytes)| Some(bytes.len() as u64));
            Id::read(&message["author"]["id"]) == Some(bot)
                && text.trim() == wanted.text.trim()
                && message["attachments"].items().iter().map(|file| file["size"].as_u64()).eq(sizes)
        };
        let found: Vec<_> = messages
            .iter()
            .filter(is_match)
            .map(|message| message["id"].text().into_owned().into())
            .collect();
        if found.is_empty() && !is_complete {
            return Err(CallError::Failed(format!(
                "more than {} messages have followed it",
                MAX_PAGES * PAGE_SIZE
            )));
        }
        Ok(found)
    }
}
