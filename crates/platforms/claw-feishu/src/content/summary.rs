//! Summarises the kinds of message that are neither text nor a file, such as locations and votes.

use claw_protocol::{Segment, readable};
use jiff::Timestamp;
use serde_json::Value;

use super::{Mention, Reader, scalar};
use crate::{list, text};

/// Summarises `content` in one line. Returns `None` if nothing in it can be read.
pub(super) fn of(kind: &str, content: &Value, mentions: &[Mention<'_>]) -> Option<Segment> {
    let field = |key: &str| scalar(&content[key]).map(String::from);
    let labelled = |label: &str, key: &str| Some(format!("{label} {}", field(key)?));
    let time = |label: &str, key: &str| {
        let milliseconds = field(key)?.parse().ok().filter(|&time| time > 0)?;
        Some(format!("{label} {}", Timestamp::from_millisecond(milliseconds).ok()?))
    };
    let (name, parts) = match kind {
        "location" => {
            let point = [labelled("latitude", "latitude"), labelled("longitude", "longitude")];
            ("location", [field("name"), field("address")].into_iter().chain(point).collect())
        }
        "todo" => {
            let mut reader = Reader::new("", mentions);
            reader.post(&content["summary"]);
            let words = field("summary").unwrap_or_else(|| readable(&reader.segments));
            ("task", vec![Some(words), time("due", "due_time")])
        }
        "vote" => {
            let options = format!("options: {}", names(&content["options"]));
            ("vote", vec![field("topic"), Some(options).filter(|_| content["options"].is_array())])
        }
        "calendar" | "general_calendar" | "share_calendar_event" => {
            let title = field("summary").or_else(|| field("title"));
            ("calendar event", vec![title, time("from", "start_time"), time("to", "end_time")])
        }
        "video_chat" => ("video call", vec![field("topic"), time("from", "start_time")]),
        "share_chat" => ("contact", vec![labelled("the group", "chat_id")]),
        "share_user" => ("contact", vec![labelled("the person", "user_id")]),
        "hongbao" => ("red packet", vec![field("text").or_else(|| field("title"))]),
        "system" => ("system notice", vec![notice(content)]),
        "folder" => return Some(folder(content)),
        // Feishu does not let a bot download a sticker's picture.
        "sticker" => return Some(other("sticker", "")),
        _ => (kind, ["title", "name", "summary", "text", "url"].map(field).into()),
    };
    let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    (!parts.is_empty()).then(|| other(name, &parts.join("; ")))
}

pub(super) fn other(kind: &str, summary: &str) -> Segment {
    Segment::Other { kind: format!("{kind:.40}"), summary: summary.into() }
}

pub(super) fn folder(folder: &Value) -> Segment {
    match text(&folder["file_name"]).or(text(&folder["name"])) {
        Some(name) => other("folder", &format!("{name}, which you cannot open")),
        None => Segment::unreadable("folder"),
    }
}

/// Fills in a template such as `{from_user} invited {to_chatters}`.
fn notice(content: &Value) -> Option<String> {
    let mut pieces = text(&content["template"])?.split('{');
    let mut notice = pieces.next()?.to_owned();
    let mut filled = Vec::new();
    for piece in pieces {
        let (key, after) = piece.split_once('}').unwrap_or(("", piece));
        // Each value is filled in once, so that the notice is no longer than its content.
        if content.get(key).is_some() && !filled.contains(&key) {
            notice += &names(&content[key]);
            filled.push(key);
        }
        notice += after;
    }
    Some(notice)
}

/// Joins a value, or a list of them. Each is a string, or an object with a name.
fn names(value: &Value) -> String {
    let items = if value.is_array() { list(value) } else { std::slice::from_ref(value) };
    let name = |item| {
        scalar(item)
            .or_else(|| ["name", "text"].iter().find_map(|key| scalar(Value::get(item, key)?)))
    };
    items.iter().filter_map(name).collect::<Vec<_>>().join(", ")
}
