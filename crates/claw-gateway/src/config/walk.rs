//! Checks the file's tree against the schema, in one pass. Nothing here knows a key by name.

use std::path::PathBuf;

use claw_protocol::Secret;
use serde_json::{Map, Value};

use super::{
    Env,
    env::{expand, resolve_path, variable},
    masking::{is_ordinary, url_secrets},
    redacted::refuse_marks,
    report::{KeyPath, Report},
    scalar::{self, did_you_mean, expected},
    shape::Shape,
    tree::{Entry, Kind, Node, odd_space, shown_key},
};
use crate::error::Problem;

/// The most sections that are suggested for a misplaced key.
const MAX_SUGGESTED_SECTIONS: usize = 6;

/// Turns a tree into JSON of the types that the schema asks for, and notes all that is wrong on the way.
pub(super) struct Walk<'a> {
    root: Shape<'a>,
    /// Without an environment, values that need one are not checked.
    env: Option<Env<'a>>,
    folder: PathBuf,
    pub(super) report: Report,
    pub(super) secrets: Vec<Secret>,
    /// Values that stand where a secret may stand, but are ordinary settings.
    pub(super) ordinary: Vec<Secret>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(root: Shape<'a>, env: Option<Env<'a>>, folder: PathBuf) -> Self {
        Self {
            root,
            env,
            folder,
            report: Report::default(),
            secrets: Vec::new(),
            ordinary: Vec::new(),
        }
    }

    /// Returns `None` for a value that was refused.
    pub(super) fn value(&mut self, node: &Node, shape: Shape<'a>, at: &KeyPath) -> Option<Value> {
        let forms = shape.forms();
        let of_type =
            |name| forms.iter().copied().filter(move |form| form.is(name) || form.is_any());
        let value = match &node.kind {
            Kind::Scalar { text, quoted } => return self.scalar(text, *quoted, &forms, at),
            Kind::Null if of_type("null").next().is_some() => Some(Value::Null),
            Kind::Null if of_type("object").next().is_some() => Some(Map::new().into()),
            Kind::Null => of_type("array").next().map(|_| Value::Array(Vec::new())),
            Kind::List(items) => of_type("array").next().map(|form| {
                let items = items.iter().enumerate().filter_map(|(index, item)| {
                    let at = at.index(index);
                    self.report.lines.insert(at.clone(), item.line);
                    self.value(item, form.items(), &at)
                });
                items.collect()
            }),
            Kind::Map(entries) => {
                let form = of_type("object").min_by_key(|&form| count_mismatches(entries, form));
                form.map(|form| self.section(entries, form, at))
            }
        };
        if value.is_none() {
            self.report.add(at, format_args!("must be {}", expected(&forms)));
        }
        value
    }

    fn section(&mut self, entries: &[Entry], form: Shape<'a>, at: &KeyPath) -> Value {
        let mut section = Map::new();
        for Entry { key, line, value, .. } in entries {
            let Some(shape) = form.property(key) else {
                // As in Compose files, `x-` keys at the top are a place to keep anchors.
                if *at != KeyPath::default() || !key.starts_with("x-") {
                    let shown = shown_key(key);
                    let advice = self.advice(key, form);
                    let message = format!("{at}: unknown key `{shown}`{advice}");
                    self.report.problems.push(Problem::new(*line, message));
                }
                continue;
            };
            let at = at.key(key);
            self.report.lines.insert(at.clone(), *line);
            let secrets_before = self.secrets.len();
            let Some(read) = self.value(value, shape, &at) else { continue };
            // Only a key that the user chose can be ordinary. One that the schema calls secret is secret, whatever it
            // holds.
            let is_chosen_by_user = form.keyword("properties").get(key).is_none();
            if is_chosen_by_user && is_ordinary_entry(key, value, &read) {
                self.ordinary.extend(self.secrets.drain(secrets_before..));
            }
            section.insert(key.clone(), read);
        }
        section.into()
    }

    /// Returns a hint to append to the message about an unknown key.
    fn advice(&self, key: &str, form: Shape<'a>) -> String {
        // Problems beyond this number are not shown, and advice for them would only make a huge wrong file slow.
        if self.report.problems.len() > super::ConfigError::MAX_SHOWN {
            return String::new();
        }
        if let Some(hint) = odd_space(key) {
            return hint;
        }
        if key.contains([':', '：', '=', ' ']) {
            return "; write `key: value`, with an ASCII colon and a space after it".to_owned();
        }
        let known = || form.properties().map(|(name, _)| name);
        let spelling = did_you_mean(key, known());
        let mut sections = self.root.sections_with(key);
        sections.truncate(MAX_SUGGESTED_SECTIONS);
        match (sections.join(" or "), spelling) {
            (sections, spelling) if !sections.is_empty() => {
                format!("; it belongs in {sections}{spelling}")
            }
            (_, spelling) if !spelling.is_empty() => spelling,
            _ => format!("; the keys here are: {}", known().collect::<Vec<_>>().join(", ")),
        }
    }

    fn scalar(
        &mut self,
        text: &str,
        quoted: bool,
        forms: &[Shape<'a>],
        at: &KeyPath,
    ) -> Option<Value> {
        refuse_marks(text).map_err(|error| self.report.add(at, error)).ok()?;
        let expanded = match expand(text, self.env.unwrap_or(&|_| Some(String::new()))) {
            Ok(expanded) if self.env.is_none() && !expanded.values.is_empty() => return None,
            Ok(expanded) => expanded,
            Err(errors) => {
                errors.iter().for_each(|error| self.report.add(at, error));
                return None;
            }
        };
        let mut text = expanded.text;
        self.secrets.extend(url_secrets(&text).into_iter().map(Secret::from));
        if forms.iter().any(|form| form.secret) {
            // With `Bearer ${KEY}`, a provider may echo the key alone, so each variable's value is masked too.
            self.secrets.extend(expanded.values.into_iter().map(Secret::from));
            self.secrets.extend([text.as_str(), text.trim()].map(Secret::from));
        }
        let is_path = forms.iter().any(|form| form.keyword("format") == "path");
        if let Some(env) = self.env.filter(|_| is_path) {
            let path = resolve_path(&text, &self.folder, env);
            let path = path.map_err(|error| self.report.add(at, error)).ok()?;
            text = path.to_string_lossy().into_owned();
        }
        scalar::read(&text, quoted, forms).map_err(|error| self.report.add(at, error)).ok()
    }
}

/// Returns whether an entry of a map such as `env` is no secret, going by its key and the variables that it reads.
fn is_ordinary_entry(key: &str, written: &Node, read: &Value) -> bool {
    let (Kind::Scalar { text, .. }, Value::String(value)) = (&written.kind, read) else {
        return false;
    };
    let variables = text.split("${").skip(1).filter_map(variable).map(|(name, _)| name);
    url_secrets(value).is_empty() && variables.chain([key]).all(|name| is_ordinary(name, value))
}

/// Counts the entries that do not fit `form`, to choose among the variants of an enum.
fn count_mismatches(entries: &[Entry], form: Shape<'_>) -> usize {
    let fits = |entry: &Entry| match (form.property(&entry.key), &entry.value.kind) {
        (Some(tag), Kind::Scalar { text, .. }) if !tag.choices().is_empty() => {
            tag.choices().iter().any(|choice| choice == text)
        }
        (shape, _) => shape.is_some(),
    };
    entries.iter().filter(|entry| !fits(entry)).count()
}
