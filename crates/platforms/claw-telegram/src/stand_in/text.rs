//! Parses a text as Telegram does.

use serde_json::{Value, json};

use super::methods::Refusal;

const TAGS: [&str; 11] =
    ["a", "b", "blockquote", "code", "em", "i", "pre", "s", "strong", "tg-spoiler", "u"];

/// Returns the entities of what a person wrote.
pub(super) fn entities(text: &str) -> Value {
    let mut end = 0;
    let entity = |word: &str| {
        let offset = end;
        let length = word.encode_utf16().count();
        end += length + 1;
        let kind = match word.chars().next()? {
            '@' => "mention",
            '/' => "bot_command",
            _ => return None,
        };
        Some(json!({ "type": kind, "offset": offset, "length": length }))
    };
    text.split(' ').filter_map(entity).collect()
}

/// Returns what people read of a bot's text, and whether it pings.
pub(super) fn read(arguments: &Value) -> Result<(String, bool), Refusal> {
    let source = arguments["text"].as_str().unwrap_or_default();
    let parsed = if arguments["parse_mode"] == "HTML" {
        html(source)
    } else {
        plain(source, &arguments["entities"])
    };
    let Parsed { units, is_code, links_user } =
        parsed.ok_or(Refusal::bad("can't parse entities"))?;
    let text = String::from_utf16_lossy(&units);
    if text.trim().is_empty() {
        return Err(Refusal::bad("message text is empty"));
    }
    if units.len() > 4096 || source.len() > 32_768 {
        return Err(Refusal::bad("message is too long"));
    }
    let is_word = |at: usize| {
        units
            .get(at)
            .and_then(|&unit| u8::try_from(unit).ok())
            .is_some_and(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let mentions = units.iter().zip(is_code).enumerate().any(|(at, (&unit, is_code))| {
        unit == u16::from(b'@')
            && !is_code
            && is_word(at + 1)
            && !at.checked_sub(1).is_some_and(is_word)
            && !ends_in_path(&units[..at])
    });
    Ok((text, mentions || links_user))
}

/// Returns whether `units` end in the path of a URL. Telegram makes no mention of a name there.
fn ends_in_path(units: &[u16]) -> bool {
    let word = units.rsplit(|unit| !(0x21..0x7f).contains(unit)).next().unwrap_or_default();
    let word = String::from_utf16_lossy(word);
    word.match_indices("https://").any(|(at, _)| {
        let (before, url) = word.split_at(at);
        !before.ends_with(char::is_alphanumeric) && url.matches('/').count() > 2
    })
}

#[cfg(any(test, fuzzing))]
impl crate::render::Text {
    /// Returns what [`read`] makes of it, or the description of the refusal.
    pub(crate) fn read(&self) -> Result<(String, bool), String> {
        read(&json!(self)).map_err(|refusal| refusal.description)
    }
}

#[derive(Default)]
struct Parsed {
    units: Vec<u16>,
    /// Whether each unit is in code.
    is_code: Vec<bool>,
    links_user: bool,
}

fn plain(source: &str, entities: &Value) -> Option<Parsed> {
    let units: Vec<_> = source.encode_utf16().collect();
    let mut parsed = Parsed { is_code: vec![false; units.len()], units, links_user: false };
    for entity in entities.as_array().into_iter().flatten() {
        let offset = entity["offset"].as_u64()? as usize;
        let length = entity["length"].as_u64()? as usize;
        parsed.is_code.get_mut(offset..)?.get_mut(..length)?.fill(entity["type"] == "code");
        parsed.links_user |= entity["url"].as_str().is_some_and(|url| url.starts_with("tg:"));
    }
    Some(parsed)
}

fn html(mut rest: &str) -> Option<Parsed> {
    let mut parsed = Parsed::default();
    let mut open = Vec::new();
    while let Some(first) = rest.chars().next() {
        let after = rest.strip_prefix(first)?;
        let (character, remaining) = match first {
            '<' => {
                let (tag, after_tag) = after.split_once('>')?;
                rest = after_tag;
                if let Some(name) = tag.strip_prefix('/') {
                    open.pop().filter(|last| *last == name)?;
                } else {
                    let name = tag.split(' ').next().filter(|name| TAGS.contains(name))?;
                    let nests_badly = open.contains(&"code")
                        || (matches!(name, "a" | "blockquote") && open.contains(&name));
                    if nests_badly {
                        return None;
                    }
                    open.push(name);
                    parsed.links_user |= tag.contains("\"tg:");
                }
                continue;
            }
            '&' => {
                let (name, after) = after.split_once(';')?;
                let known = [("lt", '<'), ("gt", '>'), ("amp", '&'), ("quot", '"')];
                let (_, character) = known.into_iter().find(|(known, _)| *known == name)?;
                (character, after)
            }
            '>' => return None,
            _ => (first, after),
        };
        rest = remaining;
        parsed.units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
        parsed.is_code.resize(parsed.units.len(), open.contains(&"code") || open.contains(&"pre"));
    }
    open.is_empty().then_some(parsed)
}
