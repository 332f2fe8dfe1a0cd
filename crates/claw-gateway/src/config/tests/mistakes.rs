//! What is said about a wrong file.

use super::*;

#[test]
fn every_wrong_key_and_value_is_reported_with_the_way_out() {
    let yaml = "\
channels:
  chat:
    group_polcy: name
    max_tool_iterations: 5
    gap_ms: 0
    dm_policy: alowlist
    admins: 200001
    reply: { max_chars: 3 }
    dry_run:
    access_token: ${UNSET}
    path: ${oops
  pigeon:
agents:
  defaults:
    max_tokens: 5000000000
    temperature: .nan";
    refused(
        yaml,
        &[
            (3, "channels.chat: unknown key `group_polcy`; did you mean `group_policy`?"),
            (4, "`max_tool_iterations`; it belongs in agents.defaults or agents.list[]"),
            (5, "channels.chat.reply"),
            (6, "did you mean `allowlist`?"),
            (7, "must be a list"),
            (8, "channels.chat.reply.max_chars: must be at least 20"),
            (9, "must be true or false"),
            (10, "UNSET is not set"),
            (11, "`$${`"),
            (12, "the keys here are: chat"),
            (15, "must be at most 4294967295"),
            (16, "must be a number"),
        ],
    );
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    refused("gateway: { token:test-key }", &[(1, "a space after it")]);
    refused("gateway: { max_age_s: test-key }", &[(1, "whole number")]);
    refused("channels: { chat: { access_token: ${KEY}, path: ${KEY} } }", &[(1, "`***` must")]);
}

#[test]
fn rules_must_name_what_exists() {
    let yaml = "\
channels: { chat: { accounts: { lead: , spare: { enabled: false } } } }
agents:
  list: [{ id: backend, default: true }, { id: other }]
  bindings:
    - { agent_id: bakend, channel: chat }
    - { agent_id: other, channel: pigeon }
    - { agent_id: other, account_id: led }
    - { agent_id: other, sender_ids: [] }
    - { agent_id: other, default: true }
    - { channel: chat }
    - { agent_id: other, account_id: spare }
    - { agent_id: backend, default: true }";
    refused(
        yaml,
        &[
            (5, "no agent `bakend`; did you mean `backend`?"),
            (6, "no configured channel `pigeon`"),
            (7, "no account `led`"),
            (8, "no condition"),
            (9, "but agents.list[0].default names `backend`"),
            (10, "missing field `agent_id`"),
        ],
    );
}

#[test]
fn agents_need_safe_distinct_names_and_folders() {
    let yaml = "\
agents:
  defaults:
    timezone: Mars/Olympus
    model: nobody/model
    fallback_models: [nobody/other]
  list:
    - { id: a, workspace: /ws }
    - { id: A }
    - { id: ../up }
    - { id: b, workspace: /x/../ws/ }";
    refused(
        yaml,
        &[
            (3, "agents.defaults.timezone: `Mars/Olympus`"),
            (4, "nobody"),
            (5, "fallback_models[0]"),
            (8, "already taken"),
            (9, "a name is"),
            (10, "also the workspace of `a`"),
        ],
    );
}

#[test]
fn a_platforms_complaint_points_at_the_key_that_the_account_got() {
    let yaml = "\
channels:
  chat:
    path: ws
    default_account: nobody
    accounts:
      a:
      b:
        path: /ws
        listen: nowhere
      'c:d': { path: /ws }";
    refused(
        yaml,
        &[
            (3, "channels.chat.path: `ws` must start with /"),
            (4, "no account `nobody`"),
            (9, "channels.chat.accounts.b.listen: invalid socket address"),
            (10, "a name is"),
        ],
    );
}

#[test]
fn a_listener_beyond_loopback_needs_a_token() {
    refused("gateway:\n  listen: 0.0.0.0:7878", &[(2, "gateway.token must be set")]);
    refused("gateway:\n  listen: 0.0.0.0:7878\n  token: ''", &[(3, "must not be empty")]);
    refused("gateway:\n  max_age_s: 1\n  listen: 7878", &[(3, "must be IP:PORT")]);
    assert!(parse("gateway: { listen: '0.0.0.0:7878', token: test-key }").is_ok());
}

#[test]
fn each_wrong_provider_is_reported() {
    let yaml = "providers:\n  a:\n    base_url: nowhere\n  b:\n    api: openai";
    refused(yaml, &[(3, "providers.a.base_url"), (4, "providers.b")]);
}

#[test]
fn slips_of_an_input_method_are_named() {
    refused("channels: { chat: { admins: [200001，200002] } }", &[(1, "must be one id")]);
    refused("gateway:\n  max_age_s:\u{A0}1\n  log_level: warn", &[(3, "U+00A0")]);
    refused("gateway:\n\u{3000}max_age_s: 1", &[(2, "U+3000")]);
    refused("gateway: { max_age_s：1 }", &[(1, "an ASCII colon")]);
}

#[test]
fn a_name_or_a_number_past_its_limit_is_refused() {
    for (yaml, words) in [
        (format!("agents: {{ list: [{{ id: {} }}] }}", "a".repeat(65)), "up to 64 bytes"),
        (format!("gateway: {{ node: {} }}", "a".repeat(65)), "64"),
        ("gateway: { max_concurrent_turns: 100001 }".into(), "100000"),
        ("agents: { defaults: { memory_window: 10001 } }".into(), "10000"),
    ] {
        refused(yaml, &[(1, words)]);
    }
}
