//! Summarising the parts of a message that are neither text nor a file.

use claw_protocol::{
    Segment,
    adapter::json::{Lenient as _, join},
};
use serde_json::Value;

/// The fields of a component that hold text.
const TEXT_FIELDS: [&str; 5] = ["content", "label", "placeholder", "description", "url"];
/// The fields of a component that hold further components.
const CHILD_FIELDS: [&str; 8] =
    ["components", "component", "accessory", "options", "groups", "items", "media", "file"];

/// Summarises the stickers, poll, embeds, components and invitation of `message`.
pub(crate) fn of(message: &Value) -> Vec<Segment> {
    let stickers = message["sticker_items"].items().iter();
    let mut segments: Vec<_> =
        stickers.map(|sticker| summary("sticker", sticker["name"].text().into())).collect();
    if !message["poll"].is_null() {
        segments.push(summary("poll", poll(&message["poll"])));
    }
    let content = message["content"].text();
    segments.extend(message["embeds"].items().iter().filter_map(|item| embed(item, &content)));
    if !message["components"].items().is_empty() {
        segments.push(summary("card", components(&message["components"])));
    }
    if message["activity"].is_object() {
        segments.push(summary("activity invitation", message["application"]["name"].text().into()));
    }
    if message["shared_client_theme"].is_object() {
        segments.push(Segment::unreadable("client theme"));
    }
    segments
}

fn summary(kind: &str, summary: String) -> Segment {
    if summary.is_empty() {
        Segment::unreadable(kind)
    } else {
        Segment::Other { kind: kind.into(), summary }
    }
}

fn poll(poll: &Value) -> String {
    let words = |media: &Value| join([media["emoji"]["name"].text(), media["text"].text()], " ");
    let answers = poll["answers"].items().iter().map(|answer| words(&answer["poll_media"]));
    join([words(&poll["question"]), join(answers, " / ")], " | ")
}

/// Summarises an embed. Returns `None` for a preview that only repeats a link in `content`.
fn embed(embed: &Value, content: &str) -> Option<Segment> {
    let mut lines =
        vec![embed["author"]["name"].text().into_owned(), embed["description"].text().into()];
    let fields = embed["fields"].items().iter();
    lines.extend(fields.map(|field| join([field["name"].text(), field["value"].text()], ": ")));
    lines.push(components(&embed["components"]));
    lines.push(embed["footer"]["text"].text().into());
    let text = join(lines, "\n");
    let title = embed["title"].text();
    let linked = [embed, &embed["image"], &embed["video"], &embed["audio"], &embed["thumbnail"]];
    let link = linked.into_iter().find_map(|part| part["url"].as_str()).unwrap_or_default();
    match (title.is_empty() && text.is_empty(), link) {
        (true, "") => Some(Segment::unreadable("embed")),
        (true, _) if content.contains(link) => None,
        _ => Some(Segment::card(&title, &text, link)),
    }
}

/// Returns the text in a list of components. They are read by their fields rather than by their type, so that the text
/// of a new type is kept too.
fn components(list: &Value) -> String {
    let lines = list.items().iter().flat_map(|component| {
        let words = join(TEXT_FIELDS.map(|key| component[key].text()), " ");
        [words].into_iter().chain(CHILD_FIELDS.map(|key| components(&component[key])))
    });
    join(lines, "\n")
}
