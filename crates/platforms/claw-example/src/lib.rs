#![doc = include_str!("../README.md")]

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::prelude::*;
use claw_adapter::{
    Disconnect, Failure, Intake, Reconnect,
    protocol::{adapter::*, *},
    settings,
    transport::{TransportError, http::*},
    until,
};
use futures::future::BoxFuture;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, de::DeserializeOwned};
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

    fn setup(&self) -> Setup {
        Setup::new("an imaginary platform")
            .text("api_base", "EXAMPLE_API_BASE", "where its API is")
            .secret("token", "EXAMPLE_TOKEN", "the bot's token")
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let consequence = "each would get only some of the messages";
        settings::check_distinct(accounts, "token", consequence, |account| {
            Ok(Account::new(account)?.token)
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        Ok(Arc::new(Account::new(account)?))
    }
}

impl Account {
    fn new(account: &AccountSettings) -> Result<Self, SettingsError> {
        let Settings { api_base, token } = account.parse()?;
        let base = settings::base_url(account, "api_base", &api_base)?;
        let http = settings::http(account, None)?;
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

    /// Like [`Self::call`], for a response that is JSON.
    async fn call_json<T: DeserializeOwned>(
        &self,
        path: [&str; 2],
        body: Value,
    ) -> Result<T, Failure> {
        match self.call(path, body, MAX_RESPONSE_BYTES).await {
            Ok(response) => serde_json::from_slice(&response).map_err(|error| {
                Failure::Unconfirmed(format!("the response cannot be read: {error}"))
            }),
            Err(TransportError::Status(401)) => {
                Err(Failure::refused("the token is refused; make a new one"))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Receives events until something fails.
    ///
    /// `confirmed` counts the stored events. The platform forgets them at the next poll, so it grows only after the
    /// intake has stored them.
    async fn poll(
        &self,
        intake: &Intake<'_>,
        confirmed: &mut usize,
    ) -> Result<Infallible, Disconnect> {
        let inbox = intake.inbox();
        inbox.identify(self.call_json(["me", "id"], json!({})).await?);
        inbox.link(Link::Up);
        loop {
            let page: Vec<Value> =
                self.call_json(["events", &confirmed.to_string()], json!({})).await?;
            let mut events = Vec::new();
            for item in &page {
                match Incoming::deserialize(item) {
                    Ok(incoming) => events.push(self.event(incoming)),
                    Err(_) => inbox.bad_input(BadInput::Malformed, "an event is no message"),
                }
            }
            intake.store(events).await;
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
        Capabilities::default()
            .with_max_chars(4000)
            .with_idempotent_sends(None)
            .with_platform_name("Example")
            .with_formatting("It shows plain text, without Markdown.")
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        let intake = Intake::new(inbox);
        let receive = async {
            let mut reconnect = Reconnect::default();
            let mut confirmed = 0;
            loop {
                let Err(disconnect) = self.poll(&intake, &mut confirmed).await;
                reconnect.wait(intake.inbox(), disconnect).await;
            }
        };
        intake.run(until(stop, receive)).await;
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
        Ok(Some(self.call_json(["send", key], body).await?))
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let MediaSource::Handle(id) = &media.source else {
            return Err(CallError::Failed("the file is not from this platform".into()));
        };
        Ok(self.call(["files", id], json!({}), limit).await.map_err(Failure::from)?)
    }
}
