//! Parses the arguments of a tool call, allowing for the mistakes that models commonly make.

use std::collections::BTreeMap;

use claw_protocol::tool::{ToolError, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

/// Reads a call's arguments, with an error that tells the model what to correct.
pub(crate) fn parse<A: DeserializeOwned>(arguments: &str) -> Result<A, ToolError> {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    serde_json::from_str(arguments).map_err(|error| {
        if error.is_data() {
            ToolError::new(format!("bad arguments: {error}"))
        } else {
            ToolError::new(format!("the arguments are not valid JSON: {error}"))
        }
    })
}

/// Returns `arguments` without the blank ones that `tool` does not require, or `None` if nothing needs removing.
///
/// Many models fill in every field of a schema, with `""` or `null` for those that they do not mean.
pub(crate) fn without_blanks(arguments: &str, tool: &ToolSpec) -> Option<String> {
    let schema = serde_json::from_str(tool.parameters.get()).ok()?;
    strip(arguments, &schema)
}

/// Removes the optional blanks from `json`, as deep as `schema` goes, and returns `None` if there are none.
///
/// A nested value without blanks keeps its exact text, and so the order of its keys.
fn strip(json: &str, schema: &Value) -> Option<String> {
    if let Some(item_schema) = schema.get("items") {
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        let stripped: Vec<_> = items.iter().map(|item| strip(item.get(), item_schema)).collect();
        let items =
            items.iter().zip(&stripped).map(|(item, new)| new.as_deref().unwrap_or(item.get()));
        let has_changed = stripped.iter().any(Option::is_some);
        return has_changed.then(|| format!("[{}]", items.collect::<Vec<_>>().join(",")));
    }
    let properties = schema.get("properties")?;
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);

    let mut has_changed = false;
    let mut kept = Vec::new();
    for (name, value) in fields {
        let property = &properties[&name];
        let name = Value::from(name);
        if !property.is_null() && !required.contains(&name) && is_blank(value) {
            has_changed = true;
            continue;
        }
        let stripped = strip(value.get(), property);
        has_changed |= stripped.is_some();
        kept.push(format!("{name}:{}", stripped.as_deref().unwrap_or(value.get())));
    }
    has_changed.then(|| format!("{{{}}}", kept.join(",")))
}

/// Returns whether `value` is null, or a string of only spaces. A line break or a tab is not blank, since it may be meant as a separator.
fn is_blank(value: &RawValue) -> bool {
    let text = serde_json::from_str::<Option<String>>(value.get());
    text.is_ok_and(|text| text.unwrap_or_default().trim_matches(' ').is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_blanks_that_are_declared_and_optional_go() {
        let row = json!({ "properties": { "id": {}, "note": {} }, "required": ["id"] });
        let properties =
            json!({ "text": {}, "at": {}, "count": {}, "map": {}, "rows": { "items": row } });
        let tool =
            ToolSpec::new("t", "", json!({ "properties": properties, "required": ["text"] }));
        for (arguments, expected) in [
            (r#"{"text":"","at":" ","count":null}"#, Some(r#"{"text":""}"#)),
            (r#"{"at":"","map":{"z":"","a":1}}"#, Some(r#"{"map":{"z":"","a":1}}"#)),
            (r#"{"rows":[{"id":"","note":""},7]}"#, Some(r#"{"rows":[{"id":""},7]}"#)),
            (r#"{"count":0,"at":"\n","rows":[],"other":""}"#, None),
            (r#"{"at":"#, None),
        ] {
            assert_eq!(without_blanks(arguments, &tool).as_deref(), expected, "{arguments}");
        }
    }
}
