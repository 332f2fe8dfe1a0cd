//! From either form of a received message to segments.

use std::borrow::Cow;

use claw_protocol::{Forwarded, Media, MediaKind, MediaSource, MessageId, Segment, readable};
use serde::Deserialize;

use super::{
    Field, Frame, clip,
    cq::{self, Piece},
};
use crate::limits::{FORWARD_DEPTH, FORWARD_LINES, LINE_CHARS};

/// What a message says.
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
        struct Data<'a> {
            $($key: Field<'a>,)*
        }

        impl<'a> Data<'a> {
            fn get(&self, key: &str) -> Option<Cow<'a, str>> {
                match key {
                    $(stringify!($key) => self.$key.text(),)*
                    _ => None,
                }
            }
        }
    };
}

data!(text qq name id file file_id file_size url summary title content data result);

/// A share card's own line for chat lists.
#[derive(Deserialize)]
struct Card {
    prompt: String,
}

impl Body {
    /// Reads a string, an array of segments or a single one.
    pub(crate) fn read(message: Field<'_>) -> Option<Self> {
        Self::read_at(message, 0)
    }

    fn read_at(message: Field<'_>, depth: usize) -> Option<Self> {
        let mut body = Self::default();
        if let Some(text) = message.text() {
            for piece in cq::pieces(&text) {
                match piece {
                    Piece::Text(text) => body.push_text(cq::unescape(text)),
                    Piece::Code(code) => body.push(code.kind, &|key| code.get(key)),
                }
            }
            return Some(body);
        }
        for item in message.parse::<Vec<Item<'_>>>().or_else(|| Some(vec![message.parse()?]))? {
            let data = item.data.parse::<Data<'_>>().unwrap_or_default();
            match &*item.r#type.text()? {
                "forward" => body.segments.push(Segment::Forward {
                    id: data.get("id").unwrap_or_default().into(),
                    lines: forwarded(data.content, depth),
                }),
                kind => body.push(kind, &|key| data.get(key)),
            }
        }
        Some(body)
    }

    fn push_text(&mut self, text: Cow<'_, str>) {
        match self.segments.last_mut() {
            Some(Segment::Text(last)) => last.push_str(&text),
            _ if text.is_empty() => {}
            _ => self.segments.push(Segment::text(text)),
        }
    }

    fn push<'a>(&mut self, kind: &str, get: &dyn Fn(&str) -> Option<Cow<'a, str>>) {
        let first =
            |keys: &[&str]| keys.iter().find_map(|key| get(key).filter(|value| !value.is_empty()));
        let media = |kind| {
            // NapCat's `url` can be a path on its own host, which means nothing on this one.
            let source = match get("url")
                .filter(|url| url.starts_with("http://") || url.starts_with("https://"))
            {
                Some(url) => MediaSource::Url(url.into()),
                None => MediaSource::Handle(first(&["file_id", "file"]).unwrap_or_default().into()),
            };
            let mut media = Media::new(
                kind,
                clip(&first(&["name", "file"]).unwrap_or_default(), LINE_CHARS),
                source,
            );
            media.size = get("file_size").and_then(|size| size.parse().ok());
            Segment::Media(media)
        };
        let segment = match (kind, first(&["qq", "id"])) {
            ("text", _) => return self.push_text(get("text").unwrap_or_default()),
            ("reply", Some(id)) => return self.quote = Some(MessageId::from(&*id)),
            ("at", Some(user)) if user == "all" => Segment::MentionAll,
            ("at", Some(user)) => Segment::Mention {
                user: (*user).into(),
                name: first(&["name"]).map(|name| name.trim_start_matches('@').to_owned()),
            },
            ("face", Some(id)) => Segment::Face(id.into()),
            ("forward", Some(id)) => Segment::Forward { id: id.into(), lines: Vec::new() },
            ("image", _) => media(MediaKind::Image),
            ("record", _) => media(MediaKind::Audio),
            ("video", _) => media(MediaKind::Video),
            ("file", _) => media(MediaKind::File),
            _ => {
                let card = get("data").and_then(|json| serde_json::from_str::<Card>(&json).ok());
                let summary = card
                    .map(|card| card.prompt.into())
                    .or_else(|| first(&["summary", "title", "content", "result"]));
                Segment::Other {
                    kind: clip(kind, 40),
                    summary: clip(&summary.unwrap_or_default(), LINE_CHARS),
                }
            }
        };
        self.segments.push(segment);
    }
}

/// Reads the messages of a merged forward that lies inside `depth` others, and says how many were left out.
///
/// NapCat lists whole messages, where the standard wraps each in a `node` segment.
pub(crate) fn forwarded(list: Field<'_>, depth: usize) -> Vec<Forwarded> {
    if depth >= FORWARD_DEPTH {
        return Vec::new();
    }
    let list: Vec<Field<'_>> = list.parse().unwrap_or_default();
    let line = |item: &Field<'_>| {
        let outer: Frame<'_> = item.parse().unwrap_or_default();
        let frame = outer.data.parse().unwrap_or(outer);
        let text = Body::read_at(frame.body(), depth + 1).map(|body| readable(&body.segments));
        let name = frame
            .author()
            .map(|who| if who.name.is_empty() { who.id.to_string() } else { who.name });
        Forwarded {
            sender: clip(&name.unwrap_or_default(), 60),
            text: clip(text.as_deref().unwrap_or("[unreadable]"), LINE_CHARS),
        }
    };
    let mut lines: Vec<_> = list.iter().take(FORWARD_LINES).map(line).collect();
    if list.len() > FORWARD_LINES {
        lines.push(Forwarded {
            sender: "…".into(),
            text: format!("[{} more not shown]", list.len() - FORWARD_LINES),
        });
    }
    lines
}

#[cfg(test)]
mod tests {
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
        assert_eq!(readable(&body.segments).replace('\u{fffd}', ""), "a[audio: b][json: c]");
        assert!(matches!(
            &body.segments[1],
            Segment::Media(Media { source: MediaSource::Handle(_), size: None, .. })
        ));
    }

    #[test]
    fn forwards_are_bounded_in_length_width_and_depth() {
        let forward = |messages: Vec<Value>| {
            let nodes = messages
                .into_iter()
                .map(|it| json!({"type": "node", "data": {"user_id": 200001, "content": it}}));
            json!([{"type": "forward", "data": {"id": "1", "content": nodes.collect::<Vec<_>>()}}])
        };
        let long =
            read(&forward(vec![json!("字".repeat(LINE_CHARS + 1)); FORWARD_LINES + 2]).to_string());
        let text = readable(&long.segments);
        assert_eq!(text.matches('字').count(), LINE_CHARS * FORWARD_LINES);
        assert!(text.ends_with("[2 more not shown]]"));

        for (depth, shown) in [(FORWARD_DEPTH, true), (FORWARD_DEPTH + 1, false)] {
            let deep = (0..depth).fold(json!("core"), |inner, _| forward(vec![inner]));
            assert_eq!(readable(&read(&deep.to_string()).segments).contains("200001: core"), shown);
        }
    }
}
