//! Reads what a message says. See <https://spec.matrix.org/latest/client-server-api/#mroommessage-msgtypes>.

use claw_protocol::{Media, MediaKind, MediaSource, Segment, UserId, adapter::json::Lenient as _};
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The most mentions of one message that are read.
const MAX_MENTIONS: usize = 50;
const USER_LINK: &str = "https://matrix.to/#/";

/// Returns the segments of a message's or a sticker's `content`.
pub(crate) fn read(content: &Value, bot: &UserId) -> Vec<Segment> {
    let body = content["body"].text();
    let kind = match content["msgtype"].as_str() {
        None if content["url"].is_string() => MediaKind::Image,
        Some("m.image") => MediaKind::Image,
        Some("m.audio") => MediaKind::Audio,
        Some("m.video") => MediaKind::Video,
        Some("m.file") => MediaKind::File,
        Some("m.location") => {
            let summary = format!("{body} ({})", content["geo_uri"].text());
            return vec![Segment::Other { kind: "location".into(), summary }];
        }
        Some("m.emote") => {
            return vec![Segment::Other { kind: "action".into(), summary: body.into() }];
        }
        // A client is to show the body of any type that it does not know.
        kind if body.is_empty() && kind != Some("m.text") => {
            return vec![Segment::unreadable(format!("{:.64}", kind.unwrap_or("message")))];
        }
        _ => return words(content, &body, bot),
    };
    // With a file name of its own, the body is a caption.
    let name = content.first_text(&["filename", "body"]);
    let mut segments = words(content, if name == body { "" } else { &body }, bot);
    segments.push(match content["url"].as_str() {
        Some(url) => {
            let mut media = Media::new(kind, name, MediaSource::Handle(url.into()));
            media.size = content["info"]["size"].as_u64();
            Segment::Media(media)
        }
        None => Segment::unreadable(format!("encrypted {}", kind.as_str())),
    });
    segments
}

/// Returns the event that `content` replies to. What a message in a thread names only for older clients is no reply.
pub(crate) fn quoted(content: &Value) -> Option<&str> {
    let relation = &content["m.relates_to"];
    relation["m.in_reply_to"]["event_id"].as_str().filter(|_| relation["is_falling_back"] != true)
}

/// Splits `body` at the names of the people that it mentions.
fn words(content: &Value, body: &str, bot: &UserId) -> Vec<Segment> {
    let is_reply = content["m.relates_to"]["m.in_reply_to"].is_object();
    let mut rest = if is_reply { without_quoted_lines(body) } else { body };
    let html = content["formatted_body"].text();
    let mut pills = pills(html.rsplit("</mx-reply>").next().unwrap_or_default());
    // A client that lists its mentions means no others. An older one lists none, and may only type the id.
    let listed = &content["m.mentions"];
    let is_listed = |user: &str| listed["user_ids"].items().iter().any(|other| other == user);
    pills.retain(|(user, _)| !listed.is_object() || is_listed(user));
    let is_for_bot =
        if listed.is_object() { is_listed(bot.as_str()) } else { rest.contains(bot.as_str()) };
    if is_for_bot && pills.iter().all(|(user, _)| user != bot.as_str()) {
        pills.push((bot.to_string(), String::new()));
    }

    let mut segments = Vec::new();
    for (user, label) in pills {
        let found = [&user, &label]
            .into_iter()
            .filter(|name| !name.is_empty())
            .find_map(|name| rest.split_once(name.as_str()));
        let mention = Segment::Mention {
            user: user.as_str().into(),
            name: Some(label).filter(|label| !label.is_empty()),
        };
        match found {
            Some((before, after)) => {
                // Clients put a colon after a name at the start, and it would hide a command.
                let is_first = segments.is_empty() && before.is_empty();
                rest = after.strip_prefix(':').filter(|_| is_first).unwrap_or(after);
                segments.extend([Segment::text(before), mention]);
            }
            None => segments.insert(0, mention),
        }
    }
    segments.push(Segment::text(rest));
    if listed["room"] == true {
        segments.push(Segment::MentionAll);
    }
    segments.retain(|segment| !matches!(segment, Segment::Text(text) if text.is_empty()));
    segments
}

/// Older clients begin a reply with the quoted lines, the first of which names their sender.
fn without_quoted_lines(body: &str) -> &str {
    let has_quote = body.starts_with("> <@") || body.starts_with("> * <@");
    body.split_once("\n\n").filter(|_| has_quote).map_or(body, |(_, own)| own)
}

/// Returns the user and the label of each link to a person in `html`.
fn pills(html: &str) -> Vec<(String, String)> {
    let pill = |link: &str| {
        let (target, rest) = link.split_once(['"', '\''])?;
        let user = percent_decode_str(target.split('?').next()?)
            .decode_utf8()
            .ok()
            .filter(|user| user.starts_with('@'))?;
        let (label, _) = rest.split_once('>')?.1.split_once("</a>")?;
        Some((user.into_owned(), label.to_owned()))
    };
    html.split(USER_LINK).skip(1).filter_map(pill).take(MAX_MENTIONS).collect()
}

#[cfg(test)]
mod tests {
    use claw_protocol::readable;
    use serde_json::json;

    use super::*;

    const PILL: &str = "<a href=\"https://matrix.to/#/%40claw:example.com\">Claw</a>";

    #[track_caller]
    fn check(content: &Value, expected: &str, is_for_bot: bool) {
        let bot = UserId::from("@claw:example.com");
        let segments = read(content, &bot);
        assert_eq!(readable(&segments), expected);
        assert_eq!(
            segments.iter().any(|it| matches!(it, Segment::Mention { user, .. } if *user == bot)),
            is_for_bot
        );
    }

    #[test]
    fn mentions_are_read_as_new_and_old_clients_write_them() {
        let listed = json!({ "user_ids": ["@claw:example.com"] });
        let html = format!("{PILL}: /stop");
        check(
            &json!({ "body": "Claw: /stop", "formatted_body": html, "m.mentions": listed }),
            "@Claw /stop",
            true,
        );
        check(&json!({ "body": "Claw: /stop", "formatted_body": html }), "@Claw /stop", true);
        check(
            &json!({ "body": "Claw: /stop", "formatted_body": html, "m.mentions": {} }),
            "Claw: /stop",
            false,
        );
        check(&json!({ "body": "hi @claw:example.com" }), "hi @@claw:example.com", true);
        check(&json!({ "body": "Claw is a bot" }), "Claw is a bot", false);
    }

    #[test]
    fn a_reply_loses_its_quoted_lines_and_a_picture_keeps_its_caption() {
        let relation = json!({ "m.in_reply_to": { "event_id": "$1" } });
        let html = format!("<mx-reply>{PILL}</mx-reply>sure?");
        check(
            &json!({ "body": "> <@claw:example.com> 9120\n\nsure?", "formatted_body": html, "m.relates_to": relation }),
            "sure?",
            false,
        );
        check(
            &json!({ "body": "> my own\n\nwords", "m.relates_to": relation }),
            "> my own\n\nwords",
            false,
        );
        let picture = json!({ "msgtype": "m.image", "body": "look", "filename": "a.png", "url": "mxc://example.com/1" });
        check(&picture, "look[image: a.png]", false);
        check(
            &json!({ "msgtype": "m.file", "body": "a.pdf", "file": {} }),
            "[encrypted file: a kind of content that you cannot read]",
            false,
        );
    }
}
