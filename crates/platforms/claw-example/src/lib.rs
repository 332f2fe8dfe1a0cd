#![doc = include_str!("../README.md")]

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::prelude::*;
use claw_protocol::{adapter::*, *};
use claw_transport::{Backoff, TransportError, http::*};
use futures::future::{BoxFuture, try_join_all};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};

/// The most bytes that are read from a response of the API.
const MAX_RESPONSE_BYTES: u64 = 1 << 20;

/// The `example` channel.
pub struct Example;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// Where the platform's API is.
    api_base: String,
    /// The bot's token.
    token: Secret,
}

/// One bot on the platform.
struct Account {
    id: AccountId,
    http: Http,
    base: Url,
    token: Secret,
}

/// A message as the platform delivers it.
#[derive(Deserialize)]
struct Incoming {
    id: MessageId,
    chat: Chat,
    from: UserId,
    at: jiff::Timestamp,
    text: String,
    mentions: Vec<UserId>,
    quote: Option<(MessageId, String)>,
    file: Option<(MediaKind, String)>,
}

#[async_trait]
impl Platform for Example {
    fn name(&self) -> &'static str {
        "example"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        accounts.iter().try_for_each(|account| Account::new(account).map(drop))
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        Ok(Arc::new(Account::new(account)?))
    }
}

impl Account {
    fn new(account: &AccountSettings) -> Result<Self, SettingsError> {
        let Settings { api_base, token } = account.parse()?;
        let base = parse_url(&api_base).map_err(|error| account.error("api_base", error))?;
        let http = Http::with_proxy(None).map_err(|error| account.error("api_base", error))?;
        Ok(Self { id: account.id().clone(), http, base, token })
    }

    /// Posts `body` to `path`, and reads at most `limit` bytes of the response.
    async fn call(
        &self,
        path: [&str; 2],
        body: Value,
        limit: u64,
    ) -> Result<Vec<u8>, TransportError> {
        let request = self.http.request(Method::POST, &under(&self.base, "{}/{}", &path))?;
        let request = request.bearer_auth(self.token.expose()).timeout(Duration::from_secs(60));
        let response = request.body(body.to_string()).send().await?;
        read_body(response.error_for_status()?, limit).await
    }

    /// Receives events until something fails.
    ///
    /// `confirmed` counts the stored events. The platform forgets them at the next poll, so it grows only after the
    /// inbox has acknowledged them.
    async fn poll(
        &self,
        inbox: &dyn Inbox,
        confirmed: &mut usize,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let bot_id = self.call(["me", "id"], json!({}), 100).await?;
        inbox.identify(serde_json::from_slice(&bot_id)?);
        inbox.link(Link::Up);
        loop {
            let offset = confirmed.to_string();
            let body = self.call(["events", &offset], json!({}), MAX_RESPONSE_BYTES).await?;
            let page: Vec<Value> = serde_json::from_slice(&body)?;
            let mut acks = Vec::new();
            for item in &page {
                match Incoming::deserialize(item) {
                    Ok(incoming) => acks.push(inbox.submit(self.event(incoming))?),
                    Err(_) => inbox.bad_input(BadInput::Malformed, "an event is no message"),
                }
            }
            try_join_all(acks).await?;
            *confirmed += page.len();
        }
    }

    fn event(&self, incoming: Incoming) -> Event {
        let mut segments: Vec<_> = incoming.mentions.into_iter().map(Segment::mention).collect();
        segments.push(Segment::Text(incoming.text));
        if let Some((kind, id)) = incoming.file {
            segments.push(Segment::Media(Media::new(kind, "", MediaSource::Handle(id))));
        }
        let mut message = Message::new(incoming.id, segments);
        if let Some((id, text)) = incoming.quote {
            message.quote.insert(Quote::new(id)).segments.push(Segment::Text(text));
        }
        let address = Address { account: self.id.clone(), chat: incoming.chat };
        Event::new(address, Sender::new(incoming.from, ""), incoming.at, message)
    }
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.max_chars = Some(4000);
        capabilities.idempotent_sends = true;
        capabilities
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
        let mut confirmed = 0;
        let receive = async {
            while let Err(error) = self.poll(&*inbox, &mut confirmed).await {
                let reason = match error.downcast_ref() {
                    Some(TransportError::Status(401)) => {
                        "the token is refused; make a new one".into()
                    }
                    _ => format!("cannot receive: {error}"),
                };
                inbox.link(Link::Down(reason));
                tokio::time::sleep(backoff.next_wait()).await;
            }
        };
        tokio::select! { () = receive => {}, () = stop => {} }
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        let file = draft.segments.iter().find_map(|segment| match segment {
            Segment::Media(Media { source: MediaSource::Bytes(bytes), .. }) => {
                Some(BASE64_STANDARD.encode(bytes))
            }
            _ => None,
        });
        let body =
            json!({ "chat": chat.id, "text": draft.text(), "quote": draft.quote, "file": file });
        match self.call(["send", key], body, MAX_RESPONSE_BYTES).await {
            Ok(id) => Ok(serde_json::from_slice(&id).ok()),
            Err(TransportError::Connect(_)) => Err(SendError::NotConnected),
            Err(TransportError::Status(429)) => {
                Err(SendError::RateLimited { retry_after: Duration::from_secs(5) })
            }
            Err(error @ TransportError::Status(400..500)) => {
                Err(SendError::Refused(error.to_string()))
            }
            Err(error) => Err(SendError::Unconfirmed(error.to_string())),
        }
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let MediaSource::Handle(id) = &media.source else {
            return Err(CallError::Failed("the file is not from this platform".into()));
        };
        self.call(["files", id], json!({}), limit).await.map_err(|error| match error {
            TransportError::TooLarge { limit } => CallError::TooLarge { limit },
            error => CallError::Failed(error.to_string()),
        })
    }
}
