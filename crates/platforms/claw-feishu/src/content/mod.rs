//! Turns the `content` of a received message into segments.

mod card;
mod markup;
mod post;
mod summary;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use claw_protocol::{
    Media, MediaKind, MediaSource, Segment,
    adapter::json::{self, Lenient as _},
};
use serde_json::Value;

pub(crate) use self::card::has_card;
use crate::text;

const EVERYONE: &str = "@_all";

/// One entry of a message's `mentions`.
pub(crate) struct Mention<'a> {
    /// The placeholder for it in the text, such as `@_user_1`.
    pub key: &'a str,
    pub open_id: &'a str,
    pub segment: Segment,
}

/// A message to parse, from an event or from the API.
pub(crate) struct Source<'a> {
    pub id: &'a str,
    pub kind: &'a Value,
    /// JSON inside a string.
    pub content: &'a Value,
    pub mentions: &'a [Mention<'a>],
    pub is_from_bot: bool,
}

/// Collects the segments of one message.
struct Reader<'a> {
    message: &'a str,
    mentions: &'a [Mention<'a>],
    segments: Vec<Segment>,
}

/// Parses a message into at least one segment. Content that cannot be read becomes a segment that says so.
pub(crate) fn parse(source: &Source<'_>) -> Vec<Segment> {
    let content = decoded(source.content);
    let kind = text(source.kind).unwrap_or_else(|| guess_kind(&content));
    let mut reader = Reader::new(source.id, source.mentions);
    let name = text(&content["file_name"]).unwrap_or_default();
    match kind {
        "text" => reader.text_with_mentions(&scalar(&content["text"]).unwrap_or_default()),
        "post" => reader.post(&content),
        "image" => reader.media(MediaKind::Image, "", &content["image_key"]),
        "file" => reader.media(MediaKind::File, name, &content["file_key"]),
        "audio" => {
            reader.media(MediaKind::Audio, name, &content["file_key"]);
            if let Some(Segment::Media(recording)) = reader.segments.last_mut() {
                recording.transcript = text(&content["speech_to_text"]).map(Into::into);
            }
        }
        "media" | "video" => reader.media(MediaKind::Video, name, &content["file_key"]),
        "merge_forward" => {
            reader.segments.push(Segment::Forward { id: source.id.into(), lines: Vec::new() });
        }
        "interactive" => reader.card(&content, source.is_from_bot),
        _ => reader.segments.extend(summary::of(kind, &content, source.mentions)),
    }
    if reader.segments.is_empty() {
        // The text is lost, but the sender still mentioned these people.
        if matches!(kind, "text" | "post") {
            reader.add_missing_mentions();
        }
        reader.segments.push(Segment::unreadable(format!("{kind:.40}")));
    }
    reader.segments
}

/// Decodes JSON inside a string, and takes any other value as it is.
fn decoded(value: &Value) -> Cow<'_, Value> {
    match value.as_str() {
        Some(inner) => Cow::Owned(json::parse(inner.as_bytes()).unwrap_or_default()),
        None => Cow::Borrowed(value),
    }
}

/// Reads a string that is not empty, or a number as it is written.
pub(crate) fn scalar(value: &Value) -> Option<Cow<'_, str>> {
    Some(value.text()).filter(|text| !text.is_empty())
}

/// Guesses the kind of a message that does not state one, from the keys of its content.
fn guess_kind(content: &Value) -> &'static str {
    let kinds_by_key =
        [("text", "text"), ("content", "post"), ("file_key", "file"), ("image_key", "image")];
    let found = kinds_by_key.into_iter().find(|(key, _)| content.get(key).is_some());
    found.map_or("message", |(_, kind)| kind)
}

impl<'a> Reader<'a> {
    fn new(message: &'a str, mentions: &'a [Mention<'a>]) -> Self {
        Self { message, mentions, segments: Vec::new() }
    }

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

    /// Adds text, and turns each placeholder in it into its mention.
    fn text_with_mentions(&mut self, mut rest: &str) {
        while let Some((before, from)) = rest.find('@').and_then(|at| rest.split_at_checked(at)) {
            self.text(before);
            // `@_user_1` is also the start of `@_user_10`, so the longest match wins.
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

    /// Adds the mention of `id`, which is a key or an open id.
    fn mention(&mut self, id: &str, name: Option<&str>) {
        let known = self.mentions.iter().find(|mention| mention.key == id || mention.open_id == id);
        self.segments.push(match known {
            Some(mention) => mention.segment.clone(),
            None if matches!(id, "all" | EVERYONE) => Segment::MentionAll,
            None => Segment::Mention { user: id.into(), name: name.map(Into::into) },
        });
    }

    /// Adds the mentions that the event lists and that were not found in the content.
    fn add_missing_mentions(&mut self) {
        for Mention { segment, .. } in self.mentions {
            if !self.segments.contains(segment) {
                self.segments.push(segment.clone());
            }
        }
    }

    fn media(&mut self, kind: MediaKind, name: &str, key: &Value) {
        self.segments.push(match text(key) {
            Some(key) => {
                let source = MediaSource::Handle(format!("{}/{key}", self.message));
                Segment::Media(Media::new(kind, name, source))
            }
            None => Segment::unreadable(kind.as_str()),
        });
    }
}
