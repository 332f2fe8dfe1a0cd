//! Turning pushes into events.

use std::borrow::Cow;

use claw_protocol::{
    AccountId, Address, Chat, Event, Message, Quote, Reaction, Segment, Sender, UserId,
    adapter::BadInput,
};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    content,
    wire::{Frame, text},
};

/// What a frame that WeCom sends unasked means for the adapter.
pub(crate) enum Push {
    Event(Box<Event>),
    /// Another connection has taken this one's place.
    Evicted,
    /// A known event that needs no action.
    Ignored,
}

/// Why a push cannot be used: the kind under which it is counted, and a description.
type Unusable = (BadInput, String);

/// Reads a frame that is not a response.
pub(crate) fn read(
    frame: &Frame,
    account: &AccountId,
    bot: &UserId,
    bot_name: &str,
) -> Result<Push, Unusable> {
    let body = &frame.body;
    match command(frame) {
        Some("aibot_msg_callback") => {
            let id = push_id(frame)?;
            let chat = chat(body)?;
            let mut message = Message::new(&*id, content::read(body));
            if !chat.is_private() {
                message.segments = mark_mention(message.segments, bot, bot_name);
            }
            message.quote = body.get("quote").filter(|quote| quote.is_object()).map(|quoted| {
                // WeCom gives no id, so this one is made to match no message.
                let mut quote = Quote::new(format!("quoted-in-{id}"));
                quote.segments = content::read(quoted);
                quote
            });
            Ok(Push::Event(event(body, account, chat, message)?))
        }
        Some("aibot_event_callback") => match &*required(body, "/event/eventtype")? {
            "disconnected_event" => Ok(Push::Evicted),
            "template_card_event" => {
                // The documentation nests these fields, and the official SDK's types do not.
                let press =
                    body.pointer("/event/template_card_event").filter(|press| press.is_object());
                let press = press.unwrap_or(&body["event"]);
                let reaction =
                    Reaction::new(&*required(press, "/task_id")?, &*required(press, "/event_key")?);
                let mut event = event(body, account, chat(body)?, reaction.with_is_press(true))?;
                event.key = push_id(frame)?.into();
                Ok(Push::Event(event))
            }
            "enter_chat" | "feedback_event" | "auth_change_event" => Ok(Push::Ignored),
            other => Err((BadInput::Unknown, format!("the event {other:.64}"))),
        },
        Some(other) => Err((BadInput::Unknown, format!("the command {other:.64}"))),
        None => Err((BadInput::Malformed, "a frame has neither cmd nor errcode".into())),
    }
}

/// Returns the frame's `cmd`. If that is missing, it is inferred from the body.
fn command(frame: &Frame) -> Option<&str> {
    frame.cmd.as_deref().or_else(|| match frame.body["msgtype"].as_str()? {
        "event" => Some("aibot_event_callback"),
        _ => Some("aibot_msg_callback"),
    })
}

/// Returns `msgid`, or else the `req_id`, which also differs for each push.
fn push_id(frame: &Frame) -> Result<Cow<'_, str>, Unusable> {
    match required(&frame.body, "/msgid") {
        Err(_) if !frame.req_id.is_empty() => Ok(frame.req_id.as_str().into()),
        id => id,
    }
}

fn event(
    body: &Value,
    account: &AccountId,
    chat: Chat,
    payload: impl Into<claw_protocol::Payload>,
) -> Result<Box<Event>, Unusable> {
    let at = text(&body["create_time"])
        .and_then(|at| at.parse().ok())
        .filter(|&at| at > 0)
        .and_then(|at| Timestamp::from_second(at).ok());
    let sender = Sender::new(&*required(body, "/from/userid")?, "");
    let address = Address { account: account.clone(), chat };
    let mut event = Event::new(address, sender, at.unwrap_or_else(Timestamp::now), payload);
    event.self_id = body["aibotid"].as_str().filter(|id| !id.is_empty()).map(Into::into);
    Ok(Box::new(event))
}

/// Returns the chat of a push. Events may lack `chattype`, and are then in a group if they have a `chatid` that is not
/// the sender's id.
fn chat(body: &Value) -> Result<Chat, Unusable> {
    let user = required(body, "/from/userid")?;
    let is_group = match body["chattype"].as_str() {
        Some("single") => false,
        Some("group") => true,
        _ => text(&body["chatid"]).is_some_and(|chat| chat != user),
    };
    Ok(if is_group { Chat::group(&*required(body, "/chatid")?) } else { Chat::private(&*user) })
}

/// Replaces each `@name` in a group message with a mention of the bot. WeCom delivers only the group messages that
/// mention the bot, so a mention is added even if the name is not found.
fn mark_mention(segments: Vec<Segment>, bot: &UserId, name: &str) -> Vec<Segment> {
    let mention = Segment::Mention { user: bot.clone(), name: Some(name.into()) };
    let literal = format!("@{name}");
    let mut marked = Vec::new();
    for segment in segments {
        let Segment::Text(text) = &segment else {
            marked.push(segment);
            continue;
        };
        let mut rest = text.as_str();
        let mut words = String::new();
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

/// Returns the text at the JSON pointer `path`, or an error if it is missing or empty.
fn required<'a>(value: &'a Value, path: &str) -> Result<Cow<'a, str>, Unusable> {
    let found = value.pointer(path).and_then(text);
    found.ok_or_else(|| (BadInput::Malformed, format!("a push has no {path}")))
}

#[cfg(test)]
mod tests {
    use claw_protocol::readable;
    use serde_json::json;

    use super::*;

    fn parse(bytes: &[u8]) -> Option<Event> {
        let push = read(
            &Frame::parse(bytes)?,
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
        json!({ "cmd": "aibot_msg_callback", "headers": { "req_id": "cb_1" }, "body": body })
            .to_string()
    }

    #[test]
    fn a_mixed_message_survives_raw_control_characters() {
        let event = parse(sample().replace("now", "n\u{1}ow").as_bytes()).unwrap();
        let message = event.message().unwrap();
        assert_eq!(
            message.text(),
            "@Claw Bots ask @Claw Bot\u{2005}now[image][location: a kind of content that you cannot read]"
        );
        assert_eq!(message.mentions().count(), 1);
        assert_eq!(readable(&message.quote.as_ref().unwrap().segments), "Friday");
    }

    #[test]
    fn half_an_emoji_costs_only_itself() {
        let event = parse(sample().replace("now", r"now\ud83d").as_bytes()).unwrap();
        assert!(event.message().unwrap().text().contains("now\u{fffd}"));
    }

    fn private(content: Value) -> Value {
        let mut body = content;
        body["msgid"] = "m1".into();
        body["aibotid"] = "bot".into();
        body["chattype"] = "single".into();
        body["create_time"] = 1_790_000_000.into();
        body["from"] = json!({ "userid": "user", "corpid": "test" });
        json!({ "cmd": "aibot_msg_callback", "headers": { "req_id": "cb_1" }, "body": body })
    }

    /// A push of each kind, and what the model reads of it.
    fn kinds() -> Vec<(Value, &'static str)> {
        let file = json!({ "url": "https://example.com/a", "aeskey": "test-key" });
        let link = json!({ "title": "News", "description": "Rain", "url": "https://example.com" });
        let kinds = [
            ("text", json!({ "content": "hello" }), "hello"),
            ("voice", json!({ "content": "Friday" }), "Friday"),
            ("voice", json!({ "content": "" }), "[voice: a kind of content that you cannot read]"),
            ("image", file.clone(), "[image]"),
            ("video", file.clone(), "[video]"),
            ("file", file, "[file]"),
            ("link", link, "[card: News | Rain | https://example.com]"),
            ("story", json!({ "id": 1 }), "[story: a kind of content that you cannot read]"),
        ];
        let push = |kind: &str, inner: Value| private(json!({ "msgtype": kind, kind: inner }));
        kinds.map(|(kind, inner, read)| (push(kind, inner), read)).into()
    }

    #[test]
    fn each_kind_is_read_or_named() {
        for (push, expected) in kinds() {
            let event = parse(push.to_string().as_bytes()).unwrap();
            assert_eq!(event.message().unwrap().text(), expected);
        }
    }

    #[test]
    fn an_odd_field_costs_at_most_itself() {
        let mut pushes: Vec<_> = kinds().into_iter().map(|(push, _)| push).collect();
        pushes.push(serde_json::from_str(&sample()).unwrap());
        for push in pushes {
            let intact = parse(push.to_string().as_bytes()).unwrap();
            for odd in claw_testkit::odd_fields(&push, 1) {
                // These fields say what the push is, who sent it and where an answer goes. Without them it is counted
                // as bad input.
                if odd.touches(&["/body/from/userid", "/body/chatid"]) || odd.is_new_word("/cmd") {
                    _ = parse(odd.payload.to_string().as_bytes());
                    continue;
                }
                let event = parse(odd.payload.to_string().as_bytes()).expect(&odd.path);
                let text = event.message().unwrap().text();
                assert_eq!(event.address, intact.address, "{odd:?}");
                assert!(!text.is_empty(), "{odd:?}");
                let kind = push["body"]["msgtype"].as_str().unwrap();
                let is_known = !matches!(kind, "link" | "story");
                let is_content = odd.path.starts_with(&format!("/body/{kind}"));
                if !is_content && (is_known || odd.path != "/body/msgtype") {
                    assert_eq!(text, intact.message().unwrap().text(), "{odd:?}");
                }
                if kind == "mixed" && !odd.touches(&["/body/mixed/msg_item/0/text/content"]) {
                    assert!(text.contains("now"), "{odd:?}");
                }
            }
        }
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
