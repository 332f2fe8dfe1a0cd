//! The second step of the rewrite. Each schema ends up with one `type` and only the keywords for that type, or as a
//! bare `anyOf` of such schemas.

use serde_json::{Value, json};

use super::{Schema, append_description, distinct, merge};

/// The keywords that stay beside an `anyOf`.
const ANNOTATIONS: [&str; 2] = ["description", "default"];

/// Simplifies the top level, which must be a plain object whatever the server says.
pub(super) fn arguments(mut schema: Schema) -> Schema {
    fold_choices(&mut schema);
    if let Some(values) = schema.remove("enum") {
        append_description(&mut schema, &format!("The arguments must be one of {values}."));
    }
    let mut simple = Schema::new();
    simple.extend(schema.remove_entry("description"));
    // A tool that names no arguments takes none.
    schema.entry("properties").or_insert_with(|| json!({}));
    simple.insert("type".into(), "object".into());
    move_object_rules(&mut schema, &mut simple);
    simple
}

/// Simplifies a schema below the top level.
fn simplify(schema: Value) -> Value {
    let Value::Object(mut schema) = schema else { return json!({}) };
    let mut types = take_list(&mut schema, "type");
    if types.iter().any(|name| name == "object") || schema.contains_key("properties") {
        fold_choices(&mut schema);
    }
    let mut simple: Schema =
        ANNOTATIONS.iter().filter_map(|key| schema.remove_entry(*key)).collect();
    let mut choices = Vec::new();
    for mut choice in take_choices(&mut schema) {
        // The rules beside a union are dropped, except for the type, since copies of them could grow without bound.
        if !types.is_empty() {
            choice.entry("type").or_insert_with(|| types.clone().into());
        }
        choices.push(simplify(choice.into()));
    }
    if choices.is_empty() {
        if types.is_empty() {
            types = implied_types(&schema);
        }
        choices.extend(types.iter().filter_map(|name| of_type(name, &mut schema)));
    }
    merge(&mut simple, union(choices));
    simple.into()
}

/// Returns the schema for the values of one type, or `None` if its `enum` has none of that type.
fn of_type(name: &Value, schema: &mut Schema) -> Option<Value> {
    let mut simple = Schema::from_iter([("type".into(), name.clone())]);
    let name = name.as_str()?;
    if let Some(values) = schema.get("enum").and_then(Value::as_array) {
        let fits =
            |value: &&Value| type_of(value) == name || (value.is_number() && name == "number");
        let values: Vec<_> = values.iter().filter(fits).cloned().collect();
        if values.is_empty() {
            return None;
        }
        if name != "null" {
            simple.insert("enum".into(), values.into());
        }
    }
    let bounds: &[&str] = match name {
        "string" => &["minLength", "maxLength"],
        "integer" | "number" => &["minimum", "maximum"],
        "array" => &["minItems", "maxItems"],
        _ => &[],
    };
    simple.extend(bounds.iter().filter_map(|bound| schema.remove_entry(*bound)));
    if name == "array" {
        simple.insert("items".into(), simplify(schema.remove("items").unwrap_or_default()));
    } else if name == "object" {
        move_object_rules(schema, &mut simple);
    }
    Some(simple.into())
}

/// Moves `properties`, `required` and `additionalProperties` from `schema` to `simple`, and simplifies them.
fn move_object_rules(schema: &mut Schema, simple: &mut Schema) {
    // Some model servers turn schemas into grammars. To them, an empty `properties` alone allows no properties at all.
    if !schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(true.into());
    }
    let properties = take_properties(schema).into_iter();
    let properties: Schema =
        properties.map(|(name, property)| (name, simplify(property))).collect();
    let is_described =
        |name: &Value| name.as_str().is_some_and(|name| properties.contains_key(name));
    let required = distinct(take_list(schema, "required"));
    let (described, others): (Vec<_>, Vec<_>) = required.into_iter().partition(is_described);
    if !others.is_empty() {
        append_description(simple, &format!("These are required too: {}.", Value::from(others)));
        schema.entry("additionalProperties").or_insert(true.into());
    }
    simple.insert("properties".into(), properties.into());
    if !described.is_empty() {
        simple.insert("required".into(), described.into());
    }
    let additional = match schema.remove("additionalProperties") {
        Some(Value::Object(rules)) if rules.is_empty() => true.into(),
        Some(rules @ Value::Object(_)) => simplify(rules),
        Some(is_allowed) => is_allowed,
        None => return,
    };
    simple.insert("additionalProperties".into(), additional);
}

/// Replaces an object's `anyOf` with the properties of all its choices. A name stays required only if every
/// choice requires it.
fn fold_choices(schema: &mut Schema) {
    let mut variants = Schema::new();
    let mut required_by_choice = Vec::new();
    let mut allows_other_properties = false;
    for mut choice in take_choices(schema) {
        let types = take_list(&mut choice, "type");
        if !types.is_empty() && types.iter().all(|name| name != "object") {
            continue;
        }
        fold_choices(&mut choice);
        allows_other_properties |=
            choice.get("additionalProperties").is_some_and(|others| *others != false);
        required_by_choice.push(take_list(&mut choice, "required"));
        for (name, property) in take_properties(&mut choice) {
            if let Value::Array(list) = variants.entry(name).or_insert_with(|| json!([])) {
                list.push(property);
            }
        }
    }
    let Some(first) = required_by_choice.first() else { return };
    let is_common = |name: &&Value| required_by_choice.iter().all(|names| names.contains(name));
    let common: Vec<_> = first.iter().filter(is_common).cloned().collect();
    if required_by_choice.iter().all(|names| names.len() > common.len()) {
        let sets = distinct(required_by_choice.iter().map(|names| json!(names).to_string()));
        append_description(schema, &format!("Give one of these sets: {}.", sets.join(" or ")));
    }
    merge(schema, Schema::from_iter([("required".into(), common.into())]));
    if allows_other_properties {
        schema.entry("additionalProperties").or_insert(true.into());
    }
    if variants.is_empty() {
        return;
    }
    let mut properties = take_properties(schema);
    for (name, list) in variants {
        // The object's own rule for a property holds in every choice.
        properties.entry(name).or_insert_with(|| json!({ "anyOf": list }));
    }
    schema.insert("properties".into(), properties.into());
}

/// Returns a schema for the values that fit any of the simplified `choices`.
fn union(choices: Vec<Value>) -> Schema {
    let mut flat = Vec::<Schema>::new();
    for choice in choices {
        let Value::Object(mut choice) = choice else { continue };
        if choice.contains_key("anyOf") {
            let mut inner = take_choices(&mut choice);
            if let Some(first) = inner.first_mut() {
                merge(first, choice);
            }
            flat.extend(inner);
        } else if !choice.contains_key("type") {
            // This choice allows any value.
            return choice;
        } else if !flat.iter_mut().any(|earlier| join_enums(earlier, &choice)) {
            flat.push(choice);
        }
    }
    let mut flat = distinct(flat);
    if flat.len() > 1 {
        return Schema::from_iter([("anyOf".into(), flat.into())]);
    }
    flat.pop().unwrap_or_default()
}

/// Adds the values of `other` to `schema` if both are enums that differ in nothing else, and returns whether it did.
fn join_enums(schema: &mut Schema, other: &Schema) -> bool {
    let is_alike = schema.len() == other.len()
        && schema
            .iter()
            .all(|(keyword, value)| keyword == "enum" || other.get(keyword) == Some(value));
    match (schema.get_mut("enum"), other.get("enum")) {
        (Some(Value::Array(values)), Some(Value::Array(more))) if is_alike => {
            *values = distinct(values.iter().chain(more).cloned());
            true
        }
        _ => false,
    }
}

/// Returns the types that a schema without `type` is meant for. The list is empty if no keyword hints at one.
fn implied_types(schema: &Schema) -> Vec<Value> {
    if let Some(values) = schema.get("enum").and_then(Value::as_array) {
        return distinct(values.iter().map(|value| type_of(value).into()));
    }
    let keywords_by_type = [
        ("object", ["properties", "additionalProperties"]),
        ("array", ["items", "minItems"]),
        ("string", ["minLength", "maxLength"]),
        ("number", ["minimum", "maximum"]),
    ];
    let implied = keywords_by_type
        .into_iter()
        .filter(|(_, keys)| keys.iter().any(|key| schema.contains_key(*key)));
    implied.map(|(name, _)| name.into()).collect()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn take_list(schema: &mut Schema, keyword: &str) -> Vec<Value> {
    match schema.remove(keyword) {
        Some(Value::Array(list)) => list,
        _ => Vec::new(),
    }
}

fn take_choices(schema: &mut Schema) -> Vec<Schema> {
    let as_schema = |choice| match choice {
        Value::Object(choice) => Some(choice),
        _ => None,
    };
    take_list(schema, "anyOf").into_iter().filter_map(as_schema).collect()
}

fn take_properties(schema: &mut Schema) -> Schema {
    match schema.remove("properties") {
        Some(Value::Object(properties)) => properties,
        _ => Schema::new(),
    }
}
