//! Reading a text together with its entities.

use claw_protocol::{Message, Segment};

use crate::wire::{Entity, EntityKind, Me};

/// Appends `text` to `message`. An entity that does not fit the text is passed over, and its words stay.
pub(crate) fn read(text: String, mut entities: Vec<Entity>, me: &Me, message: &mut Message) {
    entities.retain(|entity| !matches!(entity.kind, EntityKind::Other));
    if entities.is_empty() {
        message.segments.extend((!text.is_empty()).then_some(Segment::Text(text)));
        return;
    }
    entities.sort_by_key(|entity| entity.offset);
    let (mut rest, mut position) = (text.as_str(), 0);
    for entity in entities {
        let Some((before, from)) =
            entity.offset.checked_sub(position).and_then(|gap| split(rest, gap))
        else {
            continue;
        };
        let Some((words, after)) = split(from, entity.length) else { continue };
        (rest, position) = (after, entity.offset + entity.length);
        push(message, before);
        read_one(entity, words, me, message);
    }
    push(message, rest);
}

fn read_one(entity: Entity, words: &str, me: &Me, message: &mut Message) {
    match (entity, words.split_once('@')) {
        (
            Entity { kind: EntityKind::Mention | EntityKind::BotCommand, .. },
            Some((command, name)),
        ) => {
            if name.eq_ignore_ascii_case(&me.username) {
                let name = Some(me.username.clone());
                message.segments.push(Segment::Mention { user: me.id.to_string().into(), name });
                push(message, command);
            } else {
                // Telegram gives no id for a username, but it makes those of bots end alike.
                message.mentions_other_bot |=
                    !command.is_empty() || name.to_ascii_lowercase().ends_with("bot");
                push(message, words);
            }
        }
        (Entity { kind: EntityKind::TextMention, user: Some(user), .. }, _) => {
            message.mentions_other_bot |= user.is_bot && user.id != me.id;
            message.segments.push(Segment::Mention {
                user: user.id.to_string().into(),
                name: Some(words.into()),
            });
        }
        (Entity { kind: EntityKind::TextLink, url: Some(url), .. }, _) => {
            push(message, &format!("{words} ({url})"))
        }
        _ => push(message, words),
    }
}

fn push(message: &mut Message, text: &str) {
    match message.segments.last_mut() {
        Some(Segment::Text(last)) => last.push_str(text),
        _ if text.is_empty() => {}
        _ => message.segments.push(Segment::text(text)),
    }
}

/// Splits `text` after so many UTF-16 units, unless that is past its end or inside a character.
fn split(text: &str, mut units: usize) -> Option<(&str, &str)> {
    let (mut characters, mut bytes) = (text.chars(), 0);
    while units > 0 {
        let character = characters.next()?;
        units = units.checked_sub(character.len_utf16())?;
        bytes += character.len_utf8();
    }
    text.split_at_checked(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_entity_loses_or_repeats_a_word() {
        let me = Me { id: 10001, username: "test_bot".into(), can_read_all_group_messages: true };
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let text: String =
                (0..8).map(|_| ["😀", "值", "a", " ", "@test_bot"][random.usize(..5)]).collect();
            let mut number = || if random.u8(..20) == 0 { usize::MAX } else { random.usize(..20) };
            let entities = (0..4).map(|_| Entity {
                kind: EntityKind::TextLink,
                offset: number(),
                length: number(),
                url: Some("u".into()),
                user: None,
            });
            let mut message = Message::new("1", Vec::new());
            read(text.clone(), entities.collect(), &me, &mut message);
            assert_eq!(message.text().replace(" (u)", ""), text);
        }
    }
}
