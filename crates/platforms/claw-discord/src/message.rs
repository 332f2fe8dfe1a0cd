//! Reading Discord's messages. They are read field by field, so that one malformed field does not lose the others.
//!
//! See <https://discord.com/developers/docs/resources/message>.

use claw_protocol::{
    Forwarded, Media, MediaKind, MediaSource, Message, Quote, Segment, Sender,
    adapter::json::Lenient as _, readable,
};
use serde_json::Value;

use crate::{roles::Role, summary, wire::Id};

/// The `type` of a message that is a reply.
const REPLY: i64 = 19;
/// The `type` of the `message_reference` of a forward.
const FORWARD: i64 = 1;
/// Discord leaves the author out of a forward.
const UNKNOWN_AUTHOR: &str = "someone";

/// Returns whether `message` is a notice such as a pin, a join or a boost. An unknown type is not one, so that its text
/// is still delivered.
pub(crate) fn is_notice(message: &Value) -> bool {
    matches!(
        message["type"].integer(),
        Some(1..=12 | 14..=18 | 21 | 22 | 24..=32 | 36..=39 | 44 | 46)
    )
}

/// Reads the message `id`, which mentions `roles`.
pub(crate) fn read(id: Id, wire: &Value, roles: &[Role], bot: Id) -> Message {
    let mut message = Message::new(id.to_string(), segments(wire, roles));
    message.quote = reply(wire);
    // The mentions in a forwarded message were not made by the person who forwarded it.
    if is_forward(wire) && wire["content"].text().is_empty() {
        return message;
    }
    let users = wire["mentions"].items().iter();
    let bots = users
        .filter_map(|user| Id::read(&user["id"]).filter(|&id| id == bot || user["bot"] == true));
    let bots: Vec<_> = bots.chain(roles.iter().filter_map(|role| role.bot)).collect();
    // A reply can notify the bot without naming it in the text.
    let bot_id = bot.to_string();
    if bots.contains(&bot) && !message.mentions().any(|user| user.as_str() == bot_id) {
        message.segments.insert(0, Segment::mention(bot_id));
    }
    message.mentions_other_bot = bots.iter().any(|&id| id != bot);
    message
}

/// Reads the message `id` as a quote.
pub(crate) fn quote(id: Id, wire: &Value) -> Quote {
    let mut quote = Quote::new(id.to_string());
    quote.sender = author(wire);
    quote.segments = segments(wire, &[]);
    quote
}

/// Returns who wrote a message. A webhook counts as a bot.
pub(crate) fn author(wire: &Value) -> Option<Sender> {
    let mut sender = sender(&wire["author"], &wire["member"])?;
    sender.is_bot |= Id::read(&wire["webhook_id"]).is_some();
    Some(sender)
}

/// Returns `user`, under the nickname that they have as a `member` of a server.
pub(crate) fn sender(user: &Value, member: &Value) -> Option<Sender> {
    let mut name = member["nick"].text();
    if name.is_empty() {
        name = user.first_text(&["global_name", "username"]);
    }
    let mut sender = Sender::new(Id::read(&user["id"])?.to_string(), name);
    sender.is_bot = user["bot"] == true;
    Some(sender)
}

/// Returns the channel and the message that the `id` of a [`Segment::Forward`] names.
pub(crate) fn original(id: &str) -> Option<(Id, Id)> {
    let (channel, message) = id.split_once('/')?;
    Id::parse(channel).zip(Id::parse(message))
}

fn is_forward(wire: &Value) -> bool {
    !wire["message_snapshots"].items().is_empty()
        || wire["message_reference"]["type"].integer() == Some(FORWARD)
}

/// Returns the message that `wire` replies to, if it is a reply.
fn reply(wire: &Value) -> Option<Quote> {
    let parent = &wire["referenced_message"];
    // Forwards and crossposts have a reference too.
    if is_forward(wire) || !(wire["type"].integer() == Some(REPLY) || parent.is_object()) {
        return None;
    }
    let id = Id::read(&parent["id"]).or(Id::read(&wire["message_reference"]["message_id"]))?;
    Some(if parent.is_object() { quote(id, parent) } else { Quote::new(id.to_string()) })
}

/// Returns at least one segment. Without the Message Content intent, Discord empties most messages.
fn segments(wire: &Value, roles: &[Role]) -> Vec<Segment> {
    let mut segments = text(&wire["content"].text(), wire, roles);
    segments.extend(wire["attachments"].items().iter().map(media));
    segments.extend(summary::of(wire));
    for snapshot in wire["message_snapshots"].items() {
        segments.extend(forward(&snapshot["message"], &wire["message_reference"]));
    }
    if segments.is_empty() {
        let kind = match wire["type"].integer() {
            _ if is_forward(wire) => "forwarded message".into(),
            None | Some(0 | REPLY) => "message".into(),
            Some(number) => format!("message of type {number}"),
        };
        segments.push(Segment::unreadable(kind));
    }
    segments
}

/// Returns a forwarded message, followed by its attachments.
fn forward(snapshot: &Value, reference: &Value) -> Vec<Segment> {
    let content = segments(snapshot, &[]);
    let sender = author(snapshot).map_or_else(|| UNKNOWN_AUTHOR.into(), |author| author.name);
    let lines = vec![Forwarded { sender, text: readable(&content) }];
    let id = format!("{}/{}", reference["channel_id"].text(), reference["message_id"].text());
    let media = content.into_iter().filter(|segment| matches!(segment, Segment::Media(_)));
    [Segment::Forward { id, lines }].into_iter().chain(media).collect()
}

/// Splits `content` into text and mentions. Only the mentions that Discord lists in `wire` count.
fn text(content: &str, wire: &Value, roles: &[Role]) -> Vec<Segment> {
    let mentions_everyone = wire["mention_everyone"] == true;
    let users = wire["mentions"].items();
    let mut segments = Vec::new();
    let mut plain = String::new();
    let mut chars = content.chars();
    loop {
        let rest = chars.as_str();
        let everyone = || {
            let after = rest.strip_prefix("@everyone").or_else(|| rest.strip_prefix("@here"));
            Some((Segment::MentionAll, after.filter(|_| mentions_everyone)?))
        };
        if let Some((mention, after)) = mention(rest, users, roles).or_else(everyone) {
            if !plain.is_empty() {
                segments.push(Segment::Text(std::mem::take(&mut plain)));
            }
            segments.push(mention);
            chars = after.chars();
        } else if let Some((name, after)) = custom_emoji(rest) {
            plain.extend([":", name, ":"]);
            chars = after.chars();
        } else if let Some(character) = chars.next() {
            plain.push(character);
        } else {
            if !plain.is_empty() {
                segments.push(Segment::Text(plain));
            }
            return segments;
        }
    }
}

/// Returns the mention that `text` starts with, and what follows it. A bot's own role stands for that bot.
fn mention<'a>(text: &'a str, users: &[Value], roles: &[Role]) -> Option<(Segment, &'a str)> {
    let text = text.strip_prefix("<@")?;
    let is_role = text.starts_with('&');
    let text = text.strip_prefix(['!', '&']).unwrap_or(text);
    let id_end = text.find(|character: char| !character.is_ascii_digit())?;
    let (id, after) = text.split_at_checked(id_end)?;
    let id = Id::parse(id)?;
    let segment = if is_role {
        let role = roles.iter().find(|role| role.id == id)?;
        match role.bot {
            Some(bot) => {
                Segment::Mention { user: bot.to_string().into(), name: Some(role.name.clone()) }
            }
            None => Segment::Text(format!("@{}", role.name)),
        }
    } else {
        let user = users.iter().find(|user| Id::read(&user["id"]) == Some(id))?;
        let Sender { id, name, .. } = sender(user, &user["member"])?;
        Segment::Mention { user: id, name: Some(name) }
    };
    Some((segment, after.strip_prefix('>')?))
}

/// Returns the name of the custom emoji that `text` starts with, and what follows it. One is written `<:name:id>`, or
/// `<a:name:id>` if it is animated.
fn custom_emoji(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix("<:").or_else(|| text.strip_prefix("<a:"))?;
    let name_end = text.find(|character: char| !character.is_alphanumeric() && character != '_')?;
    let (name, rest) = text.split_at_checked(name_end)?;
    let id_and_rest = rest.strip_prefix(':')?;
    let after_id = id_and_rest.trim_start_matches(|character: char| character.is_ascii_digit());
    let is_whole = !name.is_empty() && after_id.len() < id_and_rest.len();
    Some((name, after_id.strip_prefix('>').filter(|_| is_whole)?))
}

fn media(attachment: &Value) -> Segment {
    let name = attachment.first_text(&["filename", "title"]);
    let url = attachment.first_text(&["url", "proxy_url"]);
    if url.is_empty() {
        return Segment::Other { kind: "unavailable file".into(), summary: name.into() };
    }
    let kind = MediaKind::from_mime_type(&attachment["content_type"].text());
    let mut media = Media::new(kind, name, MediaSource::Handle(url.into()));
    media.size = attachment["size"].as_u64();
    Segment::Media(media)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_vouched_mentions_are_taken_out_of_any_text() {
        let pieces = ["<@7>", "<@!7>", "<@8>", "<@&7>", "<@&8>", "<@", ">", "@everyone", "👍", " "];
        let wire = json!({ "mentions": [{ "id": "7", "username": "bot", "bot": true }] });
        let roles = [Role { id: Id(8), name: "ops".into(), bot: None }];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let content: String =
                (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let expected =
                content.replace("<@7>", "@bot").replace("<@!7>", "@bot").replace("<@&8>", "@ops");
            assert_eq!(readable(&text(&content, &wire, &roles)), expected);
        }
    }
}
