//! YAML as a tree that keeps line numbers and leaves scalars as they were typed.
//!
//! Only the schema knows whether `0012345` is a number, so no scalar is given a type here.

use std::{collections::HashMap, ops::Range, rc::Rc};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::{env::variable, source::decode};
use crate::error::Problem;

pub(super) const FULL_WIDTH_COLON: &str =
    "has a full-width colon (：) after its key; write an ASCII colon and a space";
/// The deepest nesting, aliases included.
pub(super) const MAX_DEPTH: usize = 32;
/// The largest document once aliases are expanded, in bytes of text plus [`NODE_WEIGHT`] a value.
pub(super) const MAX_WEIGHT: usize = 8 << 20;
const NODE_WEIGHT: usize = 32;

/// Noncharacters that stand in for the braces of `${VAR}`, which YAML does not allow bare inside `{}` or `[]`.
const BRACES: [char; 2] = ['\u{FDD0}', '\u{FDD1}'];

/// A parsed file.
pub(super) struct Document {
    /// The top node. After a syntax error, it holds what came before the error.
    pub(super) root: Rc<Node>,
    /// Whether the file was read to its end.
    pub(super) complete: bool,
    pub(super) problems: Vec<Problem>,
}

pub(super) struct Node {
    pub(super) line: usize,
    pub(super) kind: Kind,
    /// The characters of the file that a scalar is written in.
    pub(super) span: Range<usize>,
    weight: usize,
    depth: usize,
}

pub(super) enum Kind {
    Null,
    Scalar { text: String, quoted: bool },
    List(Vec<Rc<Node>>),
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) line: usize,
    /// The characters that the key is written in.
    pub(super) span: Range<usize>,
    pub(super) value: Rc<Node>,
}

/// A list or a map whose end has not come yet. A map's children are its keys and values in turn.
struct OpenCollection {
    line: usize,
    anchor: usize,
    is_map: bool,
    children: Vec<Rc<Node>>,
}

#[derive(Default)]
struct Builder {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Rc<Node>>,
    root: Option<Rc<Node>>,
    weight: usize,
    problems: Vec<Problem>,
}

pub(super) fn parse(bytes: &[u8]) -> Document {
    let mut builder = Builder::default();
    let result = decode(bytes).and_then(|text| builder.read(&hide_braces(&text)));
    let complete = result.is_ok();
    let mut problems = std::mem::take(&mut builder.problems);
    problems.extend(result.err());
    while !builder.open.is_empty() {
        builder.close();
    }
    Document {
        root: builder.root.unwrap_or_else(|| Node::new(1, Kind::Null, 0..0)),
        complete,
        problems,
    }
}

impl Node {
    /// Returns the value of `key`, if this is a map that has it.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let Kind::Map(entries) = &self.kind else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &*entry.value)
    }

    fn new(line: usize, kind: Kind, span: Range<usize>) -> Rc<Self> {
        let add = |(weight, depth): (usize, usize), key: &str, child: &Self| {
            (weight + key.len() + child.weight, depth.max(child.depth + 1))
        };
        let (weight, depth) = match &kind {
            Kind::Null => (0, 0),
            Kind::Scalar { text, .. } => (text.len(), 0),
            Kind::List(items) => items.iter().fold((0, 1), |sum, item| add(sum, "", item)),
            Kind::Map(entries) => {
                entries.iter().fold((0, 1), |sum, entry| add(sum, &entry.key, &entry.value))
            }
        };
        Rc::new(Self { line, kind, span, weight: weight + NODE_WEIGHT, depth })
    }
}

impl Builder {
    fn read(&mut self, text: &str) -> Result<(), Problem> {
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| {
                let at = error.marker();
                if let Some(line) = full_width_colon(text, at.line()) {
                    return Problem::new(line, FULL_WIDTH_COLON);
                }
                let info = error.info();
                let column = at.col() + 1;
                // The parser often fails only on the line after a special space, so both lines are searched.
                let mut near = text.lines().skip(at.line().saturating_sub(2)).take(2);
                let hint = near.find_map(odd_space).unwrap_or_default();
                Problem::new(at.line(), format!("not valid YAML at column {column}: {info}{hint}"))
            })?;
            self.event(event, span.start.line(), span.start.index()..span.end.index())
                .map_err(|message| Problem::new(span.start.line(), message))?;
        }
        Ok(())
    }

    fn event(&mut self, event: Event<'_>, line: usize, span: Range<usize>) -> Result<(), String> {
        let is_map = matches!(event, Event::MappingStart { .. });
        if let Event::Scalar { tag: Some(tag), .. }
        | Event::SequenceStart { tag: Some(tag), .. }
        | Event::MappingStart { tag: Some(tag), .. } = &event
            && !tag.is_yaml_core_schema()
        {
            return Err("tags are not supported; quote a value that starts with `!`".to_owned());
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let quoted = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let kind = match &*value {
                    "" | "~" | "null" | "Null" | "NULL" if !quoted => Kind::Null,
                    text => Kind::Scalar { text: restore_braces(text), quoted },
                };
                self.add(Node::new(line, kind, span), anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).ok_or("an alias cannot contain itself")?;
                self.add(Rc::clone(node), 0)
            }
            Event::UnresolvedAlias { .. } => Err("this alias has no anchor".to_owned()),
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.check_limits(NODE_WEIGHT, 1, false)?;
                self.open.push(OpenCollection {
                    line,
                    anchor: anchor_id,
                    is_map,
                    children: Vec::new(),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                self.close();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, node: Rc<Node>, anchor: usize) -> Result<(), String> {
        self.check_limits(node.weight, node.depth, matches!(node.kind, Kind::Null))?;
        self.attach(node, anchor);
        Ok(())
    }

    /// Counts a new node against the limits on size and depth, and refuses a second document.
    fn check_limits(&mut self, weight: usize, depth: usize, is_empty: bool) -> Result<(), String> {
        self.weight += weight;
        if self.open.is_empty() && self.root.is_some() && !is_empty {
            Err("a second YAML document starts here; remove the `---` above".to_owned())
        } else if self.open.len() + depth > MAX_DEPTH {
            Err(format!("is nested more than {MAX_DEPTH} deep"))
        } else if self.weight > MAX_WEIGHT {
            Err(format!("is larger than {MAX_WEIGHT} bytes once parsed and aliases are expanded"))
        } else {
            Ok(())
        }
    }

    fn attach(&mut self, node: Rc<Node>, anchor: usize) {
        // The parser numbers anchors from 1.
        if anchor != 0 {
            self.anchors.insert(anchor, Rc::clone(&node));
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if matches!(node.kind, Kind::Null) => {}
            None => self.root = Some(node),
        }
    }

    fn close(&mut self) {
        let Some(OpenCollection { line, anchor, is_map, children }) = self.open.pop() else {
            return;
        };
        let kind = if is_map { Kind::Map(self.entries(&children)) } else { Kind::List(children) };
        self.attach(Node::new(line, kind, 0..0), anchor);
    }

    /// Pairs keys with values, and adds what `<<` brings under keys that the map lacks.
    fn entries(&mut self, children: &[Rc<Node>]) -> Vec<Entry> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut seen = HashMap::new();
        for [key, value] in children.as_chunks().0 {
            let line = key.line;
            let Kind::Scalar { text, quoted } = &key.kind else {
                self.problems.push(Problem::new(line, "a key must be a name"));
                continue;
            };
            if let Some(first) = seen.insert(text.as_str(), line) {
                let message = format!("`{}` is already set on line {first}", shown_key(text));
                self.problems.push(Problem::new(line, message));
            } else if text != "<<" || *quoted {
                entries.push(Entry {
                    key: text.clone(),
                    line,
                    span: key.span.clone(),
                    value: Rc::clone(value),
                });
            } else if let Kind::List(maps) = &value.kind {
                merged.extend(maps.iter().map(|map| (line, map)));
            } else {
                merged.push((line, value));
            }
        }
        for (line, map) in merged {
            let Kind::Map(inherited) = &map.kind else {
                self.problems.push(Problem::new(line, "`<<` takes a section or a list of them"));
                continue;
            };
            let new = inherited.iter().filter(|entry| seen.insert(&entry.key, line).is_none());
            entries.extend(new.cloned());
        }
        entries
    }
}

/// Returns as much of `key` as is safe to print. A slip such as `{token:abc}` makes a secret part of a key.
pub(super) fn shown_key(key: &str) -> String {
    let name = key.split([':', '：', '=', ' ']).next().unwrap_or_default();
    if name.len() >= 16 && name.contains(|c: char| c.is_ascii_digit()) {
        format!("{}...", name.chars().take(3).collect::<String>())
    } else if name.len() < key.len() {
        format!("{name}...")
    } else {
        name.to_owned()
    }
}

/// Returns a hint if `text` has a space that YAML takes for a letter, as text from a web page or an IME may.
pub(super) fn odd_space(text: &str) -> Option<String> {
    let space = text.chars().find(|c| c.is_whitespace() && !c.is_ascii())?;
    Some(format!("; replace the special space U+{:04X} near here with a plain one", space as u32))
}

/// Returns the line that the parser has stumbled over on line `failed`, if its key ends in the colon that an IME writes.
///
/// YAML takes such a line for text, and fails only at the next line that has a key.
fn full_width_colon(text: &str, failed: usize) -> Option<usize> {
    let has_content = |(_, line): &(usize, &str)| !line.is_empty() && !line.starts_with('#');
    let lines: Vec<_> = (1..=failed).zip(text.lines().map(str::trim)).filter(has_content).collect();
    let has_colon = |line: &str| {
        let key = line.trim_start_matches("- ").split_once('：').map(|(key, _)| key.trim_end());
        key.is_some_and(|key| {
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        })
    };
    lines.iter().rev().take(2).rfind(|(_, line)| has_colon(line)).map(|(number, _)| *number)
}

/// Returns the line of the first of `paths` that the file has.
pub(crate) fn line_of(bytes: &[u8], paths: &[&[&str]]) -> Option<usize> {
    let root = parse(bytes).root;
    paths
        .iter()
        .find_map(|path| path.iter().try_fold(&*root, |node, key| node.get(key)))
        .map(|node| node.line)
}

/// Replaces the braces of each `${VAR}` with [`BRACES`].
fn hide_braces(mut text: &str) -> String {
    let [open, close] = BRACES;
    let mut out = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once("${") {
        out.push_str(before);
        text = after;
        if let Some((name, rest)) = variable(after) {
            out.push_str(&format!("${open}{name}{close}"));
            text = rest;
        } else {
            out.push_str("${");
        }
    }
    out + text
}

fn restore_braces(text: &str) -> String {
    let [open, close] = BRACES;
    text.replace(open, "{").replace(close, "}")
}
