//! What an event leaves out: who is a bot, what was quoted, and where a message is.

use claw_protocol::{Chat, Forwarded, Message, MessageId, Segment, Sender, readable};
use serde_json::Value;

use crate::{
    account::App,
    api::{Failure, lacks},
    content::{self, Mention},
    limits::FORWARDED_LINES,
    list, lock,
    settings::IdKind,
    text,
};

impl App {
    /// Reads a message's `mentions`, and says whether one is of another bot.
    pub(crate) fn mentions<'a>(&self, wire: &'a Value) -> (Vec<Mention<'a>>, bool) {
        let (mut mentions, mut other_bot) = (Vec::new(), false);
        for mention in list(wire) {
            // An event has a set of ids here, and a fetched message has one.
            let ids = &mention["id"];
            let (Some(key), Some(open_id)) =
                (text(&mention["key"]), text(ids).or(text(&ids["open_id"])))
            else {
                continue;
            };
            let name = text(&mention["name"]);
            let user = if self.bot.has_id(open_id) {
                self.bot.open_id().unwrap_or(open_id)
            } else {
                // A sibling's open id here need not be the one that it knows, so its name counts too.
                let is_sibling = || {
                    let named = |known: Option<&str>| name.is_some() && known == name;
                    self.team.find(|bot| {
                        bot.app_id != self.bot.app_id && (bot.has_id(open_id) || named(bot.name()))
                    })
                };
                other_bot |= match text(&mention["mentioned_type"]) {
                    Some("bot" | "app") => true,
                    Some("user") => false,
                    _ => open_id.starts_with("cli_") || is_sibling().is_some(),
                };
                if let Some(name) = name {
                    self.names.learn(open_id, name);
                }
                self.id_kind.pick(ids).unwrap_or(open_id)
            };
            let segment = Segment::Mention { user: user.into(), name: name.map(Into::into) };
            mentions.push(Mention { key, open_id, segment });
        }
        (mentions, other_bot)
    }

    /// Returns the bot of this gateway that has this app id or open id.
    pub(crate) fn bot_with_id(&self, id: &str) -> Option<Sender> {
        let bot = self.team.find(|bot| bot.has_id(id))?;
        let mut sender = Sender::new(bot.open_id().unwrap_or(id), bot.name().unwrap_or_default());
        sender.is_bot = true;
        Some(sender)
    }

    pub(crate) async fn complete(&self, message: &mut Message) -> Result<(), Failure> {
        for segment in &mut message.segments {
            self.unfold(segment).await?;
        }
        if let Some(quote) = message.quote.as_mut().filter(|quote| quote.segments.is_empty()) {
            let data = self.fetch(quote.id.as_str()).await?;
            let item = list(&data["items"]).first().ok_or_else(|| lacks("message"))?;
            (quote.sender, quote.segments) = (self.author(item), self.segments(item));
            for segment in &mut quote.segments {
                self.unfold(segment).await?;
            }
        }
        Ok(())
    }

    /// Asks Feishu for the chat of a message.
    pub(crate) async fn locate(&self, message: &MessageId) -> Result<Chat, Failure> {
        let data = self.fetch(message.as_str()).await?;
        let item = &data["items"][0];
        let id = text(&item["chat_id"]).ok_or_else(|| lacks("chat_id"))?;
        let about = self.api.get("im/v1/chats/{}", &[id], &[]).await?;
        let mut chat =
            if about["chat_mode"] == "p2p" { Chat::private(id) } else { Chat::group(id) };
        chat.thread = text(&item["thread_id"]).map(Into::into);
        lock(&self.places).insert(message.clone(), chat.clone());
        Ok(chat)
    }

    async fn unfold(&self, segment: &mut Segment) -> Result<(), Failure> {
        if let Segment::Forward { id, lines } = segment
            && lines.is_empty()
        {
            let data = self.fetch(id).await?;
            let mut children = list(&data["items"])
                .iter()
                .filter(|item| text(&item["upper_message_id"]).is_some());
            lines.extend(children.by_ref().take(FORWARDED_LINES).map(|item| {
                let name =
                    |who: Sender| if who.name.is_empty() { who.id.to_string() } else { who.name };
                Forwarded {
                    sender: self.author(item).map(name).unwrap_or_default(),
                    text: readable(&self.segments(item)),
                }
            }));
            if let more @ 1.. = children.count() {
                lines.push(Forwarded {
                    sender: "…".into(),
                    text: format!("{more} more are not shown"),
                });
            }
        }
        Ok(())
    }

    async fn fetch(&self, message: &str) -> Result<Value, Failure> {
        let query = [("user_id_type", self.id_kind.as_str())];
        let query = if self.id_kind == IdKind::Open { &[][..] } else { &query };
        self.api.get("im/v1/messages/{}", &[message], query).await
    }

    fn author(&self, item: &Value) -> Option<Sender> {
        let id = text(&item["sender"]["id"])?;
        self.bot_with_id(id).or_else(|| {
            let mut sender = Sender::new(id, self.names.get(id));
            sender.is_bot = matches!(text(&item["sender"]["sender_type"]), Some("app" | "bot"));
            Some(sender)
        })
    }

    fn segments(&self, item: &Value) -> Vec<Segment> {
        let field = |name: &str| text(&item[name]).unwrap_or_default();
        let (mentions, _) = self.mentions(&item["mentions"]);
        content::parse(field("message_id"), field("msg_type"), &item["body"]["content"], &mentions)
    }
}
