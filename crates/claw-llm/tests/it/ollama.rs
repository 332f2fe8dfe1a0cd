use claw_llm::{
    Api, Catalog as _, DEFAULT_OLLAMA_CONTEXT_TOKENS, Failure, ModelFacts, Providers, Request,
    stand_in::{Reply, StandIn},
};
use claw_protocol::transcript::{Answer, Entry};
use serde_json::json;

use crate::support::{Fixture, call, calls, picture, result};

#[tokio::test]
async fn a_request_has_the_api_s_form_and_states_the_window() {
    let calling = Entry::Assistant(Answer::new("", vec![call("c1", "map", r#"{"zoom":1}"#)]));
    let entries = [picture("Where?"), calling, result("c1", "Oslo")];
    let mut request = Request::new("Be brief.", &entries);
    request.temperature = Some(0.5);
    request.context_tokens = Some(16_000);
    let fixture = Fixture::named("local", Api::Ollama, |settings| {
        settings.extra_body.insert("options".into(), json!({ "top_k": 3 }));
        settings.extra_body.insert("think".into(), false.into());
    })
    .await;
    fixture.model.complete(&request).await.unwrap();

    let expected = json!({
        "model": "org/model", "stream": true, "think": false, "truncate": false, "shift": false,
        "options": { "num_ctx": 16_000, "num_predict": 8192, "temperature": 0.5, "top_k": 3 },
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "Where?", "images": ["cG5n"] },
            { "role": "assistant", "content": "", "tool_calls": [{ "id": "c1", "function": { "name": "map", "arguments": { "zoom": 1 } } }] },
            { "role": "tool", "content": "Oslo", "tool_name": "map", "tool_call_id": "c1" },
        ],
    });
    assert_eq!(fixture.server.received(1).await.body, expected);
}

#[tokio::test]
async fn a_long_conversation_arrives_whole_or_is_an_overflow() {
    let fixture = Fixture::new(Api::Ollama).await;
    let entries =
        [Entry::user("first ".repeat(5000)), Entry::assistant("Yes."), Entry::user("And?")];
    let received = fixture.send(&entries).await;
    assert_eq!(received.body["options"]["num_ctx"], DEFAULT_OLLAMA_CONTEXT_TOKENS);
    assert!(received.text().contains("first"));

    let mut request = Request::new("", &entries);
    request.context_tokens = Some(4096);
    assert_eq!(fixture.model.complete(&request).await.unwrap_err().kind, Failure::Overflow);
}

#[tokio::test]
async fn calls_without_ids_are_read_in_any_chunks() {
    let body = concat!(
        r#"{"message":{"content":"好","tool_calls":[{"function":{"name":"a","arguments":{"n":1}}}]},"done":false}"#,
        "\r\n",
        r#"{"message":{"content":""},"done":true,"done_reason":"length"}"#,
    );
    let fixture = Fixture::new(Api::Ollama).await;
    let completion = fixture.read(Reply::raw(200, body.as_bytes().chunks(1))).await.unwrap();
    assert_eq!(calls(&completion.answer), [("a", r#"{"n":1}"#)]);
    assert!(completion.truncated && !completion.answer.calls[0].id.is_empty());
}

#[tokio::test]
async fn stated_facts_win_over_the_request() {
    let server = StandIn::start().await.unwrap();
    let settings = [("local".into(), server.settings(Api::Ollama))].into();
    let mut providers = Providers::new(&settings, &|_| None).unwrap();
    let mut facts = ModelFacts::default();
    facts.context_tokens = Some(200_000);
    facts.vision = Some(false);
    providers.set_facts("local/blind", facts).unwrap();
    assert!(providers.set_facts("nobody/blind", facts).is_err());

    let entries = [picture("Where?")];
    let mut request = Request::new("", &entries);
    request.context_tokens = Some(8000);
    let completion = providers.model("local/blind").unwrap().complete(&request).await.unwrap();
    let received = server.received(1).await;
    assert_eq!(received.body["options"]["num_ctx"], 200_000);
    assert!(received.images() == 0 && received.newest().contains("cannot see the images"));
    assert_eq!(completion.left_out, ["the images, since `vision` is false"]);
}
