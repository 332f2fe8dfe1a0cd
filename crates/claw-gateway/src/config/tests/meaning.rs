//! What a valid file means.

use claw_agent::{GroupPolicy, Routes};
use serde_json::json;

use super::*;

#[test]
fn ids_stay_as_they_were_typed() {
    for id in ["0012345", "1700.000100", "99999999999999999999", "1e3", "no"] {
        assert_eq!(own_keys(&format!("channels: {{ chat: {{ self_id: {id} }} }}"))["self_id"], id);
    }
}

#[test]
fn a_free_form_section_is_typed_as_json_is() {
    let keys = own_keys("channels: { chat: { extra: [1, '1', 0.5, true, no, 007, null] } }");
    assert_eq!(keys["extra"], json!([1, "1", 0.5, true, "no", "007", null]));
}

#[test]
fn variables_are_read_quoted_or_not_and_only_once() {
    let yaml = "channels: { chat: { names: [${ODD}, '${KEY}', a${NUMBER}b, '$${KEY}', $5], \
                context_messages: \"${NUMBER}\" } } # ${UNSET}";
    let policy = parse(yaml).unwrap().accounts.remove(0).policy;
    assert_eq!(policy.names, ["a: [${KEY} #", "test-key", "a42b", "${KEY}", "$5"]);
    assert_eq!(policy.context_messages, 42);
}

#[test]
fn accounts_inherit_key_by_key() {
    let yaml = "
channels:
  chat:
    path: /ws
    group_policy: Open
    reply: { gap_ms: 0, max_parts: 2 }
    default_account: lead
    accounts:
      front:
      lead: { self_id: 10001, reply: { max_parts: 9 } }
      off: { enabled: no, path: wrong }";
    let config = parse(yaml).unwrap();
    let [front, lead] = &config.accounts[..] else { panic!("{config:?}") };
    let reply = &lead.policy.reply;
    assert_eq!((reply.gap_ms, reply.max_parts, reply.quoted_lines), (0, 9, true));
    assert_eq!((front.policy.reply.max_parts, front.policy.group_policy), (2, GroupPolicy::Open));
    assert_eq!((front.is_default, lead.is_default), (false, true));
    assert_eq!(own_keys(yaml), json!({ "path": "/ws" }));
    assert_eq!(parse("channels: { chat: }").unwrap().accounts[0].settings.id().name(), "default");
}

#[test]
fn agents_inherit_all_but_the_very_same_workspace() {
    let yaml = "
agents:
  defaults: { workspace: ~/ws/, max_tokens: 99, temperature: 0.5 }
  list: [{ id: a }, { id: b, temperature: null }, { id: 研发, workspace: own, name: 小研 }]";
    let config = parse(yaml).unwrap();
    let agents: Vec<_> = (config.agents.iter())
        .map(|agent| {
            (
                agent.workspace.to_str().unwrap(),
                agent.settings.max_tokens,
                agent.settings.temperature,
            )
        })
        .collect();
    let warm = Some(0.5);
    assert_eq!(
        agents,
        [("/home/me/ws-a", 99, warm), ("/home/me/ws-b", 99, None), ("/etc/own", 99, warm)]
    );
    assert_eq!(config.routes, Routes::new(vec![], "a"));
    let alone = parse("agents: { defaults: { workspace: /ws } }").unwrap();
    assert_eq!(alone.agents[0].workspace.to_str(), Some("/ws"));
    let marked = parse("agents: { list: [{ id: a }, { id: b, default: true }] }").unwrap();
    assert_eq!(marked.routes, Routes::new(vec![], "b"));
}

#[test]
fn secrets_are_found_by_their_schema_and_never_shown() {
    let yaml = "
gateway: { token: abc, listen: 'localhost:80' }
providers:
  local: { api: openai, base_url: 'http://me:test-password@example.com/v1', api_key: test-other }
channels: { chat: { accounts: { a: { access_token: 'Bearer ${KEY}' } } } }";
    let config = parse(yaml).unwrap();
    assert_eq!(config.masker.mask("test-key test-other test-password"), "*** *** ***");
    let shown = config.to_json();
    assert!(!format!("{shown} {config:?}").contains("test-"), "{shown}");
    assert_eq!(shown["gateway"]["token"], "***");
    assert_eq!(shown["channels"]["chat"]["accounts"]["a"]["reply"]["max_parts"], 4);
    assert_eq!(shown["channels"]["chat"].get("reply"), None);
    assert_eq!(config.gateway.listen.to_string(), "127.0.0.1:80");
}

#[test]
fn a_fragment_is_checked_without_environment_or_references() {
    let check = |yaml: &str| Config::check_keys(&source(), yaml.as_bytes(), &platforms()).is_ok();
    assert!(check("gateway: { max_age_s: ${UNSET} }\nagents: { bindings: [{ agent_id: who }] }"));
    assert!(!check("gateway: { max_age_s: soon }"));
    assert!(!check("max_age_s: 1"));
}

#[test]
fn an_ordinary_setting_is_not_masked_and_a_secret_that_looks_like_one_is() {
    let yaml = "
providers:
  ollama: { api_key: ollama, extra_headers: { X-Build: '2027', X-Debug: 'true', X-Pin: '4417' } }
  local: { api: openai, base_url: 'http://example.com', api_key: '55667788' }
channels: { chat: { access_token: /test/token } }";
    let masked =
        parse(yaml).unwrap().masker.mask("ollama 2027 true 4417 55667788 /test/token").into_owned();
    assert_eq!(masked, "ollama 2027 true *** *** ***");
}

#[cfg(feature = "mcp")]
#[test]
fn a_variable_of_a_server_is_masked_by_its_name_and_its_value() {
    let yaml = "tools: { mcp_servers: { notes: { command: notes, env: {
        PORT: 8080, ROOT: '${HOME}/notes', PASSWORD: 4417, DOOR: '${NUMBER}${NUMBER}', LOGIN: '/${KEY}' } } } }";
    let masked =
        parse(yaml).unwrap().masker.mask("8080 /home/me/notes 4242 4417 test-key").into_owned();
    assert_eq!(masked, "8080 /home/me/notes 4242 *** ***");
}
