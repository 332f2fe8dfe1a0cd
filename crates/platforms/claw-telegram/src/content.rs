//! Reads the content of a message, and keeps forwarded text apart from the sender's own. See
//! <https://core.telegram.org/bots/api#message>.

use claw_protocol::{
    Media, MediaKind, MediaSource, Segment,
    adapter::json::{Lenient as _, join},
    readable,
};
use serde_json::Value;

use crate::{
    entities, kinds, rich, summary,
    wire::{self, BotUser},
};

/// The content of one message, as far as it has been read.
#[derive(Default)]
pub(crate) struct Content {
    pub segments: Vec<Segment>,
    pub mentions_other_bot: bool,
}

impl Content {
    pub(crate) fn push_text(&mut self, text: &str) {
        match self.segments.last_mut() {
            Some(Segment::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.segments.push(Segment::text(text)),
        }
    }
}

/// Reads a message. The result has at least one segment.
pub(crate) fn read(message: &Value, me: &BotUser) -> Content {
    let content = body(message, me);
    match forward_author(message) {
        Some(author) => {
            Content { segments: as_forward(&author, content.segments), mentions_other_bot: false }
        }
        None => content,
    }
}

/// Reads a message that is replied to. An `excerpt`, the part that the sender selected, takes the place of its words.
pub(crate) fn quoted(message: &Value, excerpt: &str, me: &BotUser) -> Vec<Segment> {
    if excerpt.is_empty() {
        return read(message, me).segments;
    }
    let mut segments = vec![Segment::text(excerpt)];
    segments.extend(attachments(message));
    match forward_author(message) {
        Some(author) => as_forward(&author, segments),
        None => segments,
    }
}

/// Wraps `segments` as a message forwarded from `author`. Their attachments follow as segments of their own.
pub(crate) fn as_forward(author: &str, segments: Vec<Segment>) -> Vec<Segment> {
    let author = if author.is_empty() { "someone" } else { author };
    let forward = Segment::forwarded(author, readable(&segments));
    let media = segments.into_iter().filter(|segment| matches!(segment, Segment::Media(_)));
    [forward].into_iter().chain(media).collect()
}

/// Names the person, group or channel of a `MessageOrigin`, with the signature of a post that has one.
pub(crate) fn origin(origin: &Value) -> String {
    let names = ["sender_user", "sender_chat", "chat"].map(|key| wire::name(&origin[key]));
    let written =
        ["sender_user_name", "author_signature"].map(|key| origin[key].text().into_owned());
    join(names.into_iter().chain(written), ", ")
}

/// Returns the original author of a forwarded message, or `None` if it is not forwarded. The name is empty if it is
/// unknown.
fn forward_author(message: &Value) -> Option<String> {
    if !message["forward_origin"].is_null() {
        return Some(origin(&message["forward_origin"]));
    }
    // A server older than Bot API 7.0 has these fields instead.
    kinds::filled_keys(message).find(|key| key.starts_with("forward_"))?;
    let names = [
        wire::name(&message["forward_from"]),
        wire::name(&message["forward_from_chat"]),
        message.first_text(&["forward_sender_name", "forward_signature"]).into(),
    ];
    Some(join(names, ", "))
}

fn body(message: &Value, me: &BotUser) -> Content {
    let mut content = Content::default();
    let text = message["text"].text();
    entities::read(&text, message["entities"].items(), me, &mut content);
    rich::read(&message["rich_message"], me, &mut content);
    let has_words = !content.segments.is_empty();
    let caption = message["caption"].text();
    entities::read(&caption, message["caption_entities"].items(), me, &mut content);
    let mut attachments = attachments(message);
    // A caption always comes with other content. If none was recognised, say that something could not be read.
    if !has_words && attachments.is_empty() {
        let kind = kinds::content(message).or(caption.is_empty().then_some("message"));
        attachments.extend(kind.map(Segment::unreadable));
    }
    content.segments.append(&mut attachments);
    content.segments.extend(links(&message["reply_markup"]));
    content
}

/// Returns the files of a message or of a rich block, and a summary of all else in it that is not text.
pub(crate) fn attachments(parent: &Value) -> Vec<Segment> {
    let mut segments: Vec<_> =
        kinds::filled_keys(parent).filter_map(|kind| attachment(parent, kind)).collect();
    // Only a still sticker is a picture that a model can view. The others are Lottie animations and WebM videos.
    let sticker = &parent["sticker"];
    if sticker["is_animated"] == false && sticker["is_video"] == false {
        segments.push(file(MediaKind::Image, sticker));
    }
    let paid = parent["paid_media"]["paid_media"].items();
    segments.extend(paid.iter().flat_map(attachments));
    segments
}

fn attachment(parent: &Value, kind: &str) -> Option<Segment> {
    let value = &parent[kind];
    let is_image =
        || matches!(value["mime_type"].as_str(), Some("image/jpeg" | "image/png" | "image/webp"));
    Some(match kind {
        // For older bots, Telegram repeats an animation as a document, a venue as a location and a live photo as a
        // photo.
        "document" if parent["animation"]["file_id"].is_string() => return None,
        "location" if parent["venue"]["location"].is_object() => return None,
        "live_photo" if parent["photo"].is_array() => return None,

        "photo" => photo(value),
        "live_photo" if value["photo"].is_array() => photo(&value["photo"]),
        "document" if is_image() => file(MediaKind::Image, value),
        "document" => file(MediaKind::File, value),
        "audio" | "voice" | "voice_note" => file(MediaKind::Audio, value),
        "video" | "video_note" | "animation" | "live_photo" => file(MediaKind::Video, value),
        _ => summary::of(kind, value)?,
    })
}

/// Returns the largest of a photo's sizes.
fn photo(sizes: &Value) -> Segment {
    let usable = sizes.items().iter().filter(|size| size["file_id"].is_string());
    let largest = usable.max_by_key(|size| size["width"].integer());
    file(MediaKind::Image, largest.unwrap_or(&Value::Null))
}

fn file(kind: MediaKind, file: &Value) -> Segment {
    let mut name = file["file_name"].text().into_owned();
    if name.is_empty() {
        name = join([file["performer"].text(), file["title"].text()], " - ");
    }
    let Some(id) = file["file_id"].as_str().filter(|id| !id.is_empty()) else {
        return Segment::Other { kind: format!("unavailable {}", kind.as_str()), summary: name };
    };
    let mut media = Media::new(kind, name, MediaSource::Handle(id.into()));
    media.size = file["file_size"].as_u64();
    Segment::Media(media)
}

/// Returns a card for each button under a message that opens a link.
fn links(markup: &Value) -> impl Iterator<Item = Segment> {
    let buttons = markup["inline_keyboard"].items().iter().flat_map(Value::items);
    buttons.filter_map(|button| {
        Some(Segment::card(&button["text"].text(), "", button["url"].as_str()?))
    })
}
