//! The model of an agent that names none, and facts about models.

use super::{Config, platforms, source};

#[track_caller]
fn check(yaml: &str, variables: &[&str], expected: Option<&str>) {
    let env = |name: &str| {
        if variables.contains(&name) { Some("test-key".into()) } else { super::env(name) }
    };
    let config = Config::parse(&source(), yaml.as_bytes(), &platforms(), &env).unwrap();
    assert_eq!(config.agents[0].settings.model.as_deref(), expected);
    assert_eq!(config.to_json()["agents"]["list"][0]["model"].as_str(), expected);
}

#[test]
fn the_first_key_decides_and_the_starter_comes_last() {
    let starter = cfg!(feature = "local").then_some("local/starter");
    check("", &[], starter);
    check("", &["OPENROUTER_API_KEY", "DEEPSEEK_API_KEY"], Some("deepseek/deepseek-flash"));
    check("providers: { qwen: { api_key: test-key } }", &[], Some("qwen/qwen3.7-plus"));
    check(
        "providers: { openai: { api_key: '', base_url: 'http://127.0.0.1' } }",
        &["OPENAI_API_KEY"],
        starter,
    );
    check("agents: { defaults: { model: ollama/own } }", &["OPENAI_API_KEY"], Some("ollama/own"));
    for suggestion in claw_llm::suggestions() {
        let name = format!("{}/{}", suggestion.provider, suggestion.model);
        check("", &suggestion.key_variables[..1], Some(&name));
    }
}

#[cfg(feature = "local")]
#[test]
fn a_reload_keeps_the_starter_unless_its_folder_changes() {
    use claw_llm::Catalog as _;

    let running = super::parse("").unwrap();
    let starter = |config: &Config| config.providers.model("local/starter").unwrap();
    for (yaml, is_kept) in
        [("gateway: { max_age_s: 5 }", true), ("gateway: { starter_dir: own }", false)]
    {
        let mut next = super::parse(yaml).unwrap();
        next.keep_loaded(&running);
        assert_eq!(std::sync::Arc::ptr_eq(&starter(&next), &starter(&running)), is_kept);
    }
}

#[test]
fn a_model_s_stated_window_wins_and_ollama_s_default_is_smaller() {
    use claw_llm::{Catalog as _, Chain};

    for (yaml, expected) in [
        ("agents: { defaults: { model: vllm/qwen3 } }", 128_000),
        ("agents: { defaults: { model: ollama/qwen3 } }", 32_768),
        ("agents: { defaults: { model: ollama/qwen3, context_tokens: 128000 } }", 128_000),
        (
            "models: { 'ollama/qwen3.5:9b': { context_tokens: 200000 } }\nagents: { defaults: { model: 'ollama/qwen3.5:9b', context_tokens: 8000 } }",
            200_000,
        ),
    ] {
        let config = super::parse(yaml).unwrap();
        let settings = &config.agents[0].settings;
        let model = config.providers.model(settings.model.as_ref().unwrap()).unwrap();
        assert_eq!(
            Chain::new(vec![model], Default::default()).window(settings.context_tokens),
            expected,
            "{yaml}"
        );
    }
}

#[test]
fn facts_about_a_model_that_cannot_exist_are_a_mistake() {
    assert!(
        super::parse("models: { deepseek/x: { vision: false, price: { input: 1, output: 2 } } }")
            .is_ok()
    );
    for (yaml, advice) in [
        ("models:\n  deepseek-flash: { vision: false }", "provider/model"),
        ("models:\n  nobody/x.1: { vision: false }", "no provider `nobody`"),
    ] {
        let error = super::parse(yaml).unwrap_err().to_string();
        assert!(error.contains(advice) && error.contains(":2"), "{error}");
    }
}
