//! Tests of the rewrite, from a given schema to the one that is offered.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{MAX_SCHEMA_BYTES, Schema, rewrite};
use crate::fuzz::assert_strict_arguments;

/// Rewrites `schema`, and checks the result against the rules of the strictest providers.
#[track_caller]
fn rewritten(schema: Value) -> Value {
    let rewritten = Value::from(rewrite(&schema).unwrap().schema);
    assert_strict_arguments(&rewritten);
    rewritten
}

#[test]
fn a_plain_schema_stays_as_it_is() {
    let schema = json!({
        "type": "object", "required": ["city"], "additionalProperties": false,
        "properties": {
            "city": { "type": "string", "description": "Where.", "minLength": 1 },
            "type": { "type": "string", "enum": ["rain", "sun"], "default": "sun" },
            "days": { "anyOf": [{ "type": "array", "items": { "type": "integer" } }, { "type": "null" }] },
        },
    });
    assert_eq!(rewritten(schema.clone()), schema);
}

#[test]
fn choices_at_the_top_become_one_object() {
    let choice = |kind: &str| {
        let properties = json!({ "kind": { "const": kind }, kind: { "type": "string" } });
        json!({ "properties": properties, "required": ["kind", kind] })
    };
    for keyword in ["anyOf", "oneOf"] {
        assert_eq!(
            rewritten(
                json!({ keyword: [choice("page"), choice("url")], "not": { "required": ["x"] } })
            ),
            json!({
                "type": "object", "required": ["kind"],
                "description": r#"Give one of these sets: ["kind","page"] or ["kind","url"]."#,
                "properties": {
                    "kind": { "type": "string", "enum": ["page", "url"] },
                    "page": { "type": "string" }, "url": { "type": "string" },
                },
            })
        );
    }
    let all = rewritten(json!({ "allOf": [choice("page"), { "required": ["page", "absent"] }] }));
    assert_eq!(all["required"], json!(["kind", "page"]));
    assert_eq!(all["description"], r#"These are required too: ["absent"]."#);
}

#[test]
fn references_are_written_out_until_they_recur() {
    let schema = rewritten(json!({
        "properties": { "tree": { "$ref": "#/$defs/A%20node", "description": "The root." } },
        "$defs": { "A node": {
            "type": "object", "description": "A node.",
            "properties": { "children": { "type": "array", "items": { "$ref": "#/$defs/A%20node" } } },
        } },
    }));
    let tree = &schema["properties"]["tree"];
    assert_eq!(tree["description"], "The root.");
    let child = &tree["properties"]["children"]["items"];
    assert!(child["type"] == "object" && child["additionalProperties"] == true, "{child}");
}

#[test]
fn an_unsupported_property_is_loosened() {
    let anything = json!({ "type": "object", "properties": {}, "additionalProperties": true });
    for (given, expected) in [
        (json!(true), json!({})),
        (json!(false), Value::Null),
        (json!({ "$ref": "https://example.com/schema" }), json!({})),
        (json!({ "type": "array" }), json!({ "type": "array", "items": {} })),
        (json!({ "type": "dict" }), anything.clone()),
        (json!({ "patternProperties": { "^a": {} }, "additionalProperties": false }), anything),
        (json!({ "enum": ["a"] }), json!({ "type": "string", "enum": ["a"] })),
        (json!({ "type": "int", "minimum": "1", "enum": [] }), json!({ "type": "integer" })),
        (
            json!({ "type": "string", "format": "uri" }),
            json!({ "type": "string", "description": "(format: uri)" }),
        ),
        (
            json!({ "type": ["string", "null"], "maxLength": 3 }),
            json!({ "anyOf": [{ "type": "string", "maxLength": 3 }, { "type": "null" }] }),
        ),
        (
            json!({ "prefixItems": [{ "type": "number" }, { "type": "number" }], "items": false }),
            json!({ "type": "array", "items": { "type": "number" } }),
        ),
    ] {
        let schema = rewritten(json!({ "properties": { "value": given } }));
        assert_eq!(schema["properties"]["value"], expected, "{given}");
    }
}

#[test]
fn a_large_schema_loses_detail_before_it_is_left_out() {
    let wordy = json!({ "properties": { "value": { "type": "string", "description": "茶".repeat(50_000) } } });
    assert!(rewrite(&wordy).unwrap().is_shortened);

    // Written out in full, this would have 2 to the 40th properties.
    let level = |number: usize| {
        let next = json!({ "$ref": format!("#/$defs/{}", number + 1) });
        (number.to_string(), json!({ "type": "object", "properties": { "a": next, "b": next } }))
    };
    let doubling = json!({ "$ref": "#/$defs/0", "$defs": (0..40).map(level).collect::<Schema>() });
    assert_eq!(rewritten(doubling)["properties"]["a"]["properties"]["b"]["type"], "object");

    let name = "x".repeat(MAX_SCHEMA_BYTES);
    assert!(rewrite(&json!({ "properties": { name: {} } })).is_none());
}

/// JSON made of the words of JSON Schema, in any arrangement.
fn any_schema() -> impl Strategy<Value = Value> {
    const KEYS: &str = "type properties required items prefixItems anyOf oneOf allOf not enum const $ref \
        additionalProperties minimum description a";
    let words = ["object", "array", "string", "null", "a", "#", "#/a", "#/anyOf/0"];
    let mut leaves = words.map(Value::from).to_vec();
    leaves.extend([Value::Null, true.into(), false.into(), 1.into()]);
    select(leaves).prop_recursive(5, 48, 5, |inner| {
        let key = select(KEYS.split(' ').map(String::from).collect::<Vec<_>>());
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((key, inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_json_becomes_a_strict_schema(schema in any_schema()) {
        crate::fuzz::schemas(schema.to_string().as_bytes());
        rewritten(json!({ "properties": { "value": schema } }));
        rewritten(schema);
    }
}
