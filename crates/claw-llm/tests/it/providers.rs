use claw_llm::{
    Api, Catalog as _, ProviderError, Providers, Request,
    stand_in::{KEY, StandIn},
};
use claw_protocol::{Secret, transcript::Entry};
use serde_json::{Value, json};

fn providers(config: Value, env: &[(&str, &str)]) -> Result<Providers, ProviderError> {
    let env =
        |name: &str| env.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
    Providers::new(&serde_json::from_value(config).unwrap(), &env)
}

#[test]
fn a_model_that_cannot_work_says_how_to_fix_it() {
    let providers =
        providers(json!({}), &[("DEEPSEEK_API_KEY", " "), ("OPENAI_BASE_URL", "nonsense")])
            .unwrap();
    for (name, advice) in [
        ("nosuch/x", "providers.nosuch.base_url"),
        ("deepseek/x", "DEEPSEEK_API_KEY"),
        ("openai/x", "OPENAI_BASE_URL"),
        ("bare", "provider/model"),
        ("ollama/", "provider/model"),
    ] {
        let error = providers.model(name).err().unwrap();
        assert!(error.message.contains(advice), "{error}");
    }
    assert_eq!(providers.model("ollama/org/model").unwrap().name(), "ollama/org/model");
}

#[test]
fn a_wrong_setting_is_named_and_its_value_is_not() {
    for (name, settings, key) in [
        ("mine", json!({}), Some("base_url")),
        ("deepseek", json!({ "api": "anthropic" }), Some("base_url")),
        ("mine", json!({ "base_url": "example.com/hidden" }), Some("base_url")),
        ("mine", json!({ "base_url": "https://example.com/chat/completions" }), Some("base_url")),
        ("openai", json!({ "api_key": "hidden\nkey" }), Some("api_key")),
        ("openai", json!({ "proxy": "ftp://me:hidden@example.com" }), Some("proxy")),
        ("openai", json!({ "extra_headers": { "a b": "hidden" } }), Some("extra_headers")),
        ("openai", json!({ "extra_body": { "stream": false } }), Some("extra_body")),
        (
            "ollama",
            json!({ "api": "ollama", "extra_body": { "options": { "num_ctx": 1 } } }),
            Some("extra_body"),
        ),
        ("openai", json!({ "timeout_s": 0 }), Some("timeout_s")),
        ("a/b", json!({}), None),
    ] {
        let error = providers(json!({ name: settings }), &[]).unwrap_err();
        assert_eq!((error.provider.as_str(), error.key), (name, key));
        assert!(!error.message.contains("hidden"), "{error}");
    }
}

#[test]
fn secrets_include_those_from_the_environment() {
    let settings = json!({ "proxy": "http://me:test-pass@example.com", "extra_headers": { "a": "Bearer test-token" } });
    let secrets =
        providers(json!({ "ollama": settings }), &[("GEMINI_API_KEY", KEY)]).unwrap().secrets();
    for secret in [KEY, "test-pass", "test-token"] {
        assert!(secrets.contains(&Secret::from(secret)), "{secret}");
    }
}

#[tokio::test]
async fn a_well_known_provider_works_from_the_environment_alone() {
    let server = StandIn::start().await.unwrap();
    let url = server.base_url(Api::OpenAi) + "/";
    let env = [
        ("OPENAI_BASE_URL", &*url),
        ("OPENAI_API_KEY", KEY),
        ("ANTHROPIC_BASE_URL", &url),
        ("ANTHROPIC_AUTH_TOKEN", KEY),
    ];
    let providers = providers(json!({}), &env).unwrap();
    for (name, api) in [("openai/x", Api::OpenAi), ("anthropic/x", Api::Anthropic)] {
        providers
            .model(name)
            .unwrap()
            .complete(&Request::new("", &[Entry::user("hi")]))
            .await
            .unwrap();
        assert_eq!(server.requests().pop().unwrap().api, api);
    }
}

#[tokio::test]
async fn a_request_goes_through_its_provider_s_proxy_unless_it_is_for_loopback() {
    let server = StandIn::start().await.unwrap();
    let proxy = StandIn::start().await.unwrap();
    let local = server.base_url(Api::OpenAi);
    let remote = local.replace("127.0.0.1", "example.com");
    for (base_url, expected) in [(remote, (0, 1)), (local, (1, 1))] {
        let settings = json!({ "base_url": base_url, "api_key": KEY, "proxy": proxy.base_url(Api::Anthropic) });
        let model = providers(json!({ "mine": settings }), &[]).unwrap().model("mine/x").unwrap();
        model.complete(&Request::new("", &[Entry::user("hi")])).await.unwrap();
        assert_eq!((server.requests().len(), proxy.requests().len()), expected);
    }
}

#[test]
fn each_well_known_name_needs_only_its_variables() {
    for (name, variable) in [
        ("azure", "AZURE_OPENAI_API_KEY"),
        ("dashscope-intl", "DASHSCOPE_API_KEY"),
        ("groq", "GROQ_API_KEY"),
        ("minimax", "MINIMAX_API_KEY"),
        ("mistral", "MISTRAL_API_KEY"),
        ("moonshot-cn", "MOONSHOT_API_KEY"),
        ("volcengine", "ARK_API_KEY"),
        ("xai", "XAI_API_KEY"),
    ] {
        let model = format!("{name}/x");
        let env = [(variable, KEY), ("AZURE_OPENAI_ENDPOINT", "https://example.com")];
        assert!(providers(json!({}), &env).unwrap().model(&model).is_ok(), "{name}");
        assert!(providers(json!({}), &[]).unwrap().model(&model).is_err(), "{name}");
    }
}

#[tokio::test]
async fn models_are_listed_on_every_api_and_only_with_the_key() {
    let server = claw_llm::stand_in::StandIn::start().await.unwrap();
    for api in [Api::OpenAi, Api::Responses, Api::Anthropic, Api::Ollama] {
        let mut wrong = server.settings(api);
        wrong.api_key = Some("test-wrong".into());
        let configured = [("near".into(), server.settings(api)), ("wrong".into(), wrong)].into();
        let providers = Providers::new(&configured, &|_| None).unwrap();
        assert_eq!(providers.list_models("near").await.unwrap(), ["ears", "model"]);
        assert_eq!(providers.list_models("wrong").await.unwrap_err().kind, claw_llm::Failure::Auth);
    }
}
