//! Looks up what an event leaves out: who is a bot, what was quoted, and which chat a message is in.

use claw_adapter::Failure;
use claw_protocol::{Chat, Forwarded, Message, MessageId, Segment, Sender, readable};
use serde_json::Value;

use crate::{
    account::App,
    api::missing,
    content::{self, Mention, Source, has_card},
    limits::MAX_FORWARDED_LINES,
    list, lock,
    settings::IdKind,
    text,
};

impl App {
    /// Reads a message's `mentions`. It also returns whether one of them names another bot.
    pub(crate) fn mentions<'a>(&self, wire: &'a Value) -> (Vec<Mention<'a>>, bool) {
        let mut mentions = Vec::new();
        let mut mentions_other_bot = false;
        for mention in list(wire) {
            // An event has a set of ids here, and a fetched message has one.
            let ids = &mention["id"];
            let Some(open_id) = text(ids).or(text(&ids["open_id"])) else { continue };
            // A post may name a mention by its id, so one without a key is kept too.
            let key = text(&mention["key"]).unwrap_or(open_id);
            let name = text(&mention["name"]);
            let user = if self.bot.has_id(open_id) {
                self.bot.open_id().unwrap_or(open_id)
            } else {
                // Another app of this gateway may know its bot by a different open id, so the name is compared too.
                let find_sibling = || {
                    let named = |known: Option<&str>| name.is_some() && known == name;
                    self.bots.find(|bot| {
                        bot.app_id != self.bot.app_id && (bot.has_id(open_id) || named(bot.name()))
                    })
                };
                mentions_other_bot |= match text(&mention["mentioned_type"]) {
                    Some("bot" | "app") => true,
                    Some("user") => false,
                    _ => open_id.starts_with("cli_") || find_sibling().is_some(),
                };
                if let Some(name) = name {
                    self.names.remember(open_id, name);
                }
                self.id_kind.pick(ids).unwrap_or(open_id)
            };
            let segment = Segment::Mention { user: user.into(), name: name.map(Into::into) };
            mentions.push(Mention { key, open_id, segment });
        }
        (mentions, mentions_other_bot)
    }

    /// Returns the bot of this gateway that has this app id or open id.
    pub(crate) fn bot_with_id(&self, id: &str) -> Option<Sender> {
        let bot = self.bots.find(|bot| bot.has_id(id))?;
        let mut sender = Sender::new(bot.open_id().unwrap_or(id), bot.name().unwrap_or_default());
        sender.is_bot = true;
        Some(sender)
    }

    /// Fills in the cards, the quote and the forwarded messages of `message`. After an error it still tries the rest,
    /// and then returns the first error.
    pub(crate) async fn complete(&self, message: &mut Message) -> Result<(), Failure> {
        let mut outcome = Ok(());
        if has_card(&message.segments) {
            match self.fetch_message(&message.id).await {
                Ok(item) => message.segments = self.segments(&item),
                Err(error) => outcome = Err(error),
            }
        }
        // A quote that came from the store has only the simplified card that its event carried.
        if let Some(quote) = &mut message.quote
            && (quote.segments.is_empty() || has_card(&quote.segments))
        {
            let filled = self.fetch_message(&quote.id).await.map(|item| {
                quote.sender = quote.sender.take().or_else(|| self.author(&item));
                quote.segments = self.segments(&item);
            });
            outcome = outcome.and(filled);
        }
        let quoted = message.quote.iter_mut().flat_map(|quote| &mut quote.segments);
        for segment in message.segments.iter_mut().chain(quoted) {
            outcome = outcome.and(self.fill_forward(segment).await);
        }
        outcome
    }

    /// Asks Feishu for the topic of a message.
    pub(crate) async fn thread_of(&self, message: &MessageId) -> Result<Option<String>, Failure> {
        Ok(text(&self.fetch_message(message).await?["thread_id"]).map(Into::into))
    }

    /// Asks Feishu for the chat of a message.
    pub(crate) async fn locate(&self, message: &MessageId) -> Result<Chat, Failure> {
        let item = self.fetch_message(message).await?;
        let id = text(&item["chat_id"]).ok_or_else(|| missing("chat_id"))?;
        let chat_info = self.api.get("im/v1/chats/{}", &[id], &[]).await?;
        let mut chat =
            if chat_info["chat_mode"] == "p2p" { Chat::private(id) } else { Chat::group(id) };
        chat.thread = text(&item["thread_id"]).map(Into::into);
        lock(&self.message_chats).insert(message.clone(), chat.clone());
        Ok(chat)
    }

    /// Fetches the messages of a forwarded bundle. Other segments are left alone.
    async fn fill_forward(&self, segment: &mut Segment) -> Result<(), Failure> {
        if let Segment::Forward { id, lines } = segment
            && lines.is_empty()
        {
            let data = self.fetch(id).await?;
            let mut children = list(&data["items"])
                .iter()
                .filter(|item| text(&item["upper_message_id"]).is_some());
            lines.extend(children.by_ref().take(MAX_FORWARDED_LINES).map(|item| {
                let name = |sender: Sender| {
                    if sender.name.is_empty() { sender.id.to_string() } else { sender.name }
                };
                Forwarded {
                    sender: self.author(item).map_or_else(|| "someone".into(), name),
                    text: readable(&self.segments(item)),
                }
            }));
            if let more @ 1.. = children.count() {
                lines.push(Forwarded {
                    sender: "…".into(),
                    text: format!("{more} more are not shown"),
                });
            }
            if lines.is_empty() {
                return Err(missing("forwarded messages").into());
            }
        }
        Ok(())
    }

    async fn fetch_message(&self, message: &MessageId) -> Result<Value, Failure> {
        let data = self.fetch(message.as_str()).await?;
        Ok(list(&data["items"]).first().ok_or_else(|| missing("message"))?.clone())
    }

    async fn fetch(&self, message: &str) -> Result<Value, Failure> {
        // Without this, a newer card comes as a request to upgrade the client.
        let mut query = vec![("card_msg_content_type", "user_card_content")];
        if self.id_kind != IdKind::Open {
            query.push(("user_id_type", self.id_kind.as_str()));
        }
        self.api.get("im/v1/messages/{}", &[message], &query).await
    }

    fn author(&self, item: &Value) -> Option<Sender> {
        let id = text(&item["sender"]["id"])?;
        self.bot_with_id(id).or_else(|| {
            let mut sender = Sender::new(id, self.names.get(id));
            if let Some(name) = text(&item["sender"]["sender_name"]) {
                sender.name = name.into();
            }
            sender.is_bot = matches!(text(&item["sender"]["sender_type"]), Some("app" | "bot"));
            Some(sender)
        })
    }

    fn segments(&self, item: &Value) -> Vec<Segment> {
        let (mentions, _) = self.mentions(&item["mentions"]);
        content::parse(&Source {
            id: text(&item["message_id"]).unwrap_or_default(),
            kind: &item["msg_type"],
            content: &item["body"]["content"],
            mentions: &mentions,
            is_from_bot: self.author(item).is_some_and(|author| author.is_bot),
        })
    }
}
