//! A robot message, and the event that it becomes.

use claw_protocol::{
    AccountId, Address, Chat, Event, Media, MediaKind, MediaSource, Message, Quote, Secret,
    Segment, Sender, UserId,
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

/// How long a webhook lasts where the message does not say.
const WEBHOOK_LIFE: SignedDuration = SignedDuration::from_mins(90);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RobotMessage {
    msg_id: String,
    msgtype: String,
    conversation_id: String,
    conversation_type: String,
    sender_id: String,
    sender_staff_id: Option<String>,
    sender_nick: Option<String>,
    chatbot_user_id: Option<String>,
    create_at: Option<i64>,
    is_in_at_list: Option<bool>,
    at_users: Option<Vec<AtUser>>,
    session_webhook: Option<Secret>,
    session_webhook_expired_time: Option<i64>,
    original_msg_id: Option<String>,
    original_process_query_key: Option<String>,
    // These two vary with the type and are partly undocumented, so a surprise in them must not cost the message.
    #[serde(default)]
    text: Value,
    #[serde(default)]
    content: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AtUser {
    dingtalk_id: Option<String>,
    staff_id: Option<String>,
}

impl RobotMessage {
    /// Returns the event, and apart from it the session webhook and its end. `None` means that it names no chat.
    pub(crate) fn read(
        self,
        account: &AccountId,
        bot: &UserId,
    ) -> Option<(Event, Option<(Secret, Timestamp)>)> {
        let person = UserId::from(given(&self.sender_staff_id).unwrap_or(&self.sender_id));
        // The robot API addresses a private chat by staff id, so that is the chat's id.
        let chat = match self.conversation_type.as_str() {
            "1" => Chat::private(person.as_str()),
            "2" => Chat::group(self.conversation_id.as_str()),
            _ => return None,
        };
        if [self.msg_id.as_str(), chat.id.as_str(), person.as_str()].contains(&"") {
            return None;
        }
        let mut message =
            Message::new(self.msg_id.as_str(), self.segments(bot, !chat.is_private()));
        message.quote = self.quote(bot, &person);
        let time = |millis: Option<i64>| Timestamp::from_millisecond(millis?).ok();
        let at = time(self.create_at).unwrap_or_else(Timestamp::now);
        let expires = time(self.session_webhook_expired_time).or(at.checked_add(WEBHOOK_LIFE).ok());
        let sender = Sender::new(person, self.sender_nick.unwrap_or_default());
        let event = Event::new(Address { account: account.clone(), chat }, sender, at, message);
        Some((event, self.session_webhook.zip(expires)))
    }

    fn segments(&self, bot: &UserId, is_group: bool) -> Vec<Segment> {
        let mut segments =
            content(&self.msgtype, if self.msgtype == "text" { &self.text } else { &self.content });
        let (own, others): (Vec<_>, Vec<_>) = self
            .at_users
            .iter()
            .flatten()
            .partition(|user| user.dingtalk_id == self.chatbot_user_id);
        let is_mentioned = is_group && self.is_in_at_list.unwrap_or(!own.is_empty());
        if let Some(Segment::Text(text)) = segments.first_mut() {
            // Rich text keeps the robot's `@Name`, which would hide a command. Beside other names it cannot be told.
            let has_name = is_mentioned && self.msgtype == "richText" && others.is_empty();
            let words = match text.trim_start().split_once(char::is_whitespace) {
                Some((name, rest)) if has_name && name.starts_with('@') => rest,
                _ => text,
            };
            *text = [if is_mentioned { " " } else { "" }, words.trim_start()].concat();
        }
        if is_mentioned {
            segments.insert(0, Segment::mention(bot.clone()));
        }
        for id in
            others.into_iter().filter_map(|user| given(&user.staff_id).or(given(&user.dingtalk_id)))
        {
            segments.extend([Segment::text(" "), Segment::mention(id)]);
        }
        segments
    }

    fn quote(&self, bot: &UserId, person: &UserId) -> Option<Quote> {
        let replied = &self.text["repliedMsg"];
        // A send returns this key and no message id, so it is how a reply names a question.
        let key = given(&self.original_process_query_key);
        let mut quote =
            Quote::new(key.or(replied["msgId"].as_str()).or(given(&self.original_msg_id))?);
        quote.sender = replied["senderId"].as_str().map(|id| match id {
            _ if Some(id) == given(&self.chatbot_user_id) => {
                let mut sender = Sender::new(bot.clone(), "");
                sender.is_bot = true;
                sender
            }
            _ if id == self.sender_id => {
                Sender::new(person.clone(), given(&self.sender_nick).unwrap_or_default())
            }
            _ => Sender::new(id, ""),
        });
        if !replied["content"].is_null() {
            quote.segments =
                content(replied["msgType"].as_str().unwrap_or("text"), &replied["content"]);
        }
        Some(quote)
    }
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

fn content(kind: &str, content: &Value) -> Vec<Segment> {
    let words = |value: &Value| {
        value["text"].as_str().or(value["content"].as_str()).or(value.as_str()).map(Segment::text)
    };
    let media = |kind, value: &Value| {
        let code = value["downloadCode"].as_str().or(value["pictureDownloadCode"].as_str())?;
        let name = value["fileName"].as_str().unwrap_or_default();
        Some(Segment::Media(Media::new(kind, name, MediaSource::Handle(code.into()))))
    };
    let mut segments = Vec::new();
    match kind {
        "text" | "markdown" => segments.extend(words(content)),
        "picture" => segments.extend(media(MediaKind::Image, content)),
        "video" => segments.extend(media(MediaKind::Video, content)),
        "file" => segments.extend(media(MediaKind::File, content)),
        "audio" => {
            segments.extend(content["recognition"].as_str().map(Segment::text));
            segments.extend(media(MediaKind::Audio, content));
        }
        "richText" => {
            for item in content["richText"].as_array().into_iter().flatten() {
                match (segments.last_mut(), words(item)) {
                    (Some(Segment::Text(last)), Some(Segment::Text(more))) => last.push_str(&more),
                    (_, words) => segments.extend(words),
                }
                segments.extend(media(MediaKind::Image, item));
            }
        }
        _ => {}
    }
    if segments.is_empty() {
        let summary = ["text", "summary", "title", "fileName"]
            .into_iter()
            .find_map(|key| content[key].as_str());
        segments.push(Segment::Other {
            kind: kind.into(),
            summary: summary.unwrap_or_default().into(),
        });
    }
    segments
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
        RobotMessage::deserialize(wire)
            .unwrap()
            .read(&AccountId::new("dingtalk", "a"), &"bot".into())
            .unwrap()
            .0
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
        check("audio", json!({ "downloadCode": "c", "recognition": "你好" }), "@bot 你好[audio]");
        check("file", json!({ "downloadCode": "c", "fileName": "a.pdf" }), "@bot[file: a.pdf]");
        check("chatRecord", json!({ "summary": "two lines" }), "@bot[chatRecord: two lines]");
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
        fn any(rng: &mut fastrand::Rng, depth: u8) -> Value {
            match rng.u8(..if depth == 0 { 3 } else { 6 }) {
                0 => Value::Null,
                1 => rng.i64(..).into(),
                2 => rng.choice(WORDS).into(),
                3 => (0..3).map(|_| any(rng, depth - 1)).collect(),
                _ => (0..4).map(|_| (rng.choice(WORDS).unwrap(), any(rng, depth - 1))).collect(),
            }
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let event = read(rng.choice(WORDS).unwrap(), any(&mut rng, 3));
            assert!(event.message().unwrap().segments.len() >= 2);
            assert!(!serde_json::to_string(&event).unwrap().contains("test-session"));
        }
    }
}
