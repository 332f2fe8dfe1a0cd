//! Turns a received message, in the string form or the array form, into segments.

use std::borrow::Cow;

use claw_protocol::{Forwarded, MessageId, Segment, readable};
use serde::Deserialize;

use super::{
    Field, Frame,
    cq::{self, Piece},
    kinds::{self, Params},
    truncate,
};
use crate::limits::{MAX_FORWARD_DEPTH, MAX_FORWARD_LINES, MAX_LINE_CHARS};

/// The content of a message, and the id of the message that it quotes.
#[derive(Debug, Default, Eq, PartialEq)]
pub(crate) struct Body {
    pub segments: Vec<Segment>,
    pub quote: Option<MessageId>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    r#type: Field<'a>,
    data: Field<'a>,
}

macro_rules! data {
    ($($key:ident)*) => {
        /// The parameters that are read from any kind of segment.
        #[derive(Default, Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"))]
        #[allow(non_snake_case, reason = "implementations spell some keys in camel case")]
        struct Data<'a> {
            r#type: Field<'a>,
            $($key: Field<'a>,)*
        }

        impl<'a> Data<'a> {
            fn get(&self, key: &str) -> Option<Cow<'a, str>> {
                match key {
                    "type" => self.r#type.text(),
                    $(stringify!($key) => self.$key.text(),)*
                    _ => None,
                }
            }
        }
    };
}

data!(
    text qq name id file file_id file_size filename file_name fileName url summary emoji_id
    title content data result lat lon rows raw sub_type subType
);

impl Body {
    /// Reads a string, an array of segments or a single one. Returns `None` for anything else.
    pub(crate) fn read(message: Field<'_>) -> Option<Self> {
        Self::read_at_depth(message, 0)
    }

    /// Reads the message of `frame`. If that is empty or unreadable, it reads `raw_message`, the copy in the string
    /// form.
    pub(crate) fn of(frame: &Frame<'_>) -> Self {
        Self::of_at_depth(frame, 0)
    }

    fn of_at_depth(frame: &Frame<'_>, depth: usize) -> Self {
        let body = Self::read_at_depth(frame.body(), depth);
        let has_copy = || frame.raw_message.non_empty_string().is_some();
        let body = match body {
            Some(body) if body != Self::default() => Some(body),
            _ if has_copy() => Self::read(frame.raw_message),
            body => body,
        };
        body.unwrap_or_else(|| Self { segments: vec![Segment::unreadable("message")], quote: None })
    }

    fn read_at_depth(message: Field<'_>, depth: usize) -> Option<Self> {
        let mut body = Self::default();
        if let Some(text) = message.text() {
            for piece in cq::pieces(&text) {
                match piece {
                    Piece::Text(text) => body.push_text(cq::unescape(text)),
                    Piece::Code(code) => body.push(code.kind, Params(&|key| code.get(key))),
                }
            }
        } else if let Some(items) = message.parse::<Vec<Field<'_>>>() {
            for item in items {
                body.push_item(item, depth);
            }
        } else {
            // What remains must be a single segment, which is an object with a type.
            message.object::<Item<'_>>()?.r#type.non_empty_string()?;
            body.push_item(message, depth);
        }
        Some(body)
    }

    fn push_item(&mut self, field: Field<'_>, depth: usize) {
        let item = field.object::<Item<'_>>().unwrap_or_default();
        let data = item.data.object::<Data<'_>>().unwrap_or_default();
        let kind = item.r#type.non_empty_string();
        let kind =
            kind.as_deref().unwrap_or(if data.text.0.is_some() { "text" } else { "segment" });
        let lines = match kind {
            "forward" => forwarded(data.content, depth),
            "node" if depth < MAX_FORWARD_DEPTH => vec![forwarded_line(field, depth)],
            _ => Vec::new(),
        };
        if !lines.is_empty() {
            let id = data.get("id").unwrap_or_default().into();
            return self.segments.push(Segment::Forward { id, lines });
        }
        // Cards, buttons and the details of a face are JSON, which comes inside a string or as it is.
        let nested = |key: &str| match (kind, key) {
            (_, "data") => data.data.0,
            ("face", "raw") => data.raw.0,
            ("keyboard", "rows") => data.rows.0,
            ("keyboard", "content") => data.content.0,
            _ => None,
        };
        let raw_json = |key: &str| nested(key).map(|json| Cow::Borrowed(json.get()));
        self.push(kind, Params(&|key| data.get(key).or_else(|| raw_json(key))));
    }

    fn push_text(&mut self, text: Cow<'_, str>) {
        match self.segments.last_mut() {
            Some(Segment::Text(last)) => last.push_str(&text),
            _ if text.is_empty() => {}
            _ => self.segments.push(Segment::text(text)),
        }
    }

    fn push(&mut self, kind: &str, params: Params<'_, '_>) {
        if kind == "text"
            && let Some(text) = params.0("text")
        {
            self.push_text(text);
        } else if kind == "reply"
            && let Some(id) = params.first(&["id"])
        {
            self.quote = Some(MessageId::from(&*id));
        } else {
            self.segments.push(kinds::read(kind, params));
            self.segments.extend(kinds::second_half(kind, params));
        }
    }
}

/// Reads the messages of a merged forward that is nested inside `depth` others. If there are too many, a last line says
/// how many were left out.
///
/// NapCat lists whole messages, where the standard wraps each in a `node` segment.
pub(crate) fn forwarded(list: Field<'_>, depth: usize) -> Vec<Forwarded> {
    if depth >= MAX_FORWARD_DEPTH {
        return Vec::new();
    }
    let list: Vec<Field<'_>> = list.parse().unwrap_or_default();
    let mut lines: Vec<_> =
        list.iter().take(MAX_FORWARD_LINES).map(|item| forwarded_line(*item, depth)).collect();
    if list.len() > MAX_FORWARD_LINES {
        lines.push(Forwarded {
            sender: "…".into(),
            text: format!("[{} more not shown]", list.len() - MAX_FORWARD_LINES),
        });
    }
    lines
}

fn forwarded_line(item: Field<'_>, depth: usize) -> Forwarded {
    let outer: Frame<'_> = item.object().unwrap_or_default();
    let frame = outer.data.object().unwrap_or(outer);
    Forwarded {
        sender: truncate(frame.author_label().as_deref().unwrap_or("someone"), 60),
        text: truncate(&readable(&Body::of_at_depth(&frame, depth + 1).segments), MAX_LINE_CHARS),
    }
}

#[cfg(test)]
mod tests {
    use claw_protocol::{Media, MediaKind, MediaSource};
    use serde_json::{Value, json};

    use super::*;

    fn read(json: &str) -> Body {
        Body::read(serde_json::from_str(json).unwrap()).unwrap()
    }

    #[test]
    fn escapes_in_a_parameter_are_decoded() {
        let name = "a]b,c";
        let image = Media::new(MediaKind::Image, name, MediaSource::Handle(name.into()));
        assert_eq!(read(r#""[CQ:image,file=a&#93;b&#44;c]""#).segments, [Segment::Media(image)]);
    }

    #[test]
    fn both_forms_mean_the_same() {
        let string = read(
            r#""[CQ:reply,id=-5][CQ:at,qq=10001] a&#91;1&#93; &amp;#91;[CQ:at,qq=all][CQ:dice]""#,
        );
        let array = json!([
            {"type": "reply", "data": {"id": -5}},
            {"type": "at", "data": {"qq": 10001}},
            {"type": "text", "data": {"text": " a[1] &#91;"}},
            {"type": "at", "data": {"qq": "all"}},
            {"type": "dice", "data": null},
        ]);
        assert_eq!(string, read(&array.to_string()));
        assert_eq!(readable(&string.segments), "@10001 a[1] &#91;@all[dice]");
        assert_eq!(string.quote, Some("-5".into()));
    }

    #[test]
    fn odd_values_cost_only_themselves() {
        let body = read(
            r#"[{"type":"text","data":{"text":"a\ud83d"}},
                {"type":"record","data":{"file":"b","url":"/srv/b","file_size":{}}},
                {"type":"json","data":{"data":"{\"prompt\":\"c\"}"}}]"#,
        );
        assert_eq!(readable(&body.segments).replace('\u{fffd}', ""), "a[audio: b][card: c]");
        assert!(matches!(
            &body.segments[1],
            Segment::Media(Media { source: MediaSource::Handle(_), size: None, .. })
        ));
    }

    #[test]
    fn forwards_are_bounded_in_length_width_and_depth() {
        let forward = |messages: Vec<Value>| {
            let nodes = messages.into_iter().map(
                |message| json!({"type": "node", "data": {"user_id": 200001, "content": message}}),
            );
            json!([{"type": "forward", "data": {"id": "1", "content": nodes.collect::<Vec<_>>()}}])
        };
        let long = read(
            &forward(vec![json!("字".repeat(MAX_LINE_CHARS + 1)); MAX_FORWARD_LINES + 2])
                .to_string(),
        );
        let text = readable(&long.segments);
        assert_eq!(text.matches('字').count(), MAX_LINE_CHARS * MAX_FORWARD_LINES);
        assert!(text.ends_with("[2 more not shown]]"));

        for (depth, shown) in [(MAX_FORWARD_DEPTH, true), (MAX_FORWARD_DEPTH + 1, false)] {
            let deep = (0..depth).fold(json!("core"), |inner, _| forward(vec![inner]));
            assert_eq!(readable(&read(&deep.to_string()).segments).contains("200001: core"), shown);
        }
    }
}
