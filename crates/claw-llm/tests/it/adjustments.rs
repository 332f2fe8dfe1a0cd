use claw_llm::{Api, Completion, Failure, ModelError, Request, stand_in::Reply};
use claw_protocol::{tool::ToolSpec, transcript::Entry};
use serde_json::json;

use crate::support::{APIS, Fixture, picture, round};

fn refusal(message: &str) -> Reply {
    Reply::error(400, "invalid_request_error", message)
}

/// Asks with a temperature, and with the tools `message`, `mcp_wiki_find` and `clock`.
async fn ask(fixture: &Fixture) -> Result<Completion, ModelError> {
    let specs = ["message", "mcp_wiki_find", "clock"]
        .map(|name| ToolSpec::new(name, "A tool.", json!({ "type": "object" })));
    let tools = specs.each_ref();
    let entries = [Entry::user("Rain?")];
    let mut request = Request::new("Be brief.", &entries);
    request.tools = &tools;
    request.temperature = Some(0.1);
    fixture.model.complete(&request).await
}

#[tokio::test]
async fn a_refused_temperature_is_left_out_from_then_on() {
    for api in APIS {
        let fixture = Fixture::new(api).await;
        fixture.server.answer_with(|request| {
            match request.body.to_string().contains("temperature") {
                true => refusal("invalid temperature: only 1 is allowed for this model"),
                false => Reply::text("No."),
            }
        });
        for _ in 0..2 {
            assert_eq!(ask(&fixture).await.unwrap().left_out, ["`temperature`, which it refuses"]);
        }
        assert_eq!(fixture.server.requests().len(), 3, "{api:?}");
    }
}

#[tokio::test]
async fn a_change_that_does_not_help_is_not_remembered() {
    let fixture = Fixture::new(Api::OpenAi).await;
    fixture.server.script([0; 2].map(|_| refusal("flagged: what temperature melts it?")));
    assert_eq!(ask(&fixture).await.unwrap_err().kind, Failure::Rejected);
    assert!(ask(&fixture).await.unwrap().left_out.is_empty());
    assert_eq!(fixture.server.received(3).await.body["temperature"], 0.1);
}

#[tokio::test]
async fn a_refused_limit_is_renamed_lowered_or_left_out() {
    for (api, message, expected, is_lost) in [
        (
            Api::OpenAi,
            "'max_tokens' is not supported. Use 'max_completion_tokens'.",
            json!([null, 8192]),
            false,
        ),
        (Api::OpenAi, "Range of max_tokens should be [1, 4096]", json!([null, null]), true),
        (
            Api::Anthropic,
            "max_tokens: 8192 > 4096, the most for model-20240307",
            json!([4096, null]),
            true,
        ),
    ] {
        let fixture = Fixture::new(api).await;
        fixture.server.script([refusal(message)]);
        assert_eq!(!ask(&fixture).await.unwrap().left_out.is_empty(), is_lost, "{message}");
        let body = fixture.server.received(2).await.body;
        assert_eq!(json!([body["max_tokens"], body["max_completion_tokens"]]), expected);
    }
}

#[tokio::test]
async fn a_refused_schema_costs_only_its_tool() {
    for message in [
        "Invalid schema for function 'mcp_wiki_find': this message explains why",
        "tools.1.custom.input_schema: JSON schema is invalid",
        "GenerateContentRequest.tools[0].function_declarations[1].parameters.properties: empty",
    ] {
        let fixture = Fixture::new(Api::OpenAi).await;
        fixture.server.script([refusal(message)]);
        for number in [2, 3] {
            let left_out = ask(&fixture).await.unwrap().left_out;
            assert_eq!(left_out, ["the tool mcp_wiki_find, whose schema it refuses"]);
            assert_eq!(fixture.server.received(number).await.tools(), ["message", "clock"]);
        }
    }
}

#[tokio::test]
async fn a_model_without_tools_answers_and_says_so() {
    let fixture = Fixture::new(Api::Ollama).await;
    fixture.server.script([refusal("library/gemma:2b does not support tools")]);
    assert_eq!(ask(&fixture).await.unwrap().left_out, ["all tools, since it takes none"]);
    assert!(fixture.server.received(2).await.tools().is_empty());
}

#[tokio::test]
async fn a_field_that_only_a_validator_s_list_names_is_left_out() {
    let fixture = Fixture::new(Api::OpenAi).await;
    let complaint =
        json!({ "loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted" });
    fixture
        .server
        .script([Reply::raw(422, [json!({ "message": { "detail": [complaint] } }).to_string()])]);
    assert!(ask(&fixture).await.unwrap().left_out.is_empty());
    assert!(fixture.server.received(2).await.body["stream_options"].is_null());
}

#[tokio::test]
async fn reasoning_is_added_or_left_out_as_the_server_asks() {
    for (reply, message, expected) in [
        (Reply::call("clock", "{}"), "reasoning_content is missing at index 2", json!("")),
        (
            Reply::call("clock", "{}").reasoning("hm"),
            "'reasoning_content' is unsupported",
            json!(null),
        ),
    ] {
        let fixture = Fixture::new(Api::OpenAi).await;
        let answer = fixture.read(reply).await.unwrap().answer;
        fixture.server.script([refusal(message)]);
        assert_eq!(
            fixture.send(&round(&answer)).await.messages()[2]["reasoning_content"],
            expected
        );
    }
}

#[tokio::test]
async fn a_model_that_takes_tools_only_through_responses_is_switched_over() {
    let fixture = Fixture::with_model("relay/gpt-6-luna", Api::OpenAi, |settings| {
        settings.extra_body.insert("reasoning_effort".into(), "low".into());
    })
    .await;
    for _ in 0..2 {
        assert!(ask(&fixture).await.unwrap().left_out.is_empty());
    }
    let requests = fixture.server.requests();
    let apis: Vec<_> = requests.iter().map(|request| request.api).collect();
    assert_eq!(apis, [Api::OpenAi, Api::Responses, Api::Responses]);
    assert_eq!(requests[2].body["reasoning"], json!({ "effort": "low" }));
}

#[tokio::test]
async fn a_server_error_is_a_refusal_only_if_it_names_the_image() {
    let entries = [picture("What is it?")];
    let fixture = Fixture::with_model("local/llama-vision", Api::OpenAi, |_| {}).await;
    for (message, expected) in [
        ("llama-vision is overloaded", Failure::Unavailable),
        ("failed to decode the image", Failure::Rejected),
    ] {
        fixture.server.script([Reply::error(500, "server_error", message)]);
        let error = fixture.model.complete(&Request::new("", &entries)).await.unwrap_err();
        assert_eq!(error.kind, expected, "{message}");
    }
}

#[tokio::test]
async fn the_error_of_a_retired_model_says_what_to_set() {
    for (model, status, message, advice) in [
        ("openai/gpt-4.1", 404, "no such model", "`openai/gpt-6-luna`"),
        ("qwen/qwen-plus", 403, "Access denied", "`qwen/qwen3.7-plus`"),
        (
            "groq/old-70b",
            400,
            "The model `old-70b` has been decommissioned",
            "set the agent's `model`",
        ),
    ] {
        let fixture = Fixture::with_model(model, Api::OpenAi, |_| {}).await;
        let long_message = format!("{message} {}", "and so on ".repeat(100));
        let error = fixture.read(Reply::error(status, "error", long_message)).await.unwrap_err();
        assert!(error.kind != Failure::Rejected && error.message.contains(advice), "{error}");
    }
}
