//! Reading Discord's messages.

use claw_protocol::{Forwarded, Media, MediaKind, MediaSource, Message, Quote, Segment, Sender};

use crate::wire::{self, Attachment, Id, User};

const PLAIN: u32 = 0;
const REPLY: u32 = 19;

/// Whether someone else said it, unlike a pin, a join or the bot's own message coming back.
pub(crate) fn is_conversation(message: &wire::Message, bot: Id) -> bool {
    matches!(message.kind, PLAIN | REPLY) && message.author.id != bot
}

pub(crate) fn read(wire: &wire::Message, bot: Id) -> Message {
    let mut message = Message::new(wire.id.to_string(), segments(wire));
    let bot_id = bot.to_string();
    // A reply can notify the bot without naming it in the text.
    if wire.mentions.iter().any(|user| user.id == bot)
        && !message.mentions().any(|user| user.as_str() == bot_id)
    {
        message.segments.insert(0, Segment::mention(bot_id));
    }
    message.mentions_other_bot = wire.mentions.iter().any(|user| user.bot && user.id != bot);
    // Forwards and crossposts have a reference too.
    let reference = wire.message_reference.as_ref().filter(|_| wire.kind == REPLY);
    message.quote = reference.and_then(|reference| reference.message_id).map(|id| {
        wire.referenced_message.as_deref().map_or_else(|| Quote::new(id.to_string()), quote)
    });
    message
}

pub(crate) fn quote(wire: &wire::Message) -> Quote {
    let mut quote = Quote::new(wire.id.to_string());
    quote.sender = Some(author(wire));
    quote.segments = segments(wire);
    quote
}

pub(crate) fn author(wire: &wire::Message) -> Sender {
    let mut sender =
        sender(&wire.author, wire.member.as_ref().and_then(|member| member.nick.as_deref()));
    sender.is_bot |= wire.webhook_id.is_some();
    sender
}

pub(crate) fn sender(user: &User, nick: Option<&str>) -> Sender {
    let mut sender = Sender::new(
        user.id.to_string(),
        nick.or(user.global_name.as_deref()).unwrap_or(&user.username),
    );
    sender.is_bot = user.bot;
    sender
}

fn segments(wire: &wire::Message) -> Vec<Segment> {
    let mut segments = text(&wire.content, &wire.mentions, wire.mention_everyone);
    segments.extend(wire.attachments.iter().map(media));
    for sticker in &wire.sticker_items {
        segments.push(Segment::Other {
            kind: "sticker".into(),
            summary: sticker.name.clone().unwrap_or_default(),
        });
    }
    // Other embeds are previews of links that are in the text.
    for embed in wire.embeds.iter().filter(|embed| embed.kind.as_deref() == Some("rich")) {
        let lines: Vec<_> =
            embed.title.iter().chain(&embed.description).map(String::as_str).collect();
        segments.push(Segment::Other { kind: "embed".into(), summary: lines.join("\n") });
    }
    for snapshot in &wire.message_snapshots {
        let lines =
            vec![Forwarded { sender: "someone".into(), text: snapshot.message.content.clone() }];
        segments.push(Segment::Forward { id: wire.id.to_string(), lines });
        segments.extend(snapshot.message.attachments.iter().map(media));
    }
    segments
}

/// Splits `content` at the mentions that Discord vouches for.
fn text(content: &str, mentions: &[User], mentions_everyone: bool) -> Vec<Segment> {
    let (mut segments, mut plain, mut chars) = (Vec::new(), String::new(), content.chars());
    loop {
        let rest = chars.as_str();
        let everyone = || {
            let after = rest.strip_prefix("@everyone").or_else(|| rest.strip_prefix("@here"));
            Some((Segment::MentionAll, after.filter(|_| mentions_everyone)?))
        };
        if let Some((mention, after)) = mention(rest, mentions).or_else(everyone) {
            segments.extend((!plain.is_empty()).then(|| Segment::Text(std::mem::take(&mut plain))));
            segments.push(mention);
            chars = after.chars();
        } else if let Some(c) = chars.next() {
            plain.push(c);
        } else {
            segments.extend((!plain.is_empty()).then_some(Segment::Text(plain)));
            return segments;
        }
    }
}

fn mention<'a>(text: &'a str, mentions: &[User]) -> Option<(Segment, &'a str)> {
    let text = text.strip_prefix("<@!").or_else(|| text.strip_prefix("<@"))?;
    let (id, after) = text.split_at_checked(text.find(|c: char| !c.is_ascii_digit())?)?;
    let Sender { id, name, .. } =
        sender(mentions.iter().find(|user| Some(user.id) == Id::parse(id))?, None);
    Some((Segment::Mention { user: id, name: Some(name) }, after.strip_prefix('>')?))
}

fn media(attachment: &Attachment) -> Segment {
    let kind = match attachment.content_type.as_deref().and_then(|kind| kind.split('/').next()) {
        Some("image") => MediaKind::Image,
        Some("audio") => MediaKind::Audio,
        Some("video") => MediaKind::Video,
        _ => MediaKind::File,
    };
    let mut media =
        Media::new(kind, &attachment.filename, MediaSource::Handle(attachment.url.clone()));
    media.size = Some(attachment.size);
    Segment::Media(media)
}

#[cfg(test)]
mod tests {
    use claw_protocol::readable;

    use super::*;

    #[test]
    fn only_vouched_mentions_are_taken_out_of_any_text() {
        let pieces = ["<@7>", "<@!7>", "<@8>", "<@&7>", "<@", ">", "@everyone", "👍", " "];
        let users = [User { id: Id(7), username: "bot".into(), global_name: None, bot: true }];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let content: String =
                (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let expected = content.replace("<@7>", "@bot").replace("<@!7>", "@bot");
            assert_eq!(readable(&text(&content, &users, false)), expected);
        }
    }
}
