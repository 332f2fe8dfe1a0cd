//! The `hooks` section.

use std::path::Path;

use serde_json::json;

use super::{parse, refused};

#[test]
fn relative_paths_start_at_the_configs_folder() {
    let yaml = "hooks:
  - { name: a, command: python3, args: [a.py], events: [message] }
  - { name: b, command: ./hooks/b, events: [message] }
  - { name: c, command: ./c, cwd: hooks, events: [message] }
  - { name: d, command: ~/d, events: [message] }";
    let hooks = parse(yaml).unwrap().hooks;
    let commands: Vec<_> = hooks.iter().map(|hook| Path::new(&hook.command)).collect();
    assert_eq!(commands, ["python3", "/etc/hooks/b", "/etc/hooks/c", "/home/me/d"].map(Path::new));
    assert_eq!(hooks[0].cwd.as_deref(), Some(Path::new("/etc")));
}

#[test]
fn the_section_may_be_missing_or_empty() {
    for yaml in ["{}", "hooks:", "hooks: []"] {
        assert_eq!(parse(yaml).unwrap().to_json()["hooks"], json!([]), "{yaml}");
    }
}

#[test]
fn each_mistake_has_its_line() {
    let yaml = "hooks:
  - { name: a, command: a, events: [message] }
  - { name: a, command: a, events: [message] }
  - { name: b, command: a, events: [] }
  - { name: c, command: a }
  - { name: d, command: a, events: [message], agents: [main, mian] }";
    let expected = [
        (3, "hooks[1].name: `a` names an earlier hook too"),
        (4, "hooks[2].events: is empty"),
        (5, "events"),
        (6, "hooks[4].agents[1]: there is no agent `mian`; the agents are: main"),
    ];
    refused(yaml, &expected);
    refused("hooks: [{ name: a, command: a, events: [before_sent] }]", &[(1, "before_send")]);
    refused("hooks: { a: { command: a } }", &[(1, "must be a list")]);

    let hook =
        |number| json!({ "name": format!("hook{number}"), "command": "a", "events": ["message"] });
    let too_many = json!({ "hooks": (0..33).map(hook).collect::<Vec<_>>() });
    refused(too_many.to_string(), &[(1, "more than 32 hooks")]);
}

#[test]
fn the_values_of_env_are_secrets() {
    let yaml = "hooks: [{ name: a, command: a, events: [message], env: { API_KEY: '${KEY}' } }]";
    let config = parse(yaml).unwrap();
    assert_eq!(config.masker.mask("test-key"), "***");
    assert!(!config.to_json().to_string().contains("test-key"));
}
