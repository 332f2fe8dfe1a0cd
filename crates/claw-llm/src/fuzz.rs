//! Properties that the answer readers must have for any body. Tests and `cargo xtask fuzz` supply the bodies.
//!
//! This module is built only for those, and promises nothing.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::{
    Completion, MAX_CALLS, ModelError, anthropic,
    endpoint::{Body, Reader},
    ollama, openai, responses,
};

type Outcome = Result<Completion, ModelError>;

/// Reads `input` as a body of Chat Completions, and as what a model says in one.
pub fn openai(input: &[u8]) {
    let finish = |builder: openai::AnswerBuilder| builder.finish("test");
    _ = check_body(input, finish);
    check_round_trip(input, finish, |pieces| {
        let delta = |delta| json!({ "choices": [{ "delta": delta }] });
        let call =
            |function| delta(json!({ "tool_calls": [{ "index": 0, "function": function }] }));
        let mut events = vec![call(json!({ "name": "f" }))];
        for piece in pieces {
            events
                .extend([delta(json!({ "content": piece })), call(json!({ "arguments": piece }))]);
        }
        events.push(json!({ "choices": [{ "finish_reason": "stop" }] }));
        events
    });
}

/// Reads `input` as a body of Messages, and as what a model says in one.
pub fn anthropic(input: &[u8]) {
    let finish = |builder: anthropic::AnswerBuilder| Ok(builder.finish("test"));
    if let Ok(Completion { answer, truncated, .. }) = check_body(input, finish)
        && let Some(layout) = answer.replay.as_ref().and_then(|replay| replay.data.as_array())
    {
        let length: u64 = layout.iter().filter_map(|entry| entry["len"].as_u64()).sum();
        assert_eq!(length, answer.text.len() as u64);
        let calls = layout.iter().filter(|entry| entry["type"] == "tool_use").count();
        assert!(calls == answer.calls.len() || truncated, "{answer:?}");
    }
    check_round_trip(input, finish, |pieces| {
        let delta =
            |index, delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
        let call = json!({ "type": "tool_use", "name": "f", "input": {} });
        let mut events =
            vec![json!({ "type": "content_block_start", "index": 1, "content_block": call })];
        for piece in pieces {
            events.push(delta(0, json!({ "text": piece })));
            events.push(delta(1, json!({ "partial_json": piece })));
        }
        events.push(json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }));
        events
    });
}

/// Reads `input` as a body of Responses.
pub fn responses(input: &[u8]) {
    _ = check_body(input, |builder: responses::AnswerBuilder| builder.finish("test", "model"));
}

/// Reads `input` as a body of Ollama's chat API.
pub fn ollama(input: &[u8]) {
    _ = check_body(input, |builder: ollama::AnswerBuilder| Ok(builder.finish("test")));
}

/// Checks that the outcome is the same however the body is cut, and that an answer is fit to store.
fn check_body<R: Reader + Default>(body: &[u8], finish: impl Fn(R) -> Outcome) -> Outcome {
    let whole = read(body, usize::MAX, &finish);
    for step in [1, 2 + body.len() % 61] {
        assert_eq!(comparable(read(body, step, &finish)), comparable(whole.clone()), "by {step}");
    }
    if let Ok(Completion { answer, .. }) = &whole {
        let ids: HashSet<_> = answer.calls.iter().map(|call| call.id.as_str()).collect();
        assert!(ids.len() == answer.calls.len() && ids.len() <= MAX_CALLS && !ids.contains(""));
        assert!(answer.calls.iter().all(|call| !call.arguments.trim().is_empty()));
        let stored = serde_json::to_vec(answer).unwrap_or_default();
        let loaded = serde_json::from_slice::<claw_protocol::transcript::Answer>(&stored);
        assert!(loaded.is_ok(), "{loaded:?}");
    }
    whole
}

/// Checks that the start of `input`, streamed in pieces as words and as a call's arguments, comes back.
fn check_round_trip<R: Reader + Default>(
    input: &[u8],
    finish: impl Fn(R) -> Outcome,
    events: impl Fn(&[&str]) -> Vec<Value>,
) {
    let said = format!("<{:.24}", String::from_utf8_lossy(input));
    let (first, second) = said.split_at(said.floor_char_boundary(input.len() % said.len()));
    let end = if input.len().is_multiple_of(2) { "\n" } else { "\r\n" };
    let events = events(&[first, second]);
    let body: String = events.iter().map(|event| format!("data: {event}{end}{end}")).collect();
    let answer = read(body.as_bytes(), 7 + input.len() % 61, finish).map(|whole| {
        (
            whole.answer.text,
            Vec::from_iter(whole.answer.calls.into_iter().map(|call| call.arguments)),
        )
    });
    assert_eq!(answer, Ok((said.clone(), vec![said])));
}

/// Reads `body` in chunks of `step` bytes, and checks that no words are taken back on the way.
fn read<R: Reader + Default>(body: &[u8], step: usize, finish: impl Fn(R) -> Outcome) -> Outcome {
    let mut state = Body::default();
    let mut reader = R::default();
    let mut length = 0;
    for chunk in body.chunks(step) {
        state.push(chunk, &mut reader)?;
        if chunk.contains(&b'\n') {
            let before = std::mem::replace(&mut length, reader.text_so_far().len());
            assert!(length >= before, "words were lost");
        }
    }
    state.end(&mut reader)?;
    let words = reader.text_so_far();
    finish(reader).inspect(|whole| assert_eq!(whole.answer.text, words))
}

/// Takes out the ids that are drawn at random, and the replay data that goes by them.
fn comparable(mut outcome: Outcome) -> Outcome {
    if let Ok(Completion { answer, .. }) = &mut outcome {
        for call in answer.calls.iter_mut().filter(|call| call.id.starts_with("call_")) {
            call.id.clear();
            answer.replay = None;
        }
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = r#"data: {"type":"content_block_start","content_block":"#;
    const STOP: &str = r#"data: {"type":"message_delta","delta":{"stop_reason":"end_turn"}}"#;

    #[test]
    fn any_events_in_any_chunks_give_one_sound_outcome() {
        let blocks = [
            r#"{"type":"text","text":"好"}"#,
            r#"{"type":"thinking"}"#,
            r#"{"type":"tool_use","name":"f"}"#,
        ];
        let mut events = blocks.map(|block| format!("{START}{block}}}")).to_vec();
        let others = [
            STOP,
            r#"data: {"choices":[{"delta":{"content":"好","tool_calls":[{"id":"a"}]}}]}"#,
            r#"data: {"choices":[{"delta":{"tool_calls":[{"index":1}]},"finish_reason":"stop"}]}"#,
            "data: [DONE]",
            ": alive",
            "\u{feff}",
        ];
        events.extend(others.map(String::from));
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let picked = Vec::from_iter((0..6).map(|_| &*events[rng.usize(..events.len())]));
            let body = picked.join(if rng.bool() { "\n\n" } else { "\r\n\r\n" });
            openai(body.as_bytes());
            anthropic(body.as_bytes());
        }
    }

    #[test]
    fn any_events_of_responses_or_ollama_give_one_sound_outcome() {
        let call = r#"{"type":"function_call","call_id":"a","name":"f","arguments":""}"#;
        let message = r#"{"type":"message","content":[{"type":"output_text","text":"好"}]}"#;
        let events = [
            r#"{"type":"response.output_text.delta","delta":"好"}"#.to_owned(),
            format!(r#"{{"type":"response.output_item.done","item":{call}}}"#),
            format!(r#"{{"type":"response.output_item.done","item":{message}}}"#),
            r#"{"type":"response.output_item.done","item":7}"#.to_owned(),
            format!(r#"{{"type":"response.completed","response":{{"output":[{message}]}}}}"#),
            r#"{"type":"response.incomplete","response":7}"#.to_owned(),
            "[DONE]".to_owned(),
        ];
        let lines = [
            r#"{"message":{"content":"好","thinking":"hm"}}"#,
            r#"{"message":{"tool_calls":[{"id":"a","function":{"name":"f"}}]}}"#,
            r#"{"done":true,"done_reason":"length"}"#,
            r#"{"error":"no"}"#,
            "",
        ];
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let picked = (0..5).map(|_| format!("data: {}\n\n", events[rng.usize(..events.len())]));
            responses(picked.collect::<String>().as_bytes());
            let picked = Vec::from_iter((0..5).map(|_| lines[rng.usize(..lines.len())]));
            ollama(picked.join("\n").as_bytes());
        }
    }

    #[test]
    fn a_byte_order_mark_may_come_in_pieces() {
        let body = concat!('\u{feff}', r#"{"choices":[{"message":{"content":"a"}}]}"#);
        let whole =
            read(body.as_bytes(), 1, |builder: openai::AnswerBuilder| builder.finish("test"));
        assert_eq!(whole.unwrap().answer.text, "a");
    }

    #[test]
    fn a_block_does_not_replace_another_of_its_index() {
        let blocks = [
            r#"{"type":"text","text":"a"}"#,
            r#"{"type":"tool_use","name":"f","input":{"n":1}}"#,
            r#"{"type":"text","text":"b"}"#,
        ];
        let body = blocks.map(|block| format!("{START}{block}}}\n\n")).concat() + STOP;
        let whole =
            read(
                body.as_bytes(),
                9,
                |builder: anthropic::AnswerBuilder| Ok(builder.finish("test")),
            );
        let answer = whole.unwrap().answer;
        assert_eq!((&*answer.text, &*answer.calls[0].arguments), ("ab", r#"{"n":1}"#));
    }
}
