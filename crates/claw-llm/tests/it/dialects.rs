use claw_llm::{Api, stand_in::Reply};
use claw_protocol::transcript::{Answer, Entry};
use serde_json::json;

use crate::support::{Fixture, call, calls, events, round};

#[tokio::test]
async fn framing_and_null_fields_do_not_matter() {
    let stream = concat!(
        ": OPENROUTER PROCESSING\r\n\r\n",
        "data:{\"choices\":[{\"delta\":null,\"finish_reason\":\"\"}],\"error\":null}\r\n\r\n",
        "data: {\"choices\":[{\"delta\":{\"content\":\"你好\",\"tool_calls\":[]}}]}\n\n",
        "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}",
    );
    let fixture = Fixture::new(Api::OpenAi).await;
    let completion = fixture.read(Reply::raw(200, stream.as_bytes().chunks(1))).await.unwrap();
    assert_eq!((completion.answer, completion.usage), (Answer::new("你好", Vec::new()), None));
}

#[tokio::test]
async fn cached_tokens_are_found_under_each_name() {
    let openai = Fixture::new(Api::OpenAi).await;
    let anthropic = Fixture::new(Api::Anthropic).await;
    for (fixture, stream) in [
        (
            &openai,
            r#"{"choices":[{"finish_reason":"stop"}]}
            {"choices":[],"usage":{"prompt_tokens":80,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":64}}}"#,
        ),
        (
            &openai,
            r#"{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":80,"completion_tokens":5,"prompt_cache_hit_tokens":64}}"#,
        ),
        (
            &openai,
            r#"{"choices":[{"finish_reason":"stop","usage":{"prompt_tokens":80,"completion_tokens":5,"cached_tokens":64}}]}"#,
        ),
        (
            &anthropic,
            r#"{"type":"message_start","message":{"usage":{"input_tokens":6,"cache_read_input_tokens":64,"cache_creation_input_tokens":10,"output_tokens":1}}}
            {"type":"a_later_invention","message":"hello","delta":[1]}
            {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":5}}"#,
        ),
    ] {
        let usage = fixture.read(events(stream)).await.unwrap().usage.unwrap();
        assert_eq!((usage.input, usage.cached, usage.output), (80, 64, 5), "{stream}");
    }
}

#[tokio::test]
async fn two_calls_are_told_apart_however_they_are_streamed() {
    let fixture = Fixture::new(Api::OpenAi).await;
    for pieces in [
        // Interleaved, under one id, with empty ids later.
        r#"{"index":0,"id":"x","function":{"name":"a","arguments":"{\"n\""}}
           {"index":1,"id":"x","function":{"name":"b"}}
           {"index":0,"id":"","function":{"name":"","arguments":":1}"}}"#,
        // No index.
        r#"{"id":"x","function":{"name":"a","arguments":"{\"n\""}}
           {"function":{"arguments":":1}"}}
           {"id":"y","function":{"name":"b","arguments":""}}"#,
        // One index for both, no ids, and arguments as objects.
        r#"{"index":0,"function":{"name":"a","arguments":{"n":1}}}
           {"index":0,"function":{"name":"b","arguments":{}}}"#,
        // Id and name on every piece.
        r#"{"index":0,"id":"x","function":{"name":"a","arguments":"{\"n\""}}
           {"index":0,"id":"x","function":{"name":"a","arguments":":1}"}}
           {"index":1,"id":"y","function":{"name":"b","arguments":null}}"#,
    ] {
        let chunks = pieces
            .lines()
            .map(|piece| format!("{{\"choices\":[{{\"delta\":{{\"tool_calls\":[{piece}]}}}}]}}\n"));
        let stream = chunks.collect::<String>() + r#"{"choices":[{"finish_reason":"stop"}]}"#;
        let answer = fixture.read(events(&stream)).await.unwrap().answer;
        assert_eq!(calls(&answer), [("a", r#"{"n":1}"#), ("b", "{}")], "{pieces}");
        assert!(!answer.calls[0].id.is_empty() && answer.calls[0].id != answer.calls[1].id);
    }
}

#[tokio::test]
async fn gemini_gets_its_signature_back_or_a_placeholder() {
    let fixture = Fixture::named("gemini", Api::OpenAi, |_| {}).await;
    let stream = r#"{"choices":[{"delta":{"tool_calls":[{"id":"x","function":{"name":"a"},"extra_content":{"google":{"thought_signature":"c2ln"}}}]},"finish_reason":"stop"}]}"#;
    let own = fixture.read(events(stream)).await.unwrap().answer;
    let foreign = Answer::new("", vec![call("x", "a", "{}")]);
    for (answer, signature) in [(own, "c2ln"), (foreign, "skip_thought_signature_validator")] {
        let expected = json!([{
            "id": "x", "type": "function", "function": { "name": "a", "arguments": "{}" },
            "extra_content": { "google": { "thought_signature": signature } },
        }]);
        assert_eq!(fixture.send(&round(&answer)).await.messages()[2]["tool_calls"], expected);
    }
}

#[tokio::test]
async fn deepseek_gets_empty_reasoning_where_there_was_none() {
    let entries = round(&Answer::new("", vec![call("x", "a", "{}")]));
    for (name, expected) in [("deepseek", json!("")), ("openai", json!(null))] {
        let request = Fixture::named(name, Api::OpenAi, |_| {}).await.send(&entries).await;
        assert_eq!(request.messages()[2]["reasoning_content"], expected);
    }
}

#[tokio::test]
async fn openrouter_gets_its_details_back_whole() {
    let stream = r#"
        {"choices":[{"delta":{"reasoning":"h","reasoning_details":[{"type":"reasoning.text","index":0,"text":"h","signature":null}]}}]}
        {"choices":[{"delta":{"reasoning":"m","reasoning_details":[{"type":"reasoning.text","index":0,"text":"m"}]}}]}
        {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"c2ln"}]}}]}
        {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"e"}]}}]}
        {"choices":[{"delta":{"content":"No."},"finish_reason":"stop"}]}"#;
    let fixture = Fixture::new(Api::OpenAi).await;
    let answer = fixture.read(events(stream)).await.unwrap().answer;
    let expected = json!({ "role": "assistant", "content": "No.", "reasoning_details": [
        { "type": "reasoning.text", "index": 0, "text": "hm", "signature": "c2ln" },
        { "type": "reasoning.encrypted", "index": 0, "data": "e" },
    ] });
    assert_eq!(fixture.send(&round(&answer)).await.messages()[2], expected);
}

#[tokio::test]
async fn an_end_marker_ends_an_answer_that_has_no_finish_reason() {
    for (api, stream) in [
        (Api::OpenAi, r#"{"choices":[{"delta":{"content":"Yes."}}]}"#.to_owned() + "\n[DONE]"),
        (
            Api::Anthropic,
            r#"{"type":"content_block_delta","delta":{"text":"Yes."}}
            {"type":"message_stop"}"#
                .to_owned(),
        ),
    ] {
        assert_eq!(
            Fixture::new(api).await.read(events(&stream)).await.unwrap().answer.text,
            "Yes."
        );
    }
}

#[tokio::test]
async fn content_may_be_a_list_of_blocks() {
    let stream = r#"
        {"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]}}]}
        {"choices":[{"delta":{"content":[{"type":"text","text":"Four"}]}}],"base_resp":{"status_code":0}}
        {"choices":[{"delta":{"content":"."},"finish_reason":"stop"}]}"#;
    assert_eq!(
        Fixture::new(Api::OpenAi).await.read(events(stream)).await.unwrap().answer.text,
        "Four."
    );
}

#[tokio::test]
async fn thinking_that_is_only_in_the_total_counts_as_output() {
    let stream = r#"{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":100,"completion_tokens":5,"total_tokens":2105}}"#;
    let usage = Fixture::new(Api::OpenAi).await.read(events(stream)).await.unwrap().usage;
    assert_eq!(usage.unwrap().output, 2005);
}

#[tokio::test]
async fn reasoning_in_tags_before_a_call_goes_back_to_its_provider() {
    let fixture = Fixture::named("minimax", Api::OpenAi, |_| {}).await;
    let text = "<think>Look it up.</think>\nWait.";
    let mut answer = fixture.read(Reply::text(text).and_call("clock", "{}")).await.unwrap().answer;
    answer.text = "Wait.".into();
    assert_eq!(fixture.send(&round(&answer)).await.messages()[2]["content"], text);
    let other = Fixture::new(Api::OpenAi).await;
    assert_eq!(other.send(&round(&answer)).await.messages()[2]["content"], "Wait.");
}

#[tokio::test]
async fn claude_behind_a_relay_gets_cache_marks() {
    let entries = [Entry::user("One?"), Entry::assistant("One."), Entry::user("Two?")];
    for (model, expected) in [
        ("openrouter/anthropic/claude-sonnet-4.6", [true, false, false, true]),
        ("openrouter/deepseek/deepseek-flash", [false; 4]),
    ] {
        let request = Fixture::with_model(model, Api::OpenAi, |_| {}).await.send(&entries).await;
        let marks = request
            .messages()
            .iter()
            .map(|message| message["content"][0]["cache_control"].is_object());
        assert!(marks.eq(expected), "{:?}", request.body);
    }
}
