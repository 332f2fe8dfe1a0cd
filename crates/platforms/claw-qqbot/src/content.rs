//! Reads what a message says: its text, with QQ's tags for mentions and faces, and its attachments.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::{
    Media, MediaKind, MediaSource, Segment, UserId,
    adapter::json::{self, Lenient as _},
};
use serde_json::Value;

/// The longest tag that is looked for, in bytes.
const MAX_TAG_BYTES: usize = 1024;

/// Returns the segments of a message, or of the one that it quotes.
pub(crate) fn read(message: &Value, bot: &UserId) -> Vec<Segment> {
    let mut segments = read_text(&message["content"].text(), message["mentions"].items(), bot);
    segments.extend(message["attachments"].items().iter().map(attachment));
    match message["message_type"].integer() {
        Some(kind @ 1..) if segments.is_empty() && kind != 103 => {
            vec![Segment::unreadable(format!("message of type {kind}"))]
        }
        _ => segments,
    }
}

fn read_text(text: &str, mentions: &[Value], bot: &UserId) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut pieces = text.split('<');
    let mut words = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let tag = piece.split_once('>').filter(|(tag, _)| tag.len() <= MAX_TAG_BYTES);
        match tag.and_then(|(tag, rest)| Some((read_tag(tag, mentions, bot)?, rest))) {
            Some((found, rest)) => {
                segments.push(Segment::Text(std::mem::replace(&mut words, rest.to_owned())));
                segments.extend(found);
            }
            None => words.extend(["<", piece]),
        }
    }
    segments.push(Segment::Text(words));
    segments.retain(|segment| !matches!(segment, Segment::Text(text) if text.is_empty()));
    segments
}

/// Returns `None` for what only looks like a tag. A mention counts only if QQ lists it, since anyone can type one.
fn read_tag(tag: &str, mentions: &[Value], bot: &UserId) -> Option<Vec<Segment>> {
    if let Some(id) = tag.strip_prefix('@') {
        let id = id.trim_start_matches('!');
        let is_named = |user: &&Value| {
            ["id", "member_openid", "user_openid"].iter().any(|key| user[key] == id)
        };
        let listed = mentions.iter().find(is_named)?;
        let user = if listed["is_you"] == true { bot.clone() } else { id.into() };
        let name = Some(listed.first_text(&["nickname", "username"]).into_owned())
            .filter(|name| !name.is_empty());
        return Some(vec![Segment::Mention { user, name }]);
    }
    // A face reads `<faceType=1,faceId="13",ext="BASE64">`, where the last part is JSON with its name.
    let fields =
        tag.strip_prefix("faceType=")?.split(',').filter_map(|field| field.split_once('='));
    let field =
        |key| fields.clone().find(|(own, _)| *own == key).map(|(_, value)| value.trim_matches('"'));
    let mut segments = vec![Segment::Face(field("faceId")?.to_owned())];
    let extra = field("ext").and_then(|extra| json::parse(&BASE64_STANDARD.decode(extra).ok()?));
    segments.extend(
        extra
            .as_ref()
            .and_then(|extra| extra["text"].as_str())
            .filter(|name| !name.is_empty())
            .map(Segment::face_name),
    );
    Some(segments)
}

fn attachment(attachment: &Value) -> Segment {
    let content_type = attachment["content_type"].text();
    let kind = if content_type == "voice" {
        MediaKind::Audio
    } else {
        MediaKind::from_mime_type(&content_type)
    };
    // A recording's own link leads to SILK, which no speech model takes.
    let is_wav = !attachment["voice_wav_url"].text().is_empty();
    let link = attachment.first_text(&["voice_wav_url", "url"]);
    let link = match link.contains("://") {
        true => link.into_owned(),
        false => format!("https://{}", link.trim_start_matches('/')),
    };
    let name = if is_wav { "voice.wav".into() } else { attachment["filename"].text() };
    let mut media = Media::new(kind, name, MediaSource::Handle(link));
    media.size =
        attachment["size"].integer().and_then(|size| size.try_into().ok()).filter(|_| !is_wav);
    media.transcript = Some(attachment.first_text(&["asr_refer_text"]).into_owned())
        .filter(|words| !words.is_empty());
    Segment::Media(media)
}
