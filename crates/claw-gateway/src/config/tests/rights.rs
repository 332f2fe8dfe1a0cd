//! Presets, scenes and tools.

use claw_agent::Preset;

use super::*;

#[test]
fn a_preset_overrides_a_built_in_one_key_by_key_or_is_new() {
    let config = parse("presets: { admin: { approve: [] }, reader: { tools: [read_*] } }").unwrap();
    let admin = &config.presets["admin"];
    assert!(admin.tools == ["*"] && admin.approve.is_empty());
    assert_eq!(config.presets["member"].tools, Preset::built_in()["member"].tools);
    assert_eq!(config.to_json()["presets"]["reader"]["tools"][0], "read_*");
}

#[test]
fn a_name_that_matches_no_tool_is_refused() {
    refused(
        "presets:\n  admin:\n    approve:\n    - exceute\n    - zz*\n    - '*_file'\n    - mcp_time_now",
        &[
            (4, "presets.admin.approve[0]: `exceute` matches no tool; did you mean `execute`?"),
            (5, "the tools are "),
            (6, "may only end a name"),
            (7, "tools.mcp_servers is empty"),
        ],
    );
}

#[test]
fn a_programs_own_tools_can_be_named() {
    let yaml = "presets: { member: { tools: [deploy] } }";
    refused(yaml, &[(1, "matches no tool")]);
    Config::parse_with_tools(&source(), yaml.as_bytes(), &platforms(), &["deploy"], &env).unwrap();
}

#[test]
fn a_scene_that_names_no_preset_is_refused_where_it_was_written() {
    refused(
        "agents:\n  defaults:\n    scenes:\n      group: membr\n  list:\n  - id: a\n  - { id: b, scenes: { admin: root } }",
        &[(4, "there is no preset `membr`; did you mean `member`?"), (7, "list[1].scenes.admin")],
    );
}

#[test]
fn a_tools_setting_that_cannot_work_is_refused() {
    refused("tools:\n  web:\n    search:\n      provider: brave", &[(3, "search.api_key")]);
}

#[cfg(feature = "mcp")]
#[test]
fn mcp_servers_are_checked_and_their_tools_can_be_named() {
    let time = "tools: { mcp_servers: { time: { command: t, env: { KEY: '${KEY}' } } } }\n";
    let config =
        parse(format!("{time}presets: {{ a: {{ tools: [mcp_*, mcp_time_*, mcp_time_now] }} }}"));
    assert_eq!(config.unwrap().to_json()["tools"]["mcp_servers"]["time"]["env"]["KEY"], "***");
    refused(
        format!("{time}presets: {{ a: {{ approve: [mcp_tim_now] }} }}"),
        &[(2, "the MCP tools are mcp_time_*")],
    );
    refused(
        "tools:\n  mcp_servers:\n    a: {}\n    a_b: { command: b }\n    c:\n      url: ${KEY}",
        &[(3, "needs a `command` or a `url`"), (4, "those of `a`"), (6, "must start with http")],
    );
    let many: String = (0..33).map(|n| format!("s{n}: {{ command: s }},")).collect();
    refused(format!("tools: {{ mcp_servers: {{ {many} }} }}"), &[(1, "more than 32")]);
}

#[cfg(not(feature = "mcp"))]
#[test]
fn a_build_without_mcp_refuses_servers() {
    refused("tools: { mcp_servers: { time: { command: t } } }", &[(1, "the feature `mcp`")]);
}
