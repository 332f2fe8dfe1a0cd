use claw_llm::{Api, Failure, Request, stand_in::Reply};
use claw_protocol::{
    tool::ToolSpec,
    transcript::{Answer, Entry},
};
use serde_json::{Value, json};

use crate::support::{Fixture, calls, events, picture, round};

async fn call_with_reasoning(fixture: &Fixture) -> Answer {
    let reply = Reply::text("Wait.").reasoning("pondering").and_call("clock", "{}");
    fixture.read(reply).await.unwrap().answer
}

fn types(items: &[Value]) -> Vec<&str> {
    items.iter().filter_map(|item| item["type"].as_str()).collect()
}

#[tokio::test]
async fn a_request_has_the_api_s_form_and_is_not_stored() {
    let entries = [picture("Where?")];
    let schema = json!({ "type": "object" });
    let tools = [&ToolSpec::new("map", "Finds places.", schema.clone())];
    let mut request = Request::new("Be brief.", &entries);
    request.tools = &tools;
    request.max_tokens = 1;
    let fixture = Fixture::new(Api::Responses).await;
    fixture.model.complete(&request).await.unwrap();

    let expected = json!({
        "model": "org/model", "instructions": "Be brief.", "max_output_tokens": 16,
        "stream": true, "store": false, "include": ["reasoning.encrypted_content"],
        "tools": [{ "type": "function", "name": "map", "description": "Finds places.", "parameters": schema, "strict": false }],
        "input": [{ "type": "message", "role": "user", "content": [
            { "type": "input_text", "text": "Where?" },
            { "type": "input_image", "image_url": "data:image/png;base64,cG5n", "detail": "auto" },
        ] }],
    });
    assert_eq!(fixture.server.received(1).await.body, expected);
}

#[tokio::test]
async fn items_go_back_unchanged_and_in_order() {
    let fixture = Fixture::new(Api::Responses).await;
    let request = fixture.send(&round(&call_with_reasoning(&fixture).await)).await;
    let items = request.messages();
    assert_eq!(
        types(items),
        ["message", "reasoning", "message", "function_call", "function_call_output"]
    );
    assert_eq!(items[2]["phase"], "commentary");
    assert_eq!(json!([items[3]["id"], items[3]["status"]]), json!(["fc_rs_1_0", "completed"]));
    assert_eq!(fixture.server.refusals(), [""; 0]);
}

#[tokio::test]
async fn an_edited_answer_or_another_model_s_goes_back_without_reasoning_or_ids() {
    let fixture = Fixture::new(Api::Responses).await;
    let other = Fixture::with_model("local/other", Api::Responses, |_| {}).await;
    let answer = call_with_reasoning(&fixture).await;
    let mut edited = answer.clone();
    edited.text = "W…".into();
    for (fixture, answer) in [(&fixture, &edited), (&other, &answer)] {
        let request = fixture.send(&round(answer)).await;
        assert_eq!(
            types(request.messages()),
            ["message", "message", "function_call", "function_call_output"]
        );
        assert_eq!(request.messages()[1]["content"], answer.text);
        assert_eq!(fixture.server.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn reasoning_that_cannot_be_decrypted_costs_one_more_request() {
    let fixture = Fixture::new(Api::Responses).await;
    let mut answer = call_with_reasoning(&fixture).await;
    answer.replay.as_mut().unwrap().data["items"][0]["encrypted_content"] = json!("another key's");
    assert!(!types(fixture.send(&round(&answer)).await.messages()).contains(&"reasoning"));
    assert_eq!(fixture.server.refusals(), ["The encrypted content could not be verified"]);
}

#[tokio::test]
async fn reasoning_that_is_only_an_id_is_not_sent_back() {
    let fixture = Fixture::named("local", Api::Responses, |settings| {
        settings.extra_body.insert("include".into(), json!([]));
    })
    .await;
    fixture.send(&round(&call_with_reasoning(&fixture).await)).await;
    assert_eq!(fixture.server.refusals(), [""; 0]);
}

#[tokio::test]
async fn items_come_from_the_end_or_from_their_own_events_but_never_from_pieces() {
    let call = r#"{"type":"function_call","call_id":"a","name":"clock","arguments":"{}"}"#;
    let fixture = Fixture::new(Api::Responses).await;
    for (kind, output, expected) in [("done", "", 1), ("added", call, 1), ("added", "", 0)] {
        let stream = format!(
            r#"{{"type":"response.output_item.{kind}","item":{call}}}
            {{"type":"response.a_later_invention","delta":[1]}}
            {{"type":"response.completed","response":{{"output":[{output}],"usage":{{"input_tokens":80,"input_tokens_details":{{"cached_tokens":64}}}}}}}}"#
        );
        let completion = fixture.read(events(&stream)).await.unwrap();
        assert_eq!(calls(&completion.answer).len(), expected, "{stream}");
        assert_eq!(completion.usage.unwrap().cached, 64);
    }
}

#[tokio::test]
async fn a_failed_response_and_a_refusal_are_errors() {
    let fixture = Fixture::new(Api::Responses).await;
    for (event, expected) in [
        (
            r#"{"type":"response.failed","response":{"error":{"code":"server_error"}}}"#,
            Failure::Unavailable,
        ),
        (
            r#"{"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}"#,
            Failure::Overflow,
        ),
        (
            r#"{"type":"response.completed","response":{"output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}]}}"#,
            Failure::Rejected,
        ),
    ] {
        assert_eq!(fixture.read(events(event)).await.unwrap_err().kind, expected, "{event}");
    }
}

#[tokio::test]
async fn an_answer_that_uses_up_the_limit_is_cut_off_even_if_it_is_called_completed() {
    let fixture = Fixture::new(Api::Responses).await;
    let entries = [Entry::user("Count.")];
    let mut request = Request::new("Be brief.", &entries);
    request.max_tokens = 80;
    for (output_tokens, is_cut_off) in [(79, false), (80, true)] {
        let content = json!([{ "type": "output_text", "text": "One, two," }]);
        let response = json!({
            "status": "completed",
            "output": [{ "type": "message", "status": "completed", "content": content }],
            "usage": { "input_tokens": 9, "output_tokens": output_tokens },
        });
        let event = json!({ "type": "response.completed", "response": response });
        fixture.server.script([events(&event.to_string())]);
        let completion = fixture.model.complete(&request).await.unwrap();
        assert_eq!(completion.truncated, is_cut_off, "{output_tokens} tokens");
    }
}
