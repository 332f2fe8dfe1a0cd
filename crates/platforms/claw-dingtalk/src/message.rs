//! A robot message, and the event that it becomes.

use std::borrow::Cow;

use claw_protocol::{
    AccountId, Address, Chat, Event, Message, Quote, Secret, Segment, Sender, UserId,
    adapter::json::Lenient as _,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::content;

/// How long a webhook lasts where the message does not say.
const WEBHOOK_LIFETIME: SignedDuration = SignedDuration::from_mins(90);

/// A robot message as DingTalk sends it. It is read field by field, so that one malformed field does not lose the
/// others.
pub(crate) struct RobotMessage<'a>(pub &'a Value);

impl RobotMessage<'_> {
    /// Returns the event, and separately the session webhook with its expiry time. Returns `None` if the message lacks
    /// its id, its chat or its sender.
    pub(crate) fn read(
        &self,
        account: &AccountId,
        bot: &UserId,
    ) -> Option<(Event, Option<(Secret, Timestamp)>)> {
        let person =
            UserId::from(&*self.non_empty("senderStaffId").or(self.non_empty("senderId"))?);
        // The robot API addresses a private chat by staff id, so that is the chat's id.
        let chat = if self.is_group() {
            Chat::group(&*self.non_empty("conversationId")?)
        } else {
            Chat::private(person.as_str())
        };
        let mut message =
            Message::new(&*self.non_empty("msgId")?, self.segments(bot, !chat.is_private()));
        self.add_quote(bot, &person, &mut message);
        let time = |key: &str| Timestamp::from_millisecond(self.0[key].integer()?).ok();
        let at = time("createAt").unwrap_or_else(Timestamp::now);
        let expires = time("sessionWebhookExpiredTime").or(at.checked_add(WEBHOOK_LIFETIME).ok());
        let sender = Sender::new(person, self.0["senderNick"].text());
        let event = Event::new(Address { account: account.clone(), chat }, sender, at, message);
        let webhook = self.0["sessionWebhook"].as_str().map(Secret::from);
        Some((event, webhook.zip(expires)))
    }

    fn is_group(&self) -> bool {
        match self.0["conversationType"].integer() {
            Some(kind) => kind != 1,
            // Only a group's messages have these.
            None => ["conversationTitle", "atUsers", "isInAtList"]
                .iter()
                .any(|&key| !self.0[key].is_null()),
        }
    }

    fn content(&self) -> Vec<Segment> {
        let kind = self.0["msgtype"].as_str().unwrap_or_default();
        // The content is in a field that is named after its type, in `content`, or in `text`.
        let field = [kind, "content", "text"].into_iter().find(|&key| !self.0[key].is_null());
        let kind = if kind.is_empty() && field == Some("text") { "text" } else { kind };
        content::read(kind, field.map_or(&Value::Null, |field| &self.0[field]))
    }

    /// Returns the content, with a mention of the bot before it and mentions of other people after it.
    fn segments(&self, bot: &UserId, is_group: bool) -> Vec<Segment> {
        let mut segments = self.content();
        let (own, others): (Vec<_>, Vec<_>) = self.0["atUsers"]
            .items()
            .iter()
            .partition(|user| user["dingtalkId"] == self.0["chatbotUserId"]);
        let is_mentioned = is_group && self.0["isInAtList"].as_bool().unwrap_or(!own.is_empty());
        if let Some(Segment::Text(text)) = segments.first_mut() {
            // Rich text keeps the robot's `@Name`, which would hide a command after it. The name is removed only if
            // nobody else is mentioned, since it cannot be told from other names.
            let has_name = is_mentioned && self.0["msgtype"] == "richText" && others.is_empty();
            let words = match text.trim_start().split_once(char::is_whitespace) {
                Some((name, rest)) if has_name && name.starts_with('@') => rest,
                _ => text,
            };
            *text = [if is_mentioned { " " } else { "" }, words.trim_start()].concat();
        }
        if is_mentioned {
            segments.insert(0, Segment::mention(bot.clone()));
        }
        let ids = others.into_iter().map(|user| user.first_text(&["staffId", "dingtalkId"]));
        for id in ids.filter(|id| !id.is_empty()) {
            segments.extend([Segment::text(" "), Segment::mention(&*id)]);
        }
        segments
    }

    /// Sets the quote of `message`, if it is a reply.
    fn add_quote(&self, bot: &UserId, person: &UserId, message: &mut Message) {
        // The quote is in the same field as the message's own content, which is `text` or `content`.
        let holder = if self.0["text"]["repliedMsg"].is_null() { "content" } else { "text" };
        let replied = &self.0[holder]["repliedMsg"];
        let name = replied.first_text(&["senderNick", "senderName"]);
        let sender = replied["senderId"].as_str().map(|id| match id {
            _ if self.0["chatbotUserId"] == id => {
                let mut sender = Sender::new(bot.clone(), "");
                sender.is_bot = true;
                sender
            }
            _ if self.0["senderId"] == id => {
                Sender::new(person.clone(), self.0["senderNick"].text())
            }
            _ => Sender::new(id, &*name),
        });
        let segments = match (replied["msgType"].as_str().unwrap_or("text"), &replied["content"]) {
            // The quoted text is missing, but the gateway may have it in its own records.
            ("text" | "markdown" | "interactiveCard", Value::Null) => Vec::new(),
            (kind, content) => content::read(kind, content),
        };
        // A send returns this key rather than a message id, so the key is what links a reply to a question.
        let key = self.non_empty("originalProcessQueryKey");
        let id = key.or(non_empty(&replied["msgId"])).or(self.non_empty("originalMsgId"));
        if id.is_some() || !segments.is_empty() {
            let quote = message.quote.insert(Quote::new(&*id.unwrap_or_default()));
            quote.sender = sender;
            quote.segments = segments;
        }
    }

    fn non_empty(&self, key: &str) -> Option<Cow<'_, str>> {
        non_empty(&self.0[key])
    }
}

fn non_empty(field: &Value) -> Option<Cow<'_, str>> {
    Some(field.text()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(kind: &str, content: Value) -> Event {
        let wire = json!({
            "msgId": "m1", "msgtype": kind, "conversationId": "cidTest/A+b==", "conversationType": "2", "senderId": "s",
            "isInAtList": true, "sessionWebhook": "https://example.com/?session=test-session",
            "text": { "content": " hi", "repliedMsg": content }, "content": content,
        });
        RobotMessage(&wire).read(&AccountId::new("dingtalk", "a"), &"bot".into()).unwrap().0
    }

    #[test]
    fn each_type_reads_as_a_person_would_read_it() {
        let check =
            |kind, content, text| assert_eq!(read(kind, content).message().unwrap().text(), text);
        check(
            "richText",
            json!({ "richText": [{ "text": "@Claw" }, { "text": " /new", "downloadCode": "c" }] }),
            "@bot /new[image]",
        );
        check("audio", json!({ "downloadCode": "c", "recognition": "你好" }), "@bot[voice: 你好]");
        check("file", json!({ "downloadCode": "c", "fileName": "a.pdf" }), "@bot[file: a.pdf]");
        check(
            "chatRecord",
            json!({ "summary": "two lines" }),
            "@bot[forwarded messages:\nchat record: two lines]",
        );
    }

    #[test]
    fn no_content_costs_the_message_or_leaks_the_webhook() {
        const WORDS: [&str; 9] = [
            "text",
            "content",
            "richText",
            "downloadCode",
            "msgId",
            "msgType",
            "picture",
            "@好 a",
            "",
        ];
        fn random_json(rng: &mut fastrand::Rng, depth: u8) -> Value {
            match rng.u8(..if depth == 0 { 3 } else { 6 }) {
                0 => Value::Null,
                1 => rng.i64(..).into(),
                2 => rng.choice(WORDS).into(),
                3 => (0..3).map(|_| random_json(rng, depth - 1)).collect(),
                _ => (0..4)
                    .map(|_| (rng.choice(WORDS).unwrap(), random_json(rng, depth - 1)))
                    .collect(),
            }
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let event = read(rng.choice(WORDS).unwrap(), random_json(&mut rng, 3));
            assert!(event.message().unwrap().segments.len() >= 2);
            assert!(!serde_json::to_string(&event).unwrap().contains("test-session"));
        }
    }
}
