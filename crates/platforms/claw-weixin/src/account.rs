//! One bot, as the gateway sees it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_adapter::{Failure, lock, markdown, sole_attachment};
use claw_protocol::{
    AccountId, Chat, Draft, Event, Media, MessageId, SendWindow,
    adapter::{Adapter, CallError, Capabilities, Inbox, SendError, json::Lenient as _},
};
use futures::future::BoxFuture;
use hashlink::LruCache;
use serde_json::{Value, json};

use crate::{
    api::{Api, STALE_TOKEN, WINDOW_SHUT},
    limits::{CACHE_ENTRIES, MAX_CHARS, WINDOW_LASTS, WINDOW_SENDS},
    message::FROM_BOT,
};

/// The `message_state` of a message that is whole.
const FINISHED: u8 = 2;
const TYPING_INTERVAL: Duration = Duration::from_secs(5);

/// The adapter for one WeChat bot.
pub(crate) struct Account {
    pub id: AccountId,
    pub api: Api,
    typists: Mutex<LruCache<Chat, Typist>>,
}

/// What showing that the bot is typing takes in one chat.
#[derive(Clone)]
struct Typist {
    context_token: String,
    ticket: Option<Value>,
}

impl Account {
    pub(crate) fn new(id: AccountId, api: Api) -> Self {
        Self { id, api, typists: Mutex::new(LruCache::new(CACHE_ENTRIES)) }
    }

    pub(crate) fn remember_context(&self, event: &Event) {
        if let Some(context_token) = event.reply_handle.clone() {
            lock(&self.typists)
                .insert(event.address.chat.clone(), Typist { context_token, ticket: None });
        }
    }

    async fn item(&self, chat: &Chat, draft: &Draft) -> Result<Value, Failure> {
        match sole_attachment(draft)? {
            Some(media) => self.api.upload(chat, media).await.map_err(Failure::before_send),
            None => {
                let make_safe =
                    if draft.is_literal { markdown::literal } else { markdown::without_tags };
                Ok(json!({ "type": 1, "text_item": { "text": make_safe(&draft.text(), &[]) } }))
            }
        }
    }

    async fn post(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
        context_token: &str,
    ) -> Result<Value, Failure> {
        let message = json!({
            "from_user_id": "",
            "to_user_id": chat.id,
            "client_id": format!("claw-{key}"),
            "message_type": FROM_BOT,
            "message_state": FINISHED,
            "context_token": context_token,
            "item_list": [self.item(chat, draft).await?],
        });
        self.api.call("sendmessage", json!({ "msg": message })).await
    }
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
            .with_max_chars(MAX_CHARS)
            .with_platform_name("WeChat")
            .with_formatting("It shows basic Markdown, but no HTML or inline images.")
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        self.serve(inbox, stop).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        if !chat.is_private() {
            return Err(SendError::Refused("a bot cannot be in a group".into()));
        }
        let slot = draft
            .slot
            .as_ref()
            .ok_or_else(|| SendError::WindowShut("a bot on WeChat cannot speak first".into()))?;
        match self.post(chat, draft, key, &slot.handle).await {
            Ok(answer) => Ok(Some(answer["message_id"].text())
                .filter(|id| !id.is_empty())
                .map(|id| MessageId::from(&*id))),
            Err(failure) if failure.code() == WINDOW_SHUT => {
                Err(SendError::WindowShut(failure.to_string()))
            }
            // The poll is about to report this. The part then waits for a new login.
            Err(failure) if failure.code() == STALE_TOKEN => {
                Err(SendError::RateLimited { retry_after: Duration::from_mins(1) })
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn window(&self, chat: &Chat) -> Option<SendWindow> {
        chat.is_private().then(|| SendWindow::new(WINDOW_SENDS, WINDOW_LASTS))
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        self.api.download(media, limit).await
    }

    async fn typing(&self, chat: &Chat) -> Result<Option<Duration>, CallError> {
        let Some(Typist { context_token, ticket }) = lock(&self.typists).get(chat).cloned() else {
            return Ok(None);
        };
        let ticket = match ticket {
            Some(ticket) => ticket,
            None => {
                let person = json!({ "ilink_user_id": chat.id, "context_token": context_token });
                self.api.call("getconfig", person).await?["typing_ticket"].take()
            }
        };
        self.api
            .call(
                "sendtyping",
                json!({ "ilink_user_id": chat.id, "typing_ticket": ticket, "status": 1 }),
            )
            .await?;
        if let Some(typist) = lock(&self.typists).get_mut(chat) {
            typist.ticket = Some(ticket);
        }
        Ok(Some(TYPING_INTERVAL))
    }
}
