//! The first step of the rewrite. It writes out references and `allOf`, and keeps only known, well-formed keywords.

use serde_json::{Value, json};

use super::{Detail, MAX_SCHEMA_BYTES, Schema, append_description, distinct, merge};

/// How much is written out before a schema counts as too large. A few references can stand for gigabytes.
const MAX_EXPANDED_BYTES: usize = 4 * MAX_SCHEMA_BYTES;
/// The size that is charged for each schema, on top of its texts and values.
const SCHEMA_OVERHEAD_BYTES: usize = 16;
/// How many schemas may lie inside one another, by nesting, reference or union.
const MAX_NESTING: usize = 64;

const BOUNDS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
/// These keywords help a model, but some providers refuse them. They are moved into the description.
const HINTS: [&str; 7] = [
    "format",
    "pattern",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "uniqueItems",
    "examples",
];

/// Expands one schema, within a limit on the size of the result.
pub(super) struct Expander<'a> {
    /// The whole schema, which references point into.
    root: &'a Value,
    detail: Detail,
    bytes_left: usize,
    /// The schemas that are being written out. A reference to one of them is recursive.
    ancestors: Vec<&'a Value>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(root: &'a Value, detail: Detail) -> Self {
        Self { root, detail, bytes_left: MAX_EXPANDED_BYTES, ancestors: Vec::new() }
    }

    /// Expands `source`, or returns `None` once the result is too large.
    ///
    /// In the result, `type` is a list, and `oneOf` has become `anyOf`.
    pub(super) fn expand(&mut self, source: &'a Value, depth: usize) -> Option<Schema> {
        self.charge(SCHEMA_OVERHEAD_BYTES)?;
        let mut schema = Schema::new();
        let types = types(source);
        if !types.is_empty() {
            schema.insert("type".into(), types.into());
        }
        let is_recursive = self.ancestors.iter().any(|ancestor| std::ptr::eq(*ancestor, source));
        if is_recursive || self.ancestors.len() == MAX_NESTING {
            append_description(
                &mut schema,
                "It has the same form as the value that it is part of.",
            );
            return Some(schema);
        }
        self.ancestors.push(source);
        self.copy_own_rules(source, &mut schema)?;
        if depth < self.detail.depth {
            self.expand_properties(source, depth, &mut schema)?;
            self.expand_items(source, depth, &mut schema)?;
        }
        if let Some(choices) = source["anyOf"].as_array().or(source["oneOf"].as_array()) {
            schema.insert("anyOf".into(), self.expand_each(choices, depth)?);
        }
        let parts = source["allOf"].as_array().into_iter().flatten();
        for part in self.target(source).into_iter().chain(parts) {
            merge(&mut schema, self.expand(part, depth)?);
        }
        self.ancestors.pop();
        Some(schema)
    }

    /// Copies the keywords that hold no further schemas.
    fn copy_own_rules(&mut self, source: &Value, schema: &mut Schema) -> Option<()> {
        let text = source["description"].as_str().unwrap_or_default();
        let (start, rest) = text.split_at(text.floor_char_boundary(self.detail.description_bytes));
        if !start.is_empty() {
            let mark = if rest.is_empty() { "" } else { "…" };
            schema.insert("description".into(), format!("{start}{mark}").into());
        }
        for keyword in HINTS {
            if let Some(value) = source.get(keyword) {
                let hint = format!("({keyword}: {})", value.as_str().unwrap_or(&value.to_string()));
                if hint.len() <= self.detail.description_bytes {
                    append_description(schema, &hint);
                }
            }
        }
        for keyword in BOUNDS.into_iter().filter(|keyword| source[keyword].is_number()) {
            schema.insert(keyword.into(), source[keyword].clone());
        }
        if !source["default"].is_null() {
            schema.insert("default".into(), source["default"].clone());
        }
        if let Some(only) = source.get("const") {
            schema.insert("enum".into(), json!([only]));
        } else if source["enum"].as_array().is_some_and(|values| !values.is_empty()) {
            schema.insert("enum".into(), source["enum"].clone());
        }
        if let Some(names) = source["required"].as_array() {
            schema.insert("required".into(), names.iter().filter_map(Value::as_str).collect());
        }
        self.charge(schema.values().map(|value| value.to_string().len()).sum())
    }

    fn expand_properties(
        &mut self,
        source: &'a Value,
        depth: usize,
        schema: &mut Schema,
    ) -> Option<()> {
        if let Some(given) = source["properties"].as_object() {
            let mut properties = Schema::new();
            // The schema `false` forbids its property.
            for (name, property) in given.iter().filter(|(_, property)| **property != false) {
                self.charge(name.len())?;
                properties.insert(name.clone(), self.expand(property, depth + 1)?.into());
                // Draft 3 marked a required property in the property itself.
                if property["required"] == true {
                    merge(schema, Schema::from_iter([("required".into(), json!([name]))]));
                }
            }
            schema.insert("properties".into(), properties.into());
        }
        let others = match &source["additionalProperties"] {
            // The patterns are dropped, so the names that they allow must be allowed here.
            _ if source["patternProperties"].is_object() => true.into(),
            Value::Bool(is_allowed) => (*is_allowed).into(),
            others @ Value::Object(_) => self.expand(others, depth + 1)?.into(),
            _ => return Some(()),
        };
        schema.insert("additionalProperties".into(), others);
        Some(())
    }

    fn expand_items(&mut self, source: &'a Value, depth: usize, schema: &mut Schema) -> Option<()> {
        let items = &source["items"];
        let Some(tuple) = source["prefixItems"].as_array().or(items.as_array()) else {
            if items.is_object() {
                schema.insert("items".into(), self.expand(items, depth + 1)?.into());
            }
            return Some(());
        };
        // If a tuple may be followed by any other values, no rule holds for all of its items.
        let is_closed = *items == false
            || source["additionalItems"] == false
            || source["maxItems"].as_u64().is_some_and(|max_items| max_items <= tuple.len() as u64);
        if is_closed {
            schema.insert("items".into(), json!({ "anyOf": self.expand_each(tuple, depth + 1)? }));
        }
        Some(())
    }

    fn expand_each(&mut self, sources: &'a [Value], depth: usize) -> Option<Value> {
        let possible = sources.iter().filter(|source| **source != false);
        possible.map(|source| self.expand(source, depth).map(Value::Object)).collect()
    }

    /// Returns what `$ref` points to. Nothing is fetched, so a reference to another document stands for any value.
    fn target(&self, source: &Value) -> Option<&'a Value> {
        let pointer = source["$ref"].as_str()?.strip_prefix('#')?;
        self.root.pointer(pointer).or_else(|| {
            self.root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
        })
    }

    /// Counts `bytes` towards the size limit, and returns `None` past it.
    fn charge(&mut self, bytes: usize) -> Option<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes)?;
        Some(())
    }
}

/// Returns the types that a schema names. It is empty if there are none, or if one is unknown.
fn types(source: &Value) -> Vec<&'static str> {
    let given = &source["type"];
    let names = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
    // Hand-written schemas often use a programming language's names.
    let standard = |name: &Value| match name.as_str()?.to_ascii_lowercase().as_str() {
        "string" | "str" => Some("string"),
        "integer" | "int" => Some("integer"),
        "number" | "float" | "double" => Some("number"),
        "boolean" | "bool" => Some("boolean"),
        "array" | "list" => Some("array"),
        "object" | "dict" => Some("object"),
        "null" => Some("null"),
        _ => None,
    };
    let mut types: Vec<_> = names.iter().map(standard).collect::<Option<_>>().unwrap_or_default();
    if !types.is_empty() && source["nullable"] == true {
        types.push("null");
    }
    distinct(types)
}
