use claw_llm::{Api, Failure, Request, stand_in::Reply};
use claw_protocol::transcript::{Answer, Entry};
use serde_json::json;

use crate::support::{APIS, Fixture, HOSTED_APIS, call, events, result, round};

#[tokio::test]
async fn the_stand_in_refuses_unpaired_calls_and_results() {
    for api in HOSTED_APIS {
        let fixture = Fixture::new(api).await;
        let calling = Entry::Assistant(Answer::new("", vec![call("c1", "clock", "{}")]));
        for middle in [calling, result("c1", "noon")] {
            let entries = [Entry::user("one"), middle, Entry::user("two")];
            let error = fixture.model.complete(&Request::new("", &entries)).await.unwrap_err();
            assert_eq!(error.kind, Failure::Rejected);
        }
        assert_eq!(fixture.server.refusals().len(), 2);
    }
}

#[tokio::test]
async fn any_model_s_history_is_made_acceptable() {
    let long = "x".repeat(70);
    let ids = ["functions.clock:0", "same", "same", "call_1", long.as_str(), ""];
    let arguments = ["{broken", "", "[1]", "null", " {} ", "{}"];
    let calls = ids.iter().zip(arguments).map(|(id, arguments)| call(id, "made up.名", arguments));
    let mut once = round(&Answer::new(" \n", calls.collect()));
    once[2] = result(ids[0], "");
    let opening = [Entry::assistant("Hello."), Entry::user(" "), Entry::assistant("")];
    let entries = [&opening[..], &once, &once].concat();
    for api in APIS {
        let fixture = Fixture::new(api).await;
        assert!(fixture.send(&entries).await.follows_tool());
    }
}

#[tokio::test]
async fn reasoning_goes_back_to_its_provider_and_no_other() {
    for api in APIS {
        let fixture = Fixture::new(api).await;
        let answer =
            fixture.read(Reply::call("clock", "{}").reasoning("pondering")).await.unwrap().answer;
        assert!(fixture.send(&round(&answer)).await.body.to_string().contains("pondering"));
        assert_eq!(fixture.server.refusals(), [""; 0]);
        for other in APIS {
            let other = Fixture::named("other", other, |_| {}).await;
            assert!(!other.send(&round(&answer)).await.body.to_string().contains("pondering"));
        }
    }
}

#[tokio::test]
async fn empty_reasoning_goes_back_and_empty_text_does_not() {
    for api in [Api::OpenAi, Api::Anthropic] {
        let fixture = Fixture::new(api).await;
        let answer = fixture.read(Reply::call("clock", "{}").reasoning("")).await.unwrap().answer;
        let request = fixture.send(&round(&answer)).await;
        let message =
            request.messages().iter().find(|message| message["role"] == "assistant").unwrap();
        if api == Api::OpenAi {
            assert_eq!(
                (&message["content"], &message["reasoning_content"]),
                (&json!(null), &json!(""))
            );
        } else {
            let blocks = message["content"].as_array().unwrap();
            assert_eq!(
                blocks.iter().map(|block| &block["type"]).collect::<Vec<_>>(),
                ["thinking", "tool_use"]
            );
        }
    }
}

#[tokio::test]
async fn thinking_of_earlier_turns_is_dropped() {
    let fixture = Fixture::new(Api::Anthropic).await;
    let answer = fixture.read(Reply::text("No.").reasoning("pondering")).await.unwrap().answer;
    let request = fixture.send(&[round(&answer), vec![Entry::user("Sure?")]].concat()).await;
    assert_eq!(request.messages()[1]["content"], json!([{ "type": "text", "text": "No." }]));
    assert_eq!(fixture.server.requests().len(), 2);
}

#[tokio::test]
async fn thinking_that_is_bound_to_another_conversation_costs_one_more_request() {
    let fixture = Fixture::new(Api::Anthropic).await;
    let answer =
        fixture.read(Reply::call("clock", "{}").reasoning("pondering")).await.unwrap().answer;
    let mut shortened = round(&answer);
    shortened[0] = Entry::user("Ra…");
    assert!(!fixture.send(&shortened).await.body.to_string().contains("pondering"));
    assert_eq!(fixture.server.refusals(), ["The block is bound to a different conversation"]);
}

#[tokio::test]
async fn interleaved_blocks_go_back_in_their_order() {
    let blocks = json!([
        { "type": "redacted_thinking", "data": "one" },
        { "type": "text", "text": "先看。" },
        { "type": "tool_use", "id": "a", "name": "clock", "input": {} },
        { "type": "redacted_thinking", "data": "two" },
        { "type": "text", "text": "Then." },
        { "type": "tool_use", "id": "b", "name": "map", "input": { "zoom": 1 } },
    ]);
    let starts = blocks.as_array().unwrap().iter().enumerate().map(|(index, block)| {
        format!(
            "{}\n",
            json!({ "type": "content_block_start", "index": index, "content_block": block })
        )
    });
    let stream = starts.collect::<String>()
        + r#"{"type":"message_delta","delta":{"stop_reason":"tool_use"}}"#;
    let fixture = Fixture::new(Api::Anthropic).await;
    let answer = fixture.read(events(&stream)).await.unwrap().answer;
    assert_eq!(fixture.send(&round(&answer)).await.messages()[1]["content"], blocks);
}
