//! Turning received blocks into mrkdwn. See <https://docs.slack.dev/reference/block-kit/blocks>.
//!
//! Blocks and elements are read by their fields rather than by their type, so that a new type keeps its words.

use claw_protocol::{
    Segment,
    adapter::json::{Lenient as _, join},
    readable,
};
use serde_json::Value;

use crate::mrkdwn::escape;

/// The fields that hold words or further blocks, in the order in which they are shown.
const CONTENT_FIELDS: &[&str] = &[
    "title",
    "rich_text_title",
    "subtitle",
    "name",
    "label",
    "caption",
    "text",
    "body",
    "description",
    "alt_text",
    "fields",
    "details",
    "output",
    "hint",
    "child_blocks",
    "tasks",
    "block",
    "items",
    "chart",
    "series",
    "segments",
    "data",
    "element",
    "placeholder",
    "options",
    "accessory",
    "actions",
    "sources",
];
/// The fields that hold a link, in order of preference.
const LINK_FIELDS: &[&str] = &["url", "title_url", "video_url", "image_url"];

/// Returns a list of blocks as mrkdwn, with a line for each. A block that has no text is shown by its type.
pub(crate) fn read<'a>(blocks: impl IntoIterator<Item = &'a Value>) -> String {
    let blocks = blocks.into_iter().filter(|block| block.is_object());
    let lines = blocks.map(|block| match (read_node(block), block["type"].as_str()) {
        (words, _) if !words.trim().is_empty() => words,
        (_, Some("divider" | "rich_text")) => String::new(),
        (_, kind) => escape(&readable([&Segment::unreadable(kind.unwrap_or("block"))])),
    });
    join(lines, "\n")
}

/// Returns a block, an element, a text object or a list of them as mrkdwn.
fn read_node(value: &Value) -> String {
    match value {
        Value::Array(items) => join(items.iter().map(read_node), "\n"),
        Value::Object(_) => read_inline(value).unwrap_or_else(|| read_container(value)),
        _ => escape(&value.text()),
    }
}

/// Reads an element that is part of a line, such as a mention, and writes it as a message's `text` would. Returns
/// `None` for any other element.
fn read_inline(element: &Value) -> Option<String> {
    let field = |key: &str| element[key].as_str().map(escape);
    Some(match element["type"].as_str()? {
        "mrkdwn" => element["text"].as_str()?.into(),
        "text" => field("text")?,
        "user" | "canvas_user_mention" => format!("<@{}>", field("user_id")?),
        "channel" => format!("<#{}>", field("channel_id")?),
        "usergroup" => format!("<!subteam^{}>", field("usergroup_id")?),
        "broadcast" => format!("<!{}>", field("range")?),
        "emoji" => format!(":{}:", field("name")?),
        "date" => field("fallback").unwrap_or_else(|| read_node(&element["timestamp"])),
        _ => return None,
    })
}

/// Reads a block or an element from whichever of the known fields it has.
fn read_container(block: &Value) -> String {
    let mut lines: Vec<_> = CONTENT_FIELDS.iter().map(|&key| read_node(&block[key])).collect();
    lines.push(read_elements(block));
    lines.extend(block["rows"].items().iter().map(row));
    let words = join(lines, "\n");
    // The value of a button is meant for its app. That of a chart's point or a table's cell is meant for people.
    let value = &block["value"];
    let words = if words.is_empty() || (value.is_number() && block["text"].is_null()) {
        join([words, read_node(value)], ": ")
    } else {
        words
    };
    let link = escape(&block.first_text(LINK_FIELDS));
    match (words.as_str(), link.as_str()) {
        ("", "") => read_node(&block["fallback"]),
        (_, "") => words,
        _ if words.is_empty() || words == link => link,
        _ => format!("{words} ({link})"),
    }
}

/// Reads the children of `block`, and lays them out as its type requires.
fn read_elements(block: &Value) -> String {
    let parts = block["elements"].items().iter().map(read_node);
    match block["type"].as_str().unwrap_or_default() {
        "rich_text_section" => parts.collect(),
        "rich_text_quote" => format!("&gt; {}", parts.collect::<String>()),
        "rich_text_preformatted" => format!("```{}```", parts.collect::<String>()),
        "rich_text_list" if block["style"] == "ordered" => {
            join((1..).zip(parts).map(|(number, item)| format!("{number}. {item}")), "\n")
        }
        "rich_text_list" => join(parts.map(|item| format!("• {item}")), "\n"),
        "context" | "actions" => join(parts, " | "),
        _ => join(parts, "\n"),
    }
}

/// Returns a table's row as one line. An empty cell keeps its place.
fn row(row: &Value) -> String {
    let cells: Vec<_> = row.items().iter().map(|cell| read_node(cell).replace('\n', " ")).collect();
    format!("| {} |", cells.join(" | "))
}
