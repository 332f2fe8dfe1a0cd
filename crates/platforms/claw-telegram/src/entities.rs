//! Reads a text together with its entities, which are the marked ranges in it, such as mentions and links.

use claw_protocol::{Segment, adapter::json::Lenient as _};
use serde_json::Value;

use crate::{content::Content, wire::BotUser};

/// Appends `text` to `content`. An entity whose range does not fit the text is ignored, and its text is kept.
pub(crate) fn read(text: &str, entities: &[Value], me: &BotUser, content: &mut Content) {
    let mut spans: Vec<_> = entities.iter().filter_map(span).collect();
    spans.sort_by_key(|&(offset, ..)| offset);
    let mut rest = text;
    let mut position = 0;
    for (offset, length, entity) in spans {
        let Some((before, from)) =
            offset.checked_sub(position).and_then(|gap| split_at_utf16(rest, gap))
        else {
            continue;
        };
        let Some((words, after)) = split_at_utf16(from, length) else { continue };
        rest = after;
        position = offset + length;
        content.push_text(before);
        read_entity(entity, words, me, content);
    }
    content.push_text(rest);
}

/// Appends the `words` that an entity, or a span of rich text, covers.
pub(crate) fn read_entity(entity: &Value, words: &str, me: &BotUser, content: &mut Content) {
    let kind = entity["type"].as_str().unwrap_or_default();
    if matches!(kind, "mention" | "bot_command")
        && let Some((command, name)) = words.split_once('@')
    {
        if name.eq_ignore_ascii_case(&me.username) {
            content.segments.push(mention_of(me));
            content.push_text(command);
        } else {
            // Telegram gives no id for a username, but a bot's username always ends in "bot".
            content.mentions_other_bot |=
                !command.is_empty() || name.to_ascii_lowercase().ends_with("bot");
            content.push_text(words);
        }
    } else if let Some(id) = entity["user"]["id"].integer() {
        content.mentions_other_bot |= entity["user"]["is_bot"] == true && id != me.id;
        content
            .segments
            .push(Segment::Mention { user: id.to_string().into(), name: Some(words.into()) });
    } else if let Some(url) = entity["url"].as_str() {
        content.push_text(&format!("{words} ({url})"));
    } else {
        content.push_text(words);
    }
}

pub(crate) fn mention_of(me: &BotUser) -> Segment {
    Segment::Mention { user: me.id.to_string().into(), name: Some(me.username.clone()) }
}

/// Returns the offset and length, in UTF-16 units, of an entity that is more than a style.
fn span(entity: &Value) -> Option<(usize, usize, &Value)> {
    let kind = entity["type"].as_str()?;
    if !matches!(kind, "mention" | "text_mention" | "text_link" | "bot_command") {
        return None;
    }
    let offset = entity["offset"].integer()?.try_into().ok()?;
    let length = entity["length"].integer()?.try_into().ok()?;
    Some((offset, length, entity))
}

/// Splits `text` after `units` UTF-16 units. Returns `None` if that is past its end or inside a character.
fn split_at_utf16(text: &str, mut units: usize) -> Option<(&str, &str)> {
    let mut characters = text.chars();
    let mut bytes = 0;
    while units > 0 {
        let character = characters.next()?;
        units = units.checked_sub(character.len_utf16())?;
        bytes += character.len_utf8();
    }
    text.split_at_checked(bytes)
}

#[cfg(test)]
mod tests {
    use claw_protocol::readable;
    use serde_json::json;

    use super::*;

    #[test]
    fn no_entity_loses_or_repeats_a_word() {
        let me =
            BotUser { id: 10001, username: "test_bot".into(), can_read_all_group_messages: true };
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let text: String =
                (0..8).map(|_| ["😀", "值", "a", " ", "@test_bot"][random.usize(..5)]).collect();
            let mut number = || if random.u8(..20) == 0 { i64::MAX } else { random.i64(0..20) };
            let entities: Vec<_> = (0..4)
                .map(|_| {
                    json!({
                        "type": "text_link",
                        "offset": number(),
                        "length": number(),
                        "url": "u",
                    })
                })
                .collect();
            let mut content = Content::default();
            read(&text, &entities, &me, &mut content);
            assert_eq!(readable(&content.segments).replace(" (u)", ""), text);
        }
    }
}
