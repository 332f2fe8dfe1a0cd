//! What the sections that inherit keys have in common.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};

/// The longest agent id or account name, in bytes.
const MAX_NAME_BYTES: usize = 64;

/// Merges `over` into `base`, key by key and at every depth. A list is replaced whole.
pub(super) fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// Moves the keys that `T` declares out of `section`.
pub(super) fn take<T: JsonSchema>(section: &mut Value) -> Value {
    let schema = T::json_schema(&mut SchemaGenerator::default());
    let keys = schema.as_value()["properties"].as_object().into_iter().flat_map(Map::keys);
    Value::Object(keys.filter_map(|key| section.as_object_mut()?.remove_entry(key)).collect())
}

/// Checks a name that becomes a folder and a part of session keys.
pub(super) fn check_name<'a>(
    name: &str,
    mut earlier: impl Iterator<Item = &'a str>,
) -> Result<(), String> {
    let is_safe = name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'))
        && !name.ends_with('.');
    if !is_safe || name.len() > MAX_NAME_BYTES {
        return Err(format!(
            "a name is up to {MAX_NAME_BYTES} bytes of letters, digits and `_`, with `-` and `.` inside"
        ));
    }
    // Some file systems ignore case.
    match earlier.find(|other| other.to_lowercase() == name.to_lowercase()) {
        Some(other) => Err(format!("the name `{other}` is already taken")),
        None => Ok(()),
    }
}
