use claw_llm::{
    Api, Embeddings, Failure, MAX_EMBEDDING_TEXT_BYTES, MAX_EVENT_BYTES, Providers,
    stand_in::{KEY, Reply, StandIn, vector},
};

fn providers(server: &StandIn, api: Api) -> Providers {
    let mut settings = server.settings(api);
    settings.base_url = Some(format!("{}/?api-version=1", server.base_url(api)));
    Providers::new(&[("near".into(), settings)].into(), &|_| None).unwrap()
}

async fn start() -> (StandIn, Embeddings) {
    let server = StandIn::start().await.unwrap();
    let embeddings = providers(&server, Api::OpenAi).embeddings("near/org/model").unwrap();
    (server, embeddings)
}

#[tokio::test]
async fn many_texts_go_in_batches_and_come_back_in_order() {
    let (server, embeddings) = start().await;
    let texts: Vec<_> = (1..=25).map(|count| "rain ".repeat(count)).collect();
    let expected: Vec<_> = texts.iter().map(|text| vector(text)).collect();

    assert_eq!(embeddings.embed(&texts).await.unwrap(), expected);
    assert!(embeddings.embed(&[]).await.unwrap().is_empty());

    let sizes: Vec<_> = server.requests().iter().map(|request| request.inputs().len()).collect();
    assert_eq!(sizes, [10, 10, 5]);
    assert_eq!(server.received(1).await.body["model"], "org/model");
    assert_eq!(embeddings.name(), "near/org/model");
}

#[tokio::test]
async fn a_blank_or_long_text_does_not_spoil_its_batch() {
    let (server, embeddings) = start().await;
    let texts = [String::new(), " \n".into(), "雨".repeat(MAX_EMBEDDING_TEXT_BYTES), "rain".into()];
    assert_eq!(embeddings.embed(&texts).await.unwrap()[3], vector("rain"));
    assert_eq!(server.received(1).await.inputs()[2], "雨".repeat(MAX_EMBEDDING_TEXT_BYTES / 3));
}

#[tokio::test]
async fn what_is_not_a_vector_for_each_text_is_an_error() {
    let (server, embeddings) = start().await;
    let raw = |body: &str| Reply::raw(200, [body]);
    let second = |item: &str| raw(&format!(r#"{{"data":[{{"embedding":[1]}}{item}]}}"#));
    let cases = [
        (Reply::error(401, "invalid_api_key", format!("bad {KEY}")), Failure::Auth, "bad"),
        (Reply::error(200, "insufficient_quota", "pay"), Failure::Quota, "inside a 200"),
        (raw(r#"{"data":[],"error":{"code":429}}"#), Failure::RateLimited, "inside a 200"),
        (raw("<html>"), Failure::Misconfigured, "base_url"),
        (raw(r#"{"data":[{"#), Failure::Unavailable, "cut off"),
        (raw(&"[".repeat(MAX_EVENT_BYTES + 1)), Failure::Rejected, "larger than"),
        (second(""), Failure::Unavailable, "each text"),
        (second(r#",{"index":0,"embedding":[1]}"#), Failure::Unavailable, "each text"),
        (second(r#",{"index":1,"embedding":[1,2]}"#), Failure::Unavailable, "length"),
        (second(r#",{"index":1,"embedding":[1e99]}"#), Failure::Unavailable, "range"),
    ];
    for (reply, kind, words) in cases {
        server.script_embeddings([reply]);
        let error = embeddings.embed(&["a".into(), "b".into()]).await.unwrap_err();
        assert_eq!(error.kind, kind, "{error}");
        assert!(error.message.contains(words) && !error.message.contains(KEY), "{error}");
    }
}

#[tokio::test]
async fn a_name_that_cannot_work_is_refused_at_once() {
    let providers = providers(&StandIn::start().await.unwrap(), Api::Anthropic);
    for (name, words) in [
        ("near/model", "has no embeddings"),
        ("model", "text-embedding-3-small"),
        ("far/model", "no provider `far`"),
        ("openai/model", "OPENAI_API_KEY"),
    ] {
        let error = providers.embeddings(name).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}
