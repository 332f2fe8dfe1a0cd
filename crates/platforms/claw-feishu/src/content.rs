//! From a message's `content` to segments.

use claw_protocol::{Media, MediaKind, MediaSource, Segment};
use serde_json::Value;

use crate::{list, text};

const EVERYONE: &str = "@_all";

pub(crate) struct Mention<'a> {
    /// What stands for it in the text, such as `@_user_1`.
    pub key: &'a str,
    pub open_id: &'a str,
    pub segment: Segment,
}

struct Reader<'a> {
    message: &'a str,
    mentions: &'a [Mention<'a>],
    segments: Vec<Segment>,
}

/// Reads `content`, which is JSON inside a string. What cannot be read becomes [`Segment::Other`].
pub(crate) fn parse(
    message: &str,
    kind: &str,
    content: &Value,
    mentions: &[Mention<'_>],
) -> Vec<Segment> {
    let content: Value =
        text(content).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let mut reader = Reader { message, mentions, segments: Vec::new() };
    let name = text(&content["file_name"]).unwrap_or_default();
    match kind {
        "text" => reader.with_mentions(text(&content["text"]).unwrap_or_default()),
        "post" => reader.post(&content),
        "image" => reader.media(MediaKind::Image, "", &content["image_key"]),
        "file" => reader.media(MediaKind::File, name, &content["file_key"]),
        "audio" => reader.media(MediaKind::Audio, name, &content["file_key"]),
        "media" => reader.media(MediaKind::Video, name, &content["file_key"]),
        "merge_forward" => {
            reader.segments.push(Segment::Forward { id: message.into(), lines: Vec::new() })
        }
        "interactive" => reader.card(&content),
        _ => {}
    }
    if reader.segments.is_empty() {
        let summary = ["name", "summary", "text"].iter().find_map(|key| text(&content[key]));
        return vec![Segment::Other {
            kind: kind.into(),
            summary: summary.unwrap_or_default().into(),
        }];
    }
    reader.segments
}

impl Reader<'_> {
    fn text(&mut self, more: &str) {
        match self.segments.last_mut() {
            Some(Segment::Text(text)) => text.push_str(more),
            _ if more.is_empty() => {}
            _ => self.segments.push(Segment::text(more)),
        }
    }

    fn new_line(&mut self) {
        if !self.segments.is_empty() {
            self.text("\n");
        }
    }

    fn with_mentions(&mut self, mut rest: &str) {
        while let Some((before, from)) = rest.find('@').and_then(|at| rest.split_at_checked(at)) {
            self.text(before);
            // `@_user_1` is also the start of `@_user_10`.
            let found = self
                .mentions
                .iter()
                .map(|mention| (mention.key, &mention.segment))
                .chain([(EVERYONE, &Segment::MentionAll)])
                .filter_map(|(key, segment)| Some((from.strip_prefix(key)?, segment)))
                .min_by_key(|(after, _)| after.len());
            rest = match found {
                Some((after, segment)) => {
                    self.segments.push(segment.clone());
                    after
                }
                None => {
                    self.text("@");
                    from.strip_prefix('@').unwrap_or_default()
                }
            };
        }
        self.text(rest);
    }

    fn media(&mut self, kind: MediaKind, name: &str, key: &Value) {
        if let Some(key) = text(key) {
            let source = MediaSource::Handle(format!("{}/{key}", self.message));
            self.segments.push(Segment::Media(Media::new(kind, name, source)));
        }
    }

    fn post(&mut self, content: &Value) {
        let is_post = |post: &&Value| post["content"].is_array() || post["content_v2"].is_array();
        let locales = content.as_object().into_iter().flat_map(|locales| locales.values());
        let Some(post) = [content].into_iter().chain(locales).find(is_post) else { return };
        self.text(text(&post["title"]).unwrap_or_default());
        let newer = list(&post["content_v2"]);
        for paragraph in if newer.is_empty() { list(&post["content"]) } else { newer } {
            self.new_line();
            list(paragraph).iter().for_each(|element| self.element(element));
        }
    }

    fn element(&mut self, element: &Value) {
        let field = |name: &str| text(&element[name]).unwrap_or_default();
        match field("tag") {
            "text" => self.text(field("text")),
            "md" => self.with_mentions(field("text")),
            "a" if field("text") == field("href") => self.text(field("href")),
            "a" => self.text(&format!("[{}]({})", field("text"), field("href"))),
            "at" => {
                let id = field("user_id");
                let known = self.mentions.iter().find(|it| it.key == id || it.open_id == id);
                self.segments.push(match known {
                    Some(mention) => mention.segment.clone(),
                    None if matches!(id, "all" | EVERYONE) => Segment::MentionAll,
                    None => Segment::Mention {
                        user: id.into(),
                        name: text(&element["user_name"]).map(Into::into),
                    },
                });
            }
            "img" => self.media(MediaKind::Image, "", &element["image_key"]),
            "media" => self.media(MediaKind::Video, "", &element["file_key"]),
            "code_block" => {
                let (language, code) = (field("language").to_lowercase(), field("text"));
                self.text(&format!("```{language}\n{}\n```", code.trim_end_matches('\n')));
            }
            "emotion" => self.segments.push(Segment::Face(field("emoji_type").into())),
            "hr" => self.text("---"),
            kind => self
                .segments
                .push(Segment::Other { kind: kind.into(), summary: field("text").into() }),
        }
    }

    /// Gathers a card's words. Its depth is bounded by the JSON parser's.
    fn card(&mut self, node: &Value) {
        match node {
            Value::String(words) if !words.is_empty() => {
                self.new_line();
                self.with_mentions(words);
            }
            Value::Array(nodes) => nodes.iter().for_each(|node| self.card(node)),
            Value::Object(_) if node["tag"] == "at" => self.element(node),
            Value::Object(_) => {
                for key in ["header", "title", "body", "text", "content", "elements", "columns"] {
                    self.card(&node[key]);
                }
            }
            _ => {}
        }
    }
}
