//! Compares a release's config schema with the one that the binary prints.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;
use serde_json::Value;

use super::git;
use crate::schema::{Binary, COMMITTED, Checker as _};

/// A key's path, and one thing that it takes.
type Key = (String, Takes);

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
enum Takes {
    /// The key exists.
    Something,
    /// Any value of this JSON type.
    Type(String),
    /// This value, as JSON.
    Value(String),
}

/// Returns the keys of the release `commit`, and their types and fixed values, that `claw` does not take.
pub(super) fn lost(root: &Path, commit: &str, claw: &Path) -> Result<Vec<String>> {
    let released = git(root, &["show", &format!("{commit}:{COMMITTED}")])?;
    let current = Binary(claw.to_owned()).schema()?;
    Ok(compare(&serde_json::from_str(&released)?, &serde_json::from_str(&current)?))
}

fn compare(released: &Value, current: &Value) -> Vec<String> {
    let current = keys(current);
    let has = |path: &str, takes: Takes| current.contains(&(path.to_owned(), takes));
    let has_type = |path: &str, name: &str| has(path, Takes::Type(name.to_owned()));
    let mut lost = Vec::new();
    for (path, takes) in keys(released) {
        match &takes {
            _ if has(&path, takes.clone()) => {}
            Takes::Something => lost.push(format!("the key `{path}`")),
            _ if !has(&path, Takes::Something) => {}
            Takes::Type(name) if name == "integer" && has_type(&path, "number") => {}
            Takes::Type(name) => lost.push(format!("the type {name} for `{path}`")),
            Takes::Value(value) if value.starts_with('"') && has_type(&path, "string") => {}
            Takes::Value(value) => lost.push(format!("the value {value} for `{path}`")),
        }
    }
    lost
}

fn keys(schema: &Value) -> BTreeSet<Key> {
    let mut walk = Walk { root: schema, open: Vec::new(), keys: BTreeSet::new() };
    walk.visit(schema, "");
    walk.keys
}

struct Walk<'a> {
    root: &'a Value,
    /// The references that are being followed, so that the walk ends even if a type contains itself.
    open: Vec<&'a str>,
    keys: BTreeSet<Key>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Value, path: &str) {
        let list = |name: &str| schema[name].as_array().into_iter().flatten();
        let mut add = |takes| self.keys.insert((path.to_owned(), takes));
        add(Takes::Something);
        let values: Vec<_> = list("enum").chain(schema.get("const")).collect();
        for value in &values {
            add(Takes::Value(value.to_string()));
        }
        if values.is_empty() {
            for name in list("type").chain([&schema["type"]]).filter_map(Value::as_str) {
                add(Takes::Type(name.to_owned()));
            }
        }

        if let Some(reference) =
            schema["$ref"].as_str().filter(|reference| !self.open.contains(reference))
            && let Some(target) = self.root.pointer(reference.trim_start_matches('#'))
        {
            self.open.push(reference);
            self.visit(target, path);
            self.open.pop();
        }
        for form in list("anyOf").chain(list("oneOf")).chain(list("allOf")) {
            self.visit(form, path);
        }
        let below =
            |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        for name in ["properties", "patternProperties"] {
            for (key, property) in schema[name].as_object().into_iter().flatten() {
                self.visit(property, &below(key));
            }
        }
        if let Some(any) =
            schema.get("additionalProperties").filter(|other_keys| **other_keys != false)
        {
            self.visit(any, &below("*"));
        }
        if let Some(items) = schema.get("items") {
            self.visit(items, &format!("{path}[]"));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema(account: Value) -> Value {
        json!({
            "properties": {"accounts": {"additionalProperties": {"items": {"$ref": "#/$defs/Account"}}}},
            "$defs": {"Account": {"properties": account}},
        })
    }

    fn released() -> Value {
        schema(json!({
            "id": {"type": ["string", "integer"]},
            "mode": {"oneOf": [{"type": "string", "const": "each"}, {"enum": ["collect"]}]},
            "token": {"type": "string"},
            "parent": {"$ref": "#/$defs/Account"},
        }))
    }

    #[test]
    fn a_lost_key_type_or_value_is_named() {
        let current = schema(json!({
            "id": {"type": "string"},
            "mode": {"type": "string", "enum": ["each", "steer"]},
            "parent": {"$ref": "#/$defs/Account"},
        }));
        assert_eq!(
            compare(&released(), &current),
            [
                "the type integer for `accounts.*[].id`",
                "the value \"collect\" for `accounts.*[].mode`",
                "the key `accounts.*[].token`",
            ]
        );
    }

    #[test]
    fn taking_more_is_no_break() {
        let current = schema(json!({
            "id": {"type": ["string", "number"]},
            "mode": {"type": "string"},
            "token": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "parent": {"$ref": "#/$defs/Account"},
            "new": {"type": "boolean"},
        }));
        assert_eq!(compare(&released(), &current), [""; 0]);
    }
}
