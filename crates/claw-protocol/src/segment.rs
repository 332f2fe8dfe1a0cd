//! The pieces that a message is made of, in both directions.

use std::{fmt::Write as _, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::UserId;

/// The kind of the segment that names a face.
const FACE: &str = "face";

/// One piece of a message.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Segment {
    /// Text, with none of the platform's escapes. An adapter never lets it become a code or a ping.
    Text(String),
    /// A mention of one person.
    Mention {
        /// Who is mentioned.
        user: UserId,
        /// Their name, where the platform gives it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// A mention of everyone. It is only ever received.
    MentionAll,
    /// One of the platform's built-in emoticons, such as a QQ face, by its id. Its [name](Self::face_name) may follow it.
    Face(String),
    /// An image, a file, a recording or a video.
    Media(Media),
    /// Messages passed on from another chat, or the parts of a long answer that are sent as one merged forward.
    ///
    /// It is sent only as the single segment of a draft, and only to an adapter that
    /// [`sends_forwards`](crate::adapter::Capabilities::sends_forwards).
    Forward {
        /// The platform's handle for fetching them. It is empty in a draft.
        id: String,
        /// The messages; empty until they are fetched.
        lines: Vec<Forwarded>,
    },
    /// Something that has no type here. It is only ever received.
    Other {
        /// The platform's name for it.
        kind: String,
        /// What a reader would see, if that is known.
        summary: String,
    },
}

/// One message inside a [`Segment::Forward`].
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Forwarded {
    /// The name of whoever wrote it.
    pub sender: String,
    /// Its [`readable`] text.
    pub text: String,
}

/// An attachment.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Media {
    /// What sort of attachment it is.
    pub kind: MediaKind,
    /// Its file name. The sender chose it, so it is not safe to use as a path.
    pub name: String,
    /// Its size in bytes, where the platform says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Where its bytes are.
    pub source: MediaSource,
    /// The words that are spoken in a recording, if they are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<String>,
    /// Whether a recording is to be sent as a voice message. It is then in the platform's
    /// [`voice_format`](crate::adapter::Capabilities::voice_format).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_voice: bool,
    /// Whether a picture is to be sent as a sticker. A platform without such stickers sends it as a picture.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sticker: bool,
}

/// An encoding of sound that both a platform and a speech model may know.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum AudioFormat {
    /// MPEG audio, layer 3.
    #[default]
    Mp3,
    /// Opus in an Ogg file.
    Opus,
    /// Uncompressed samples in a WAV file.
    Wav,
}

/// What sort of attachment a [`Media`] is.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MediaKind {
    /// A picture or a sticker.
    Image,
    /// A recording.
    Audio,
    /// A video.
    Video,
    /// Any other file.
    File,
}

/// Where the bytes of a [`Media`] are.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MediaSource {
    /// At a URL.
    Url(String),
    /// With the platform, under a handle that only its adapter understands.
    Handle(String),
    /// In a file that must not lie outside `root`. The outbox reads it, so an adapter gets [`Self::Bytes`] instead.
    File {
        /// The folder that `path` may not leave.
        root: PathBuf,
        /// The file, relative to `root`.
        path: PathBuf,
    },
    /// In memory. This form is never stored.
    #[serde(skip)]
    Bytes(Arc<[u8]>),
}

impl Segment {
    /// A piece of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// A mention of `user`.
    pub fn mention(user: impl Into<UserId>) -> Self {
        Self::Mention { user: user.into(), name: None }
    }

    /// The name of the [`Face`](Self::Face) just before this segment. A reader is shown the name in place of the id.
    pub fn face_name(name: impl Into<String>) -> Self {
        Self::Other { kind: FACE.into(), summary: name.into() }
    }

    /// Words that the sender passed on from `author`.
    ///
    /// They are kept apart from the sender's own text, so they are never a command, a mention or an answer to a question.
    pub fn forwarded(author: impl Into<String>, text: impl Into<String>) -> Self {
        let line = Forwarded { sender: author.into(), text: text.into() };
        Self::Forward { id: String::new(), lines: vec![line] }
    }

    /// A shared link or another kind of card. Blank and repeated parts are left out.
    pub fn card(title: &str, text: &str, link: &str) -> Self {
        let mut parts: Vec<&str> = Vec::new();
        for part in [title, text, link].map(str::trim) {
            if !part.is_empty() && !parts.contains(&part) {
                parts.push(part);
            }
        }
        Self::Other { kind: "card".into(), summary: parts.join(" | ") }
    }

    /// Content that the adapter cannot read, under the platform's name for its `kind`.
    ///
    /// The model is told that it was there, so that it can say so to the sender.
    pub fn unreadable(kind: impl Into<String>) -> Self {
        Self::Other { kind: kind.into(), summary: "a kind of content that you cannot read".into() }
    }
}

impl Media {
    /// An attachment of unknown size.
    pub fn new(kind: MediaKind, name: impl Into<String>, source: MediaSource) -> Self {
        Self {
            kind,
            name: name.into(),
            size: None,
            source,
            transcript: None,
            is_voice: false,
            is_sticker: false,
        }
    }

    crate::setters! {
        into with_name(name: String);
        some with_size(size: u64);
        some_into with_transcript(transcript: String);
        set with_is_voice(is_voice: bool);
        set with_is_sticker(is_sticker: bool);
    }
}

impl AudioFormat {
    /// Returns the usual ending of such a file's name, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Mp3 => "mp3",
            Self::Opus => "ogg",
            Self::Wav => "wav",
        }
    }
}

impl MediaKind {
    /// Returns the kind that a MIME type, such as `image/png`, stands for. Any unknown one is a file.
    pub fn from_mime_type(mime_type: &str) -> Self {
        match mime_type.split('/').next() {
            Some("image") => Self::Image,
            Some("audio") => Self::Audio,
            Some("video") => Self::Video,
            _ => Self::File,
        }
    }

    /// Returns the word for this kind, such as `image`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Image => "image",
            Self::Audio => "audio",
            Self::Video => "video",
            Self::File => "file",
        }
    }
}

/// Returns what a person would read in `segments`, with a bracketed word for all that is not text.
pub fn readable<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> String {
    let mut out = String::new();
    let mut segments = segments.into_iter().peekable();
    let is_face_name =
        |segment: &&Segment| matches!(segment, Segment::Other { kind, .. } if kind == FACE);
    while let Some(segment) = segments.next() {
        // Writing to a string cannot fail.
        _ = match segment {
            Segment::Text(text) => out.write_str(text),
            Segment::Mention { user, name } => {
                write!(out, "@{}", name.as_deref().unwrap_or(user.as_str()))
            }
            Segment::MentionAll => out.write_str("@all"),
            Segment::Face(_) if segments.peek().is_some_and(is_face_name) => Ok(()),
            Segment::Face(id) => write!(out, "[face {id}]"),
            Segment::Media(Media { transcript: Some(words), .. }) => {
                write!(out, "[voice: {words}]")
            }
            Segment::Media(Media { kind, name, .. }) if name.is_empty() => {
                write!(out, "[{}]", kind.as_str())
            }
            Segment::Media(Media { kind, name, .. }) => write!(out, "[{}: {name}]", kind.as_str()),
            Segment::Forward { lines, .. } if lines.is_empty() => {
                out.write_str("[forwarded messages]")
            }
            Segment::Forward { lines, .. } => {
                let lines = lines.iter().map(|line| format!("\n{}: {}", line.sender, line.text));
                write!(out, "[forwarded messages:{}]", lines.collect::<String>())
            }
            Segment::Other { kind, summary } if summary.is_empty() => write!(out, "[{kind}]"),
            Segment::Other { kind, summary } => write!(out, "[{kind}: {summary}]"),
        };
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwards_cards_and_unreadable_content_say_what_they_are() {
        for (segment, expected) in [
            (Segment::forwarded("Bo", "/new"), "[forwarded messages:\nBo: /new]"),
            (
                Segment::card("News", " News", "https://example.com"),
                "[card: News | https://example.com]",
            ),
            (Segment::card("", "", ""), "[card]"),
            (Segment::unreadable("story"), "[story: a kind of content that you cannot read]"),
        ] {
            assert_eq!(readable([&segment]), expected);
        }
    }

    #[test]
    fn a_face_and_a_recording_are_read_as_words_where_those_are_known() {
        let face = || Segment::Face("277".into());
        assert_eq!(
            readable(&[face(), face(), Segment::face_name("汪汪")]),
            "[face 277][face: 汪汪]"
        );

        let recording = Media::new(MediaKind::Audio, "a.amr", MediaSource::Handle("1".into()));
        assert_eq!(readable([&Segment::Media(recording.with_transcript("晚安"))]), "[voice: 晚安]");
    }
}
