//! Reads cards, both in their original JSON and in the simplified form that events carry.

use claw_protocol::{Segment, readable};
use serde_json::Value;

use super::{Reader, decoded, scalar};
use crate::{list, text};

/// The kind of [`Segment::card`].
const CARD: &str = "card";
/// The keys under which a card and its elements keep their content, in reading order.
const CONTENT_KEYS: [&str; 13] = [
    "header", "title", "subtitle", "body", "text", "content", "label", "fields", "elements",
    "columns", "actions", "options", "extra",
];
/// The JSON pointers at which a card and its elements keep a link.
const LINK_PATHS: [&str; 5] = ["/href", "/url", "/default_url", "/multi_url/url", "/card_link/url"];
/// How Feishu's placeholder text begins. It replaces a card that Feishu cannot simplify.
const PLACEHOLDERS: [&str; 2] = ["请升级至最新版本客户端", "Please upgrade"];

/// Returns whether `segments` include a card. The API may have more of that card than the event had.
pub(crate) fn has_card(segments: &[Segment]) -> bool {
    segments.iter().any(|segment| matches!(segment, Segment::Other { kind, .. } if kind == CARD))
}

impl Reader<'_> {
    /// Reads a card. A bot writes its own cards, so their text counts as the bot's message. A person can only forward a
    /// card, so its text does not count as theirs.
    pub(super) fn card(&mut self, content: &Value, is_from_bot: bool) {
        let original = decoded(&content["user_dsl"]);
        let card = if original.is_object() { &*original } else { content };
        let is_original =
            ["schema", "config", "header", "body"].iter().any(|key| card.get(key).is_some());

        let mut body = Reader::new(self.message, self.mentions);
        let mut links = Vec::new();
        body.collect_node(card, &mut links);
        let words = readable(&body.segments);
        let is_placeholder = |line: &str| PLACEHOLDERS.iter().any(|start| line.starts_with(start));
        let is_blank = words.is_empty() && links.is_empty();
        let is_unreadable = is_blank || (!is_original && words.lines().any(is_placeholder));

        if is_from_bot {
            if !is_unreadable {
                self.segments = body.segments;
                for link in &links {
                    self.new_line();
                    self.text(link);
                }
            }
            self.add_missing_mentions();
        }
        if is_unreadable {
            self.segments.push(Segment::unreadable(CARD));
        } else if !is_from_bot {
            let (title, text) = words.split_once('\n').unwrap_or((&words, ""));
            self.segments.push(Segment::card(title, text, &links.join(" ")));
        } else if !is_original {
            // An empty card marks the message, so that the original is fetched later. See `has_card`.
            self.segments.push(Segment::card("", "", ""));
        }
    }

    /// Collects the text and the links of a part of a card. The JSON parser's depth limit also limits this recursion.
    fn collect_node<'v>(&mut self, node: &'v Value, links: &mut Vec<&'v str>) {
        match node {
            Value::String(words) if !words.is_empty() => {
                self.new_line();
                self.markdown(words, false);
            }
            Value::Array(nodes) => nodes.iter().for_each(|node| self.collect_node(node, links)),
            Value::Object(_) => self.collect_element(node, links),
            _ => {}
        }
    }

    fn collect_element<'v>(&mut self, node: &'v Value, links: &mut Vec<&'v str>) {
        match text(&node["tag"]).unwrap_or_default() {
            "at" | "person" => {
                if let Some(id) = text(&node["user_id"]) {
                    self.mention(id, text(&node["user_name"]));
                }
            }
            "img" | "img_combination" => {
                self.new_line();
                self.text("[image]");
            }
            "chart" => {
                self.new_line();
                self.text("[a chart that you cannot read]");
            }
            "table" => return self.table(node),
            _ => {}
        }
        for key in CONTENT_KEYS {
            self.collect_node(&node[key], links);
        }
        // A card in several languages says the same in each, so the first is enough.
        for (translations, plain) in [("i18n", "content"), ("i18n_elements", "elements")] {
            let mut languages = node[translations]
                .as_object()
                .into_iter()
                .flat_map(|by_language| by_language.values());
            if let Some(first) = languages.next().filter(|_| node[plain].is_null()) {
                self.collect_node(first, links);
            }
        }
        // A card that is made from a template brings only the values that fill it.
        if let Some(variables) = node["data"]["template_variable"].as_object() {
            variables.values().for_each(|value| self.collect_node(value, links));
        }
        for holder in [node].into_iter().chain(list(&node["behaviors"])) {
            let found = LINK_PATHS.iter().filter_map(|path| text(holder.pointer(path)?));
            links.extend(found);
        }
    }

    fn table(&mut self, table: &Value) {
        let columns = list(&table["columns"]);
        let heading = |column: &Value| {
            text(&column["display_name"]).or(text(&column["name"])).unwrap_or_default().to_owned()
        };
        self.new_line();
        self.text(&columns.iter().map(heading).collect::<Vec<_>>().join(" | "));
        for row in list(&table["rows"]) {
            let cells = columns.iter().filter_map(|column| row.get(text(&column["name"])?));
            let shown = |cell: &Value| scalar(cell).map_or_else(|| cell.to_string(), String::from);
            self.new_line();
            self.text(&cells.map(shown).collect::<Vec<_>>().join(" | "));
        }
    }
}
