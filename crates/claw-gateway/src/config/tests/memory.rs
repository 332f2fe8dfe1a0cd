//! Embedders and memory services.

use super::*;

const PROVIDER: &str = "providers: { p: { api: openai, base_url: 'http://127.0.0.1:1/v1' } }\n";

fn with_memory(keys: &str) -> String {
    format!("{PROVIDER}agents:\n  defaults:\n    memory: {{ {keys} }}")
}

#[test]
fn by_default_memory_needs_no_model_and_no_service() {
    let config = parse("{}").unwrap();
    assert!(config.embedder(&"main".into()).is_none());
    assert!(config.memories.backend(&"main".into()).is_none());
    let shown = &config.to_json()["agents"]["list"][0]["memory"];
    assert_eq!((&shown["backend"], &shown["batch_rounds"]), (&"builtin".into(), &10.into()));
}

#[test]
fn an_agent_inherits_its_embedder_or_turns_it_off() {
    let list = "\n  list: [{ id: a, memory: { batch_rounds: 3 } }, { id: b, memory: { embeddings: null } }]";
    let config = parse(with_memory("embeddings: p/small") + list).unwrap();
    assert_eq!(config.embedder(&"a".into()).unwrap().name(), "p/small");
    assert_eq!(config.agents[0].settings.memory.batch_rounds, 3);
    assert!(config.embedder(&"b".into()).is_none());
}

#[test]
fn a_model_that_names_nothing_is_refused() {
    refused(with_memory("model: q/small"), &[(4, "memory.model: ")]);
    refused(with_memory("embeddings: q/small"), &[(4, "memory.embeddings: ")]);
    refused(with_memory("embeddings: lokal"), &[(4, "`local`, `local:FOLDER` or")]);
    refused(with_memory("embeddings: 'local:'"), &[(4, "must not be empty")]);
}

#[test]
fn a_service_that_would_not_be_used_is_refused() {
    let url = "reme: { url: 'http://127.0.0.1:1' }";
    refused(with_memory(url), &[(4, "no effect without `backend: reme`")]);
    parse(with_memory(&format!("backend: builtin, {url}"))).unwrap();
}

#[cfg(feature = "local")]
#[test]
fn a_local_model_is_shared_by_agents_and_kept_across_a_reload() {
    let yaml = with_memory("embeddings: local") + "\n  list: [{ id: a }, { id: b }]";
    let embedder = |config: &Config, agent: &str| config.embedder(&agent.into()).unwrap();
    let running = parse(&yaml).unwrap();
    let mut next = parse(&yaml).unwrap();
    assert!(Arc::ptr_eq(&embedder(&running, "a"), &embedder(&running, "b")));
    next.memories.keep(&running.memories);
    assert!(Arc::ptr_eq(&embedder(&running, "a"), &embedder(&next, "b")));
}

#[cfg(feature = "local")]
#[test]
fn a_local_folder_starts_at_the_configs_own_and_must_exist() {
    refused(with_memory("embeddings: 'local:no/model'"), &[(4, "/etc/no/model is not a folder")]);
}

#[cfg(not(feature = "local"))]
#[test]
fn a_build_without_local_models_refuses_them() {
    refused(with_memory("embeddings: local"), &[(4, "the feature `local`")]);
}

#[cfg(feature = "reme")]
#[test]
fn reme_serves_one_agent_that_shares_something() {
    let two = |url: &str| {
        let list = format!(
            "\n  list:\n  - id: a\n  - {{ id: b, memory: {{ reme: {{ url: '{url}' }} }} }}"
        );
        with_memory("backend: reme") + &list
    };
    let config = parse(two("http://127.0.0.1:2334")).unwrap();
    assert!(["a", "b"].iter().all(|&agent| config.memories.backend(&agent.into()).is_some()));
    refused(two("http://localhost:2333/"), &[(7, "`a` and `b` would share one ReMe")]);
    refused(two("${KEY}"), &[(7, "reme.url: the URL must start with http")]);
    refused(with_memory("backend: reme, isolation: chat"), &[(4, "isolation: `chat` shares")]);
}

#[cfg(not(feature = "reme"))]
#[test]
fn a_build_without_reme_refuses_it() {
    refused(with_memory("backend: reme"), &[(4, "the feature `reme`")]);
}
