//! Share cards, which QQ writes as JSON or as XML, and the buttons under a bot's message.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::{Segment, adapter};
use serde_json::Value;

use super::truncate;
use crate::limits::{MAX_CARD_CHARS, MAX_LINE_CHARS};

/// Where a JSON card keeps its link, the most direct first. A mini app's `url` only opens QQ's own viewer.
const LINK_KEYS: [&str; 5] = ["qqdocurl", "jumpUrl", "jump_url", "url", "musicUrl"];

/// Returns a card whose parts are cut to their limits, or `None` if all of them are blank.
pub(super) fn card(title: &str, text: &str, link: &str) -> Option<Segment> {
    if [title, text, link].iter().all(|part| part.trim().is_empty()) {
        return None;
    }
    let title = truncate(title, MAX_LINE_CHARS);
    let text = truncate(text, MAX_CARD_CHARS);
    let link = truncate(link, MAX_CARD_CHARS);
    Some(Segment::card(&title, &text, &link))
}

/// Reads a JSON card. Each app has its own layout, as one object under `meta`, but they share most of their keys.
pub(super) fn json(source: &str) -> Option<Segment> {
    let root = adapter::json::parse(source.as_bytes())?;
    let views = root["meta"].as_object().into_iter().flat_map(|views| views.values());
    let first_text = |keys: &[&str]| {
        let mut values = keys.iter().flat_map(|key| views.clone().map(move |view| &view[*key]));
        values.find_map(text_of).unwrap_or_default()
    };
    // The text of a group announcement is in Base64.
    let is_encoded = first_text(&["encode"]) == "1";
    let decoded = |text: String| match BASE64_STANDARD.decode(&text) {
        Ok(bytes) if is_encoded => String::from_utf8_lossy(&bytes).into_owned(),
        _ => text,
    };

    let mut title = decoded(first_text(&["title", "nickname", "name", "source"]));
    let mut text = vec![decoded(first_text(&["desc", "text", "contact", "address", "summary"]))];
    // The preview of a merged forward has a line for each message, which begins with its author.
    let news = views.clone().filter_map(|view| view["news"].as_array()).flatten();
    text.extend(news.filter_map(|line| text_of(&line["text"])));
    text.push(coordinates(&first_text(&["lat"]), &first_text(&["lng"])));
    text.retain(|part| !part.is_empty());
    if title.is_empty() {
        title = text_of(&root["prompt"]).unwrap_or_default();
    }
    card(&title, &text.join("; "), &first_text(&LINK_KEYS))
}

/// Reads an XML card, as older clients send.
pub(super) fn xml(source: &str) -> Option<Segment> {
    let document = roxmltree::Document::parse(source.trim()).ok()?;
    let root = document.root_element();
    let is_shown =
        |node: &roxmltree::Node<'_, '_>| matches!(node.tag_name().name(), "title" | "summary");
    let mut lines = root.descendants().filter(is_shown).filter_map(|node| node.text());
    let title = lines.next().or(root.attribute("brief")).unwrap_or_default();
    card(title, &lines.collect::<Vec<_>>().join("; "), root.attribute("url").unwrap_or_default())
}

/// Returns the labels of a keyboard's `rows`.
pub(super) fn labels(rows: &Value) -> String {
    let rows = rows.as_array().into_iter().flatten();
    let buttons = rows.filter_map(|row| row["buttons"].as_array()).flatten();
    let labels: Vec<_> =
        buttons.filter_map(|button| text_of(&button["render_data"]["label"])).collect();
    labels.join(", ")
}

/// Describes a position. The result is empty unless both coordinates are known.
pub(super) fn coordinates(latitude: &str, longitude: &str) -> String {
    if latitude.is_empty() || longitude.is_empty() {
        return String::new();
    }
    format!("latitude {latitude}, longitude {longitude}")
}

/// Returns a string that is not blank, or a number as text.
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
