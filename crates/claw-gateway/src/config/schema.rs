//! The config's JSON Schema, put together from the Rust types that read each section.

use std::{collections::BTreeMap, sync::Arc};

use claw_agent::{AgentSettings, MemorySettings, Policy, Preset, Rule};
use claw_llm::{ModelFacts, ProviderSettings};
use claw_protocol::adapter::Platform;
use claw_tools::hook::HookSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{
    GatewaySettings,
    agents::{Identity, WorkspaceKeys},
    channels::{AccountKeys, ChannelKeys},
    memory::MemoryKeys,
    tools::ToolSettings,
    webhooks::WebhookSettings,
    world::WorldKeys,
};

/// Returns the JSON Schema of a config whose channels are `platforms`.
pub fn schema(platforms: &[Arc<dyn Platform>]) -> Value {
    let settings = SchemaSettings::draft2020_12();
    let dialect = settings.meta_schema.clone();
    let generator = &mut settings.into_generator();
    let channels = platforms
        .iter()
        .map(|platform| (platform.name().to_owned(), channel(&**platform, generator)));
    let channels: Map<_, _> = channels.collect();
    let mut root = section(json!({
        "gateway": generator.subschema_for::<GatewaySettings>(),
        "providers": generator.subschema_for::<BTreeMap<String, ProviderSettings>>(),
        "models": generator.subschema_for::<BTreeMap<String, ModelFacts>>(),
        "agents": agents(generator),
        "presets": generator.subschema_for::<BTreeMap<String, Preset>>(),
        "tools": generator.subschema_for::<ToolSettings>(),
        "hooks": generator.subschema_for::<Vec<HookSettings>>(),
        "webhooks": generator.subschema_for::<BTreeMap<String, WebhookSettings>>(),
        "channels": section(channels.into()),
    }));
    root["$schema"] = json!(dialect);
    root["title"] = "claw.yaml".into();
    root["patternProperties"] = json!({ "^x-": { "description": "A place to keep anchors." } });
    root["$defs"] = generator.take_definitions(true).into();
    root
}

fn agents(generator: &mut SchemaGenerator) -> Value {
    let settings = AgentSettings::json_schema(generator);
    let workspace = WorkspaceKeys::json_schema(generator);
    let memory = [MemorySettings::json_schema(generator), MemoryKeys::json_schema(generator)];
    // `memory` holds the keys of both types, so their union replaces the definition of the agent's own type.
    let name = MemorySettings::schema_name().into_owned();
    generator.definitions_mut().insert(name, union(&memory.each_ref()));
    let identity = Identity::json_schema(generator);
    let world = WorldKeys::json_schema(generator);
    let mut entry = union(&[&settings, &workspace, &world, &identity]);
    entry["required"] = identity.as_value()["required"].clone();
    section(json!({
        "defaults": union(&[&settings, &workspace, &world]),
        "list": { "type": "array", "items": entry },
        "bindings": generator.subschema_for::<Vec<Rule>>(),
    }))
}

fn channel(platform: &dyn Platform, generator: &mut SchemaGenerator) -> Value {
    let mut own = platform.schema(generator);
    // A platform may return `subschema_for`, which only points at its keys.
    if let Some(name) = own.as_value()["$ref"].as_str().and_then(|to| to.rsplit('/').next())
        && let Some(Value::Object(definition)) = generator.definitions().get(name)
    {
        own = definition.clone().into();
    }
    let policy = Policy::json_schema(generator);
    let mut keys = AccountKeys::json_schema(generator);
    if let Some(chats) = keys.pointer_mut("/properties/chats") {
        chats["additionalProperties"] = union(&[&policy]);
    }
    let mut channel = union(&[&own, &policy, &keys, &ChannelKeys::json_schema(generator)]);
    channel["properties"]["accounts"]["additionalProperties"] = union(&[&own, &policy, &keys]);
    channel
}

/// Returns a section with the keys of all `parts`. None is required, since each may be inherited.
fn union(parts: &[&Schema]) -> Value {
    let keys = parts.iter().filter_map(|part| part.as_value()["properties"].as_object());
    section(Value::Object(keys.flat_map(Map::clone).collect()))
}

fn section(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}
