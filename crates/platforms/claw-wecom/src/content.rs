//! Reading the content of a message, or of its quote, as segments.

use claw_protocol::{Media, MediaKind, MediaSource, Segment};
use serde_json::Value;

use crate::wire::text;

/// Each `msgtype` of the official SDK. It is also the name of the field that holds the content.
const KINDS: [&str; 6] = ["text", "mixed", "image", "voice", "file", "video"];

/// Reads a `msgtype` and its object. Content that cannot be read becomes a segment that says so.
pub(crate) fn read(body: &Value) -> Vec<Segment> {
    match body["mixed"]["msg_item"].as_array() {
        Some(items) if !items.is_empty() => items.iter().map(segment).collect(),
        _ => vec![segment(body)],
    }
}

fn segment(item: &Value) -> Segment {
    let kind = kind(item);
    let inner = &item[kind];
    let words = text(&inner["content"]);
    let media = |kind| {
        inner["url"].as_str().filter(|url| !url.is_empty())?;
        Some(Segment::Media(Media::new(kind, "", MediaSource::Handle(inner.to_string()))))
    };
    let segment = match kind {
        // A recording comes only as its transcript. That counts as text, so that people can answer a question by voice.
        "text" | "voice" => words.map(Segment::text),
        "image" => media(MediaKind::Image),
        "video" => media(MediaKind::Video),
        "file" => media(MediaKind::File),
        _ => card(inner),
    };
    segment.unwrap_or_else(|| Segment::unreadable(format!("{kind:.40}")))
}

/// Returns the kind of `item`. That is its `msgtype` if it has an object of that name, and otherwise the first known
/// kind for which it has one.
fn kind(item: &Value) -> &str {
    let has_object = |kind: &&str| item[*kind].is_object();
    let stated = item["msgtype"].as_str().filter(|kind| !kind.is_empty());
    stated
        .filter(has_object)
        .or_else(|| KINDS.into_iter().find(has_object))
        .or(stated)
        .unwrap_or("message")
}

/// Reads a kind that the SDK does not list, if it has a title as the links of WeCom's other APIs do.
fn card(inner: &Value) -> Option<Segment> {
    let field = |name: &str| text(&inner[name]).unwrap_or_default();
    Some(Segment::card(&text(&inner["title"])?, &field("description"), &field("url")))
}
