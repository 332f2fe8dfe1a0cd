//! Reading the body of a received message: its text, blocks, files and attachments.

use claw_protocol::{
    Media, MediaKind, MediaSource, Segment,
    adapter::json::{Lenient as _, join},
    readable,
};
use serde_json::Value;

use crate::{blocks, mrkdwn};

/// Reads a message. The result has at least one segment.
pub(crate) fn read(message: &Value) -> Vec<Segment> {
    let mut segments = text_and_blocks(message);
    segments.extend(message["files"].items().iter().map(file));
    segments.extend(message["attachments"].items().iter().flat_map(attachment));
    if segments.is_empty() {
        let kind = message["subtype"].as_str().filter(|kind| !kind.is_empty());
        segments.push(Segment::unreadable(kind.unwrap_or("message")));
    }
    segments
}

/// Reads a message's `text` and `blocks`. If one of them only repeats the other, it is left out.
fn text_and_blocks(message: &Value) -> Vec<Segment> {
    let text = mrkdwn::parse(&message["text"].text());
    let is_rich_text = |block: &Value| block["type"] == "rich_text";
    // Slack derives a person's `text` from their rich text. An app's `text` may be no more than a notification.
    let text_is_complete = !text.is_empty() && message["bot_id"].is_null();
    let others: Vec<_> = message["blocks"]
        .items()
        .iter()
        .filter(|block| !(text_is_complete && is_rich_text(block)))
        .collect();
    if others.is_empty() {
        return text;
    }
    let blocks = mrkdwn::parse(&blocks::read(others));
    if contains_words(&text, &blocks) {
        text
    } else if contains_words(&blocks, &text) {
        blocks
    } else {
        [text, vec![Segment::text("\n")], blocks].concat()
    }
}

/// Returns whether `whole` has the words of `part` in the same order, whatever their styles and spacing.
fn contains_words(whole: &[Segment], part: &[Segment]) -> bool {
    let without_styles = |segments| {
        readable(segments)
            .replace(|character: char| character.is_whitespace() || "*_~`".contains(character), "")
    };
    without_styles(whole).contains(&without_styles(part))
}

/// Reads an attachment, which is a forwarded message, a pasted table, a link's preview or an app's alert. The sender
/// typed none of these.
fn attachment(attachment: &Value) -> Vec<Segment> {
    let plain = |key: &str| readable(&mrkdwn::parse(&attachment[key].text()));
    let mut main = text_and_blocks(attachment);
    if main.is_empty() {
        let shared_messages = attachment["message_blocks"].items().iter();
        let shared_blocks = shared_messages.flat_map(|shared| shared["message"]["blocks"].items());
        main = mrkdwn::parse(&blocks::read(shared_blocks));
    }
    let nested: Vec<_> =
        attachment["attachments"].items().iter().flat_map(self::attachment).collect();
    let mut files: Vec<_> = attachment["files"].items().iter().map(file).collect();
    let mut lines = vec![plain("pretext"), readable(&main), readable(&nested)];
    lines.extend(attachment["fields"].items().iter().map(field));
    let mut text = join(lines, "\n");
    let title = plain("title");
    if text.is_empty() && title.is_empty() && files.is_empty() {
        text = plain("fallback");
    }
    let author = attachment.first_text(&["author_name", "author_subname", "author_id"]);
    let link = attachment.first_text(&[
        "title_link",
        "original_url",
        "from_url",
        "app_unfurl_url",
        "image_url",
    ]);
    let is_forward =
        ["is_share", "is_msg_unfurl", "is_reply_unfurl"].iter().any(|&key| attachment[key] == true);

    let segment = if is_forward {
        let author = if author.is_empty() { "someone" } else { &author };
        let mut text = join([title, text, readable(&files)], "\n");
        if text.is_empty() {
            text = readable([&Segment::unreadable("message")]);
        }
        Segment::forwarded(author, text)
    } else {
        let buttons = attachment["actions"]
            .items()
            .iter()
            .map(|button| join([button["text"].text(), button["url"].text()], " "));
        let text = join([author.into_owned(), text, plain("footer"), join(buttons, " | ")], "\n");
        let is_table = attachment["blocks"][0]["type"] == "table";
        match (title.is_empty() && link.is_empty(), text.is_empty()) {
            (true, true) => Segment::unreadable("attachment"),
            (true, false) if is_table => {
                Segment::Other { kind: "table".into(), summary: format!("\n{text}") }
            }
            _ => Segment::card(&title, &text, &link),
        }
    };
    files.extend(nested.into_iter().filter(|segment| matches!(segment, Segment::Media(_))));
    [vec![segment], files].concat()
}

/// Reads one of an attachment's fields as `title: value`.
fn field(field: &Value) -> String {
    let parts = ["title", "value"].map(|key| readable(&mrkdwn::parse(&field[key].text())));
    join(parts, ": ")
}

/// Reads a file as an attachment that can be downloaded, or as a note if it cannot be.
fn file(file: &Value) -> Segment {
    let name = file.first_text(&["name", "title"]);
    let url = file.first_text(&["url_private", "url_private_download"]);
    // An external file is a link to another service, which must not get the bot's token.
    if url.is_empty() || file["is_external"] == true {
        let link = file.first_text(&["external_url", "url_private"]);
        return Segment::Other {
            kind: "unavailable file".into(),
            summary: join([name, link], " | "),
        };
    }
    // An audio clip may be in a container whose type says that it is a video.
    let is_clip = file["subtype"] == "slack_audio";
    let kind = if is_clip {
        MediaKind::Audio
    } else {
        MediaKind::from_mime_type(&file["mimetype"].text())
    };
    let mut media = Media::new(kind, name, MediaSource::Handle(url.into()));
    media.size = file["size"].as_u64();
    if kind == MediaKind::Audio {
        media.transcript = transcript(&file["transcription"]["preview"]);
    }
    Segment::Media(media)
}

/// Returns the words of a clip, if the preview of Slack's transcript has all of them.
fn transcript(preview: &Value) -> Option<String> {
    let words = preview["content"].text();
    (preview["has_more"] != true && !words.trim().is_empty()).then(|| words.into())
}
