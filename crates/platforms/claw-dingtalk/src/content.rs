//! Reading the content of each type of message. Most types are undocumented, so every field is looked for under all of
//! its known names.

use std::borrow::Cow;

use claw_protocol::{
    Forwarded, Media, MediaKind, MediaSource, Segment,
    adapter::json::{Lenient as _, join, parse},
    readable,
};
use serde_json::Value;

/// The fields that may hold the messages of a forwarded chat record.
const RECORD_FIELDS: [&str; 3] = ["chatRecord", "records", "messages"];
/// The fields that may hold a card's text.
const CARD_TEXT_FIELDS: [&str; 8] =
    ["text", "content", "markdown", "summary", "description", "address", "fileName", "recognition"];
/// The fields that may hold a card's link.
const CARD_LINK_FIELDS: [&str; 5] =
    ["messageUrl", "singleURL", "url", "link", "biz_custom_action_url"];

/// Reads the `content` of a message whose `msgtype` is `kind`. The result has at least one segment.
pub(crate) fn read(kind: &str, content: &Value) -> Vec<Segment> {
    let content = if kind == "text" { Cow::Borrowed(content) } else { decoded(content) };
    let content = &*content;
    let mut segments = Vec::new();
    match kind {
        "text" | "markdown" => segments.extend(words(content)),
        "picture" => segments.extend(media(MediaKind::Image, content)),
        "video" => segments.extend(media(MediaKind::Video, content)),
        "file" => segments.extend(media(MediaKind::File, content)),
        "audio" => segments.extend(recording(content)),
        _ if content["richText"].is_array() => segments = rich_text(content["richText"].items()),
        _ if kind == "chatRecord" || !content["chatRecord"].is_null() => {
            segments = chat_record(content)
        }
        // DingTalk sends this type in place of content that it does not pass on to robots.
        "unknownMsgType" if content["fileName"].is_null() => {
            return vec![Segment::unreadable(kind)];
        }
        _ => {}
    }
    if segments.is_empty() {
        segments.push(summary(kind, content));
        segments.extend(media(MediaKind::File, content));
    }
    segments
}

/// Parses `value` if it is a string that holds a JSON object or list, which is how DingTalk sends some of them. Any
/// other value is returned as it is.
pub(crate) fn decoded(value: &Value) -> Cow<'_, Value> {
    let inner = value.as_str().and_then(|json| parse(json.as_bytes()));
    inner
        .filter(|inner| inner.is_object() || inner.is_array())
        .map_or(Cow::Borrowed(value), Cow::Owned)
}

fn text(text: &str) -> Option<Segment> {
    (!text.is_empty()).then(|| Segment::text(text))
}

/// Returns the text of `value`, which is in one of its fields or is the value itself.
fn words(value: &Value) -> Option<Segment> {
    [&value["text"], &value["content"], value].into_iter().find_map(|field| text(&field.text()))
}

fn media(kind: MediaKind, value: &Value) -> Option<Segment> {
    let code = value.first_text(&["downloadCode", "pictureDownloadCode"]);
    if code.is_empty() {
        return None;
    }
    Some(Segment::Media(Media::new(
        kind,
        value["fileName"].text(),
        MediaSource::Handle(code.into()),
    )))
}

/// Returns a recording with DingTalk's transcript, or only the transcript if the recording cannot be downloaded.
fn recording(content: &Value) -> Option<Segment> {
    let words = content["recognition"].text();
    match media(MediaKind::Audio, content) {
        Some(Segment::Media(media)) if !words.trim().is_empty() => {
            Some(Segment::Media(media.with_transcript(words)))
        }
        None => text(&words),
        recording => recording,
    }
}

fn rich_text(items: &[Value]) -> Vec<Segment> {
    let mut segments = Vec::new();
    for item in items {
        let words = words(item).or_else(|| text(&format!("@{} ", item["atName"].as_str()?)));
        let picture = media(MediaKind::Image, item);
        let kind = item.first_text(&["type", "msgType"]);
        if words.is_none() && picture.is_none() && !["", "text"].contains(&&*kind) {
            segments.push(summary(&kind, item));
        }
        match (segments.last_mut(), words) {
            (Some(Segment::Text(last)), Some(Segment::Text(more))) => last.push_str(&more),
            (_, words) => segments.extend(words),
        }
        if let Some(url) = item["url"].as_str().filter(|_| item["text"].is_string()) {
            segments.push(Segment::text(format!(" ({url})")));
        }
        segments.extend(picture);
    }
    segments
}

/// Returns forwarded messages, followed by their attachments.
fn chat_record(content: &Value) -> Vec<Segment> {
    let mut lines = Vec::new();
    let mut attachments = Vec::new();
    for key in RECORD_FIELDS {
        for record in decoded(&content[key]).items() {
            let sender = record.first_text(&["senderName", "senderNick", "sender", "senderId"]);
            let sender = if sender.is_empty() { "someone".into() } else { sender.into_owned() };
            let segments = read_record(record);
            lines.push(Forwarded { sender, text: readable(&segments) });
            attachments.extend(
                segments.into_iter().filter(|segment| matches!(segment, Segment::Media(_))),
            );
        }
    }
    if lines.is_empty() {
        // A quoted record has only its summary, whose lines name their authors.
        let summary = content["summary"].text();
        let text =
            join([&*content["title"].text(), if summary == "[]" { "" } else { &summary }], "\n");
        if text.is_empty() {
            return vec![Segment::unreadable("chatRecord")];
        }
        return vec![Segment::forwarded("chat record", text)];
    }
    [vec![Segment::Forward { id: String::new(), lines }], attachments].concat()
}

/// Reads one message of a chat record, whose content is a field of it or the record itself.
fn read_record(record: &Value) -> Vec<Segment> {
    let kind = record.first_text(&["msgType", "msgtype"]);
    let kind = if kind.is_empty() { "text" } else { &kind };
    let inner = ["content", "text", "message", "body"].map(|key| &record[key]);
    let has_download = record["downloadCode"].is_string();
    let content = inner.into_iter().find(|field| !field.is_null() && !has_download);
    read(kind, content.unwrap_or(record))
}

/// Summarises a card, a place or an unknown type by its text and its link. If it has neither, only its type is named.
fn summary(kind: &str, content: &Value) -> Segment {
    let title = content.first_text(&["title", "name"]);
    let mut parts = vec![content.text().into_owned()];
    parts.extend(CARD_TEXT_FIELDS.map(|key| content[key].text().into_owned()));
    parts.push(join([content["latitude"].text(), content["longitude"].text()], ", "));
    let text = join(parts, " | ");
    let link = content.first_text(&CARD_LINK_FIELDS);
    let summary = join([&*title, &text, &link], " | ");
    let kind = if kind.is_empty() { "message" } else { kind };
    match kind {
        _ if summary.is_empty() => Segment::unreadable(kind),
        "link" | "actionCard" | "interactiveCard" => Segment::card(&title, &text, &link),
        _ => Segment::Other { kind: kind.into(), summary },
    }
}
