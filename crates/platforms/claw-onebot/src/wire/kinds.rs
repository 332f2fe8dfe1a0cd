//! Reads each kind of segment: those of the standard, and those that NapCat, LLBot and Lagrange add.

use std::borrow::Cow;

use claw_protocol::{Media, MediaKind, MediaSource, Segment};
use serde_json::Value;

use super::{cards, faces, truncate};
use crate::limits::{MAX_CARD_CHARS, MAX_LINE_CHARS};

/// The separator between an attachment's URL and its handle. It starts a URL fragment, which is never sent to the
/// server, so the joined text still works as the same URL.
const HANDLE_SEPARATOR: &str = "#handle=";

/// The parameters of one segment, in either form of a message.
#[derive(Clone, Copy)]
pub(super) struct Params<'f, 'a>(pub &'f dyn Fn(&str) -> Option<Cow<'a, str>>);

/// Returns the URL of a [`MediaSource::Url`], and the handle under which the implementation knows the same file.
pub(crate) fn url_and_handle<'a>(source: &'a str, name: &'a str) -> (&'a str, &'a str) {
    source.split_once(HANDLE_SEPARATOR).unwrap_or((source, name))
}

/// Reads a segment of any kind other than text. One that cannot be read becomes a segment that says so.
pub(super) fn read(kind: &str, params: Params<'_, '_>) -> Segment {
    let get = |key| params.first(&[key]);
    let or_blank = |key| get(key).unwrap_or_default();
    let segment = match kind {
        "at" => params.first(&["qq", "id"]).map(|user| match &*user {
            "all" => Segment::MentionAll,
            user => Segment::Mention {
                user: user.into(),
                name: get("name").map(|name| name.trim_start_matches('@').to_owned()),
            },
        }),
        "face" => get("id").map(|id| Segment::Face(id.into())),
        "forward" => get("id").map(|id| Segment::Forward { id: id.into(), lines: Vec::new() }),
        "image" => media(MediaKind::Image, params),
        "record" => media(MediaKind::Audio, params),
        "video" => media(MediaKind::Video, params),
        "file" => media(MediaKind::File, params),
        "json" | "miniapp" | "lightapp" => get("data").and_then(|json| cards::json(&json)),
        "xml" => get("data").and_then(|xml| cards::xml(&xml)),
        "share" | "music" => {
            cards::card(&or_blank("title"), &or_blank("content"), &or_blank("url"))
        }
        "mface" | "marketface" => Some(sticker(params)),
        "dice" => Some(summary("dice", &or_blank("result"))),
        // Implementations disagree on which number is which hand.
        "rps" => Some(summary("rock-paper-scissors", &or_blank("result"))),
        "poke" | "shake" => Some(summary("poke", &or_blank("name"))),
        "contact" => get("id").map(|id| match &*or_blank("type") {
            "group" => summary("contact", &format!("the QQ group {id}")),
            _ => summary("contact", &format!("the QQ user {id}")),
        }),
        "location" => {
            let point = cards::coordinates(&or_blank("lat"), &or_blank("lon"));
            let mut parts = vec![or_blank("title"), or_blank("content"), point.into()];
            parts.retain(|part| !part.is_empty());
            (!parts.is_empty()).then(|| summary("location", &parts.join("; ")))
        }
        "markdown" => get("content").map(|content| {
            // Lagrange wraps the text in JSON once more.
            let wrapped: Value = serde_json::from_str(&content).unwrap_or_default();
            summary("markdown", wrapped["content"].as_str().unwrap_or(&content))
        }),
        "keyboard" => {
            let json = params.first(&["rows", "content"]).unwrap_or_default();
            let json: Value = serde_json::from_str(&json).unwrap_or_default();
            Some(summary("buttons", &cards::labels(json.get("rows").unwrap_or(&json))))
        }
        "onlinefile" | "flashtransfer" | "flash_file" => params
            .first(&["fileName", "title"])
            .map(|name| summary("file transfer", &format!("{name}, which you cannot open"))),
        _ => params
            .first(&["summary", "title", "text", "content", "result"])
            .map(|text| summary(&truncate(kind, 40), &truncate(&text, MAX_LINE_CHARS))),
    };
    segment.unwrap_or_else(|| Segment::unreadable(truncate(kind, 40)))
}

/// Returns the segment that follows a face, which is its name, or a sticker, which has both a name and a picture.
///
/// LLBot sends a sticker from QQ's store as an `mface` with a URL, and NapCat as an `image` with a summary. A sticker
/// that someone has saved is an `image` of the subtype 1.
pub(super) fn second_half(kind: &str, params: Params<'_, '_>) -> Option<Segment> {
    match kind {
        "mface" | "marketface" => media(MediaKind::Image, params),
        "image" => {
            let is_saved = params.first(&["sub_type", "subType"]).is_some_and(|kind| kind == "1");
            (is_saved || params.first(&["emoji_id"]).is_some()).then(|| sticker(params))
        }
        "face" => faces::name(params).map(Segment::face_name),
        _ => None,
    }
}

impl<'a> Params<'_, 'a> {
    /// Returns the first of `keys` that has a value.
    pub(super) fn first(self, keys: &[&str]) -> Option<Cow<'a, str>> {
        keys.iter().find_map(|key| self.0(key).filter(|value| !value.is_empty()))
    }
}

fn summary(kind: &str, text: &str) -> Segment {
    Segment::Other { kind: kind.into(), summary: truncate(text, MAX_CARD_CHARS) }
}

fn sticker(params: Params<'_, '_>) -> Segment {
    summary("sticker", params.first(&["summary"]).unwrap_or_default().trim_matches(['[', ']']))
}

pub(super) fn media(kind: MediaKind, params: Params<'_, '_>) -> Option<Segment> {
    let name = params.first(&["name", "filename", "file_name", "file"]).unwrap_or_default();
    let name = truncate(&name, MAX_LINE_CHARS);
    // NapCat's `url` can be a path on its own host, which means nothing on this one.
    let is_link = |url: &Cow<'_, str>| url.starts_with("http://") || url.starts_with("https://");
    let source = match (params.first(&["url"]).filter(is_link), params.first(&["file_id", "file"]))
    {
        (Some(url), Some(handle)) if handle != name => {
            MediaSource::Url(format!("{url}{HANDLE_SEPARATOR}{handle}"))
        }
        (Some(url), _) => MediaSource::Url(url.into()),
        (None, handle) => MediaSource::Handle(handle?.into()),
    };
    let mut media = Media::new(kind, name, source);
    media.size = params.first(&["file_size"]).and_then(|size| size.parse().ok());
    Some(Segment::Media(media))
}
