//! Turning pushes into events.

use claw_protocol::{
    AccountId, Address, Chat, Event, Media, MediaKind, MediaSource, Message, Quote, Reaction,
    Segment, Sender, UserId, adapter::BadInput,
};
use jiff::Timestamp;
use serde_json::Value;

use crate::wire::Frame;

pub(crate) enum Push {
    Event(Box<Event>),
    /// Another connection has taken this one's place.
    Evicted,
    /// It is known, and nothing follows from it.
    Ignored,
}

type Unusable = (BadInput, String);

pub(crate) fn read(
    frame: &Frame,
    account: &AccountId,
    bot: &UserId,
    bot_name: &str,
) -> Result<Push, Unusable> {
    let body = &frame.body;
    match frame.cmd.as_deref() {
        Some("aibot_msg_callback") => {
            let (id, chat) = (required(body, "/msgid")?, chat(body)?);
            let mut message = Message::new(id, content(body)?);
            if !chat.is_private() {
                message.segments = mark_mention(message.segments, bot, bot_name);
            }
            message.quote = body.get("quote").filter(|quote| quote.is_object()).map(|quoted| {
                // WeCom gives no id, so this one is made to match no message.
                let mut quote = Quote::new(format!("quoted-in-{id}"));
                quote.segments = content(quoted).unwrap_or_default();
                quote
            });
            Ok(Push::Event(event(body, account, chat, message)?))
        }
        Some("aibot_event_callback") => match required(body, "/event/eventtype")? {
            "disconnected_event" => Ok(Push::Evicted),
            "template_card_event" => {
                // The documentation nests these fields, and the official SDK's types do not.
                let press = body.pointer("/event/template_card_event").unwrap_or(&body["event"]);
                let reaction =
                    Reaction::new(required(press, "/task_id")?, required(press, "/event_key")?);
                let mut event = event(body, account, chat(body)?, reaction)?;
                event.key = required(body, "/msgid")?.into();
                Ok(Push::Event(event))
            }
            "enter_chat" | "feedback_event" | "auth_change_event" => Ok(Push::Ignored),
            other => Err((BadInput::Unknown, format!("the event {other:.64}"))),
        },
        Some(other) => Err((BadInput::Unknown, format!("the command {other:.64}"))),
        None => Err((BadInput::Malformed, "a frame has neither cmd nor errcode".into())),
    }
}

fn event(
    body: &Value,
    account: &AccountId,
    chat: Chat,
    payload: impl Into<claw_protocol::Payload>,
) -> Result<Box<Event>, Unusable> {
    let at = body["create_time"]
        .as_i64()
        .filter(|&at| at > 0)
        .and_then(|at| Timestamp::from_second(at).ok());
    let sender = Sender::new(required(body, "/from/userid")?, "");
    let mut event = Event::new(
        Address { account: account.clone(), chat },
        sender,
        at.unwrap_or_else(Timestamp::now),
        payload,
    );
    event.self_id = required(body, "/aibotid").ok().map(Into::into);
    Ok(Box::new(event))
}

fn chat(body: &Value) -> Result<Chat, Unusable> {
    match required(body, "/chattype")? {
        "single" => Ok(Chat::private(required(body, "/from/userid")?)),
        "group" => Ok(Chat::group(required(body, "/chatid")?)),
        other => Err((BadInput::Unknown, format!("the chat type {other:.64}"))),
    }
}

fn content(body: &Value) -> Result<Vec<Segment>, Unusable> {
    match body["mixed"]["msg_item"].as_array() {
        Some(items) => items.iter().map(segment).collect(),
        None => Ok(vec![segment(body)?]),
    }
}

fn segment(item: &Value) -> Result<Segment, Unusable> {
    let kind = required(item, "/msgtype")?;
    let inner = &item[kind];
    let media = |kind| {
        required(inner, "/url")?;
        Ok(Segment::Media(Media::new(kind, "", MediaSource::Handle(inner.to_string()))))
    };
    match (kind, inner["content"].as_str()) {
        // A recording comes only as its transcript.
        ("text" | "voice", Some(text)) => Ok(Segment::text(text)),
        ("text", None) => Err((BadInput::Malformed, "a text has no content".into())),
        ("image", _) => media(MediaKind::Image),
        ("video", _) => media(MediaKind::Video),
        ("file", _) => media(MediaKind::File),
        _ => Ok(Segment::Other { kind: kind.into(), summary: String::new() }),
    }
}

/// WeCom delivers only the group messages that mention the bot, so each gets a mention even if the name is not found.
fn mark_mention(segments: Vec<Segment>, bot: &UserId, name: &str) -> Vec<Segment> {
    let mention = Segment::Mention { user: bot.clone(), name: Some(name.into()) };
    let (literal, mut marked) = (format!("@{name}"), Vec::new());
    for segment in segments {
        let Segment::Text(text) = &segment else {
            marked.push(segment);
            continue;
        };
        let (mut rest, mut words) = (text.as_str(), String::new());
        while let Some((before, after)) = rest.split_once(&literal) {
            words.push_str(before);
            if after.starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c)) {
                words.push_str(&literal);
            } else {
                marked.extend([Segment::Text(std::mem::take(&mut words)), mention.clone()]);
            }
            rest = after;
        }
        marked.push(Segment::Text(words + rest));
    }
    marked.retain(|segment| !matches!(segment, Segment::Text(text) if text.is_empty()));
    if !marked.contains(&mention) {
        tracing::warn!(%bot, "a group message does not contain {literal}; check bot_name");
        marked.splice(..0, [mention, Segment::text(" ")]);
    }
    marked
}

fn required<'a>(value: &'a Value, path: &str) -> Result<&'a str, Unusable> {
    let text = value.pointer(path).and_then(Value::as_str).filter(|text| !text.is_empty());
    text.ok_or_else(|| (BadInput::Malformed, format!("a push has no {path}")))
}

#[cfg(test)]
mod tests {
    use claw_protocol::readable;
    use serde_json::json;

    use super::*;

    fn parse(bytes: &[u8]) -> Option<Event> {
        let push = read(
            &Frame::parse(bytes).ok()?,
            &AccountId::new("wecom", "main"),
            &"bot".into(),
            "Claw Bot",
        );
        if let Ok(Push::Event(event)) = push { Some(*event) } else { None }
    }

    fn sample() -> String {
        let items = json!([
            { "msgtype": "text", "text": { "content": "@Claw Bots ask @Claw Bot\u{2005}now" } },
            { "msgtype": "image", "image": { "url": "https://example.com/a", "aeskey": "test-key" } },
            { "msgtype": "location" },
        ]);
        let body = json!({
            "msgid": "m1", "chattype": "group", "chatid": "ops", "from": { "userid": "user" },
            "msgtype": "mixed", "mixed": { "msg_item": items },
            "quote": { "msgtype": "voice", "voice": { "content": "Friday" } },
        });
        json!({ "cmd": "aibot_msg_callback", "body": body }).to_string()
    }

    #[test]
    fn a_mixed_message_survives_raw_control_characters() {
        let event = parse(sample().replace("now", "n\u{1}ow").as_bytes()).unwrap();
        let message = event.message().unwrap();
        assert_eq!(message.text(), "@Claw Bots ask @Claw Bot\u{2005}now[image][location]");
        assert_eq!(message.mentions().count(), 1);
        assert_eq!(readable(&message.quote.as_ref().unwrap().segments), "Friday");
    }

    #[test]
    fn a_damaged_frame_is_refused_or_still_mentions_the_bot() {
        let mut rng = fastrand::Rng::with_seed(1);
        let damaged = (0..2000).filter_map(|_| {
            let mut bytes = sample().into_bytes();
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            parse(&bytes)
        });
        let mentions: Vec<_> =
            damaged.map(|event| event.message().unwrap().mentions().count()).collect();
        assert!(!mentions.is_empty() && !mentions.contains(&0));
    }
}
