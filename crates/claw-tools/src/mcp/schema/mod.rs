//! Rewrites a tool's JSON Schema into the small part of that language which model providers take.
//!
//! A rule that cannot be kept is dropped or put into words, so the result allows every call that the original did.
//! The server still checks each call against its own schema.

mod expand;
mod simplify;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value};

use self::expand::Expander;

/// The largest schema of a tool's arguments.
pub(super) const MAX_SCHEMA_BYTES: usize = 32 * 1024;

/// The levels of detail, from most to least. The first at which a schema fits is used.
const DETAIL_LEVELS: [Detail; 5] = [
    Detail { depth: 16, description_bytes: usize::MAX },
    Detail { depth: 16, description_bytes: 200 },
    Detail { depth: 4, description_bytes: 200 },
    Detail { depth: 2, description_bytes: 200 },
    Detail { depth: 1, description_bytes: 60 },
];

type Schema = Map<String, Value>;

/// How much of a schema is kept.
#[derive(Clone, Copy)]
struct Detail {
    /// How many levels of objects and arrays have their contents described.
    depth: usize,
    /// The longest description.
    description_bytes: usize,
}

/// A schema that can be offered to any provider.
pub(crate) struct Rewritten {
    pub(crate) schema: Schema,
    /// Whether descriptions or inner levels were left out to make it fit.
    pub(super) is_shortened: bool,
}

/// Rewrites `original`. Returns `None` if even the shortest form is larger than [`MAX_SCHEMA_BYTES`].
pub(crate) fn rewrite(original: &Value) -> Option<Rewritten> {
    DETAIL_LEVELS.into_iter().enumerate().find_map(|(index, detail)| {
        let expanded = Expander::new(original, detail).expand(original, 0)?;
        let schema = simplify::arguments(expanded);
        let fits = serde_json::to_vec(&schema).is_ok_and(|json| json.len() <= MAX_SCHEMA_BYTES);
        fits.then_some(Rewritten { schema, is_shortened: index > 0 })
    })
}

/// Adds a sentence to the schema's description.
pub(super) fn append_description(schema: &mut Schema, sentence: &str) {
    let text = match schema.get("description").and_then(Value::as_str) {
        Some(text) => format!("{text} {sentence}"),
        None => sentence.to_owned(),
    };
    schema.insert("description".into(), text.into());
}

/// Adds the rules of `other` to `schema`. Where both have the same keyword, the rule of `other` is dropped. That can
/// only allow more values, never fewer.
fn merge(schema: &mut Schema, other: Schema) {
    for (keyword, value) in other {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            (_, None, value) => _ = schema.insert(keyword, value),
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    match (own.get_mut(&name), property) {
                        (Some(Value::Object(own)), Value::Object(more)) => merge(own, more),
                        (_, property) => _ = own.insert(name, property),
                    }
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(more)) => own.extend(more),
            _ => {}
        }
    }
}

/// Returns `values` in their order, without repeats.
fn distinct<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for value in values {
        if !seen.contains(&value) {
            seen.push(value);
        }
    }
    seen
}
