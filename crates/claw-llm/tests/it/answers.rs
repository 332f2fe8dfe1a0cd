use claw_llm::{
    Api, Partial, Request,
    stand_in::{Reply, StandIn},
};
use claw_protocol::{
    reply::{is_no_reply, visible},
    tool::ToolSpec,
    transcript::Entry,
};
use serde_json::json;

use crate::support::{APIS, Fixture, calls, picture};

#[tokio::test]
async fn words_calls_and_usage_arrive_streamed_or_not() {
    for api in APIS {
        let fixture = Fixture::new(api).await;
        let reply = Reply::text("我看看 \"天气\"\n")
            .reasoning("hm")
            .and_call("weather", r#"{"city":"Oslo"}"#);
        let reply = reply.and_call("clock", "");
        for reply in [reply.clone(), reply.unstreamed()] {
            let completion = fixture.read(reply).await.unwrap();
            assert_eq!(completion.answer.text, "我看看 \"天气\"\n");
            assert_eq!(
                calls(&completion.answer),
                [("weather", r#"{"city":"Oslo"}"#), ("clock", "{}")]
            );
            let usage = completion.usage.unwrap();
            let size = fixture.server.received(1).await.size;
            assert_eq!(
                (usage.input, usage.output, completion.truncated),
                (size as u64 / 4, 8, false)
            );
        }
    }
}

#[tokio::test]
async fn a_marker_that_the_stream_splits_is_still_found() {
    for api in APIS {
        let completion =
            Fixture::new(api).await.read(Reply::text("<think>hm</think>NO_REPLY")).await;
        assert!(is_no_reply(&visible(&completion.unwrap().answer.text)));
    }
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_left_out() {
    for (api, stop) in [
        (Api::OpenAi, "length"),
        (Api::Anthropic, "max_tokens"),
        (Api::Responses, "max_output_tokens"),
    ] {
        let fixture = Fixture::new(api).await;
        for cut in ["", r#"{"path":"/ho"#] {
            let reply = Reply::call("clock", "{}").and_call("delete", cut).stop(stop);
            for reply in [reply.clone(), reply.unstreamed()] {
                let completion = fixture.read(reply).await.unwrap();
                assert!(completion.truncated);
                assert_eq!(calls(&completion.answer), [("clock", "{}")]);
            }
        }
    }
}

#[tokio::test]
async fn one_connection_serves_request_after_request() {
    for api in APIS {
        let fixture = Fixture::new(api).await;
        let first = fixture.send(&[Entry::user("one")]).await;
        fixture.read(Reply::error(500, "api_error", "oops")).await.unwrap_err();
        assert_eq!(fixture.send(&[Entry::user("two")]).await.peer, first.peer);
    }
}

#[tokio::test]
async fn a_held_reply_comes_when_it_is_released() {
    let Fixture { server, model } = Fixture::new(Api::OpenAi).await;
    server.hold();
    let asking =
        tokio::spawn(async move { model.complete(&Request::new("", &[Entry::user("hi")])).await });
    assert_eq!(server.received(1).await.text(), "hi");
    assert!(!asking.is_finished());
    server.release();
    assert_eq!(asking.await.unwrap().unwrap().answer.text, "echo: hi");
}

#[tokio::test]
async fn requests_have_each_api_s_form() {
    let entries = [picture("Where?")];
    let schema = json!({ "type": "object" });
    let tools = [&ToolSpec::new("map", "Finds places.", schema.clone())];
    let mut request = Request::new("Be brief.", &entries);
    request.tools = &tools;
    request.max_tokens = 64;
    request.temperature = Some(0.5);

    let openai = json!({
        "model": "org/model", "max_tokens": 64, "temperature": 0.5, "top_k": 3,
        "stream": true, "stream_options": { "include_usage": true },
        "tools": [{ "type": "function", "function": { "name": "map", "description": "Finds places.", "parameters": schema } }],
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": [
                { "type": "text", "text": "Where?" },
                { "type": "image_url", "image_url": { "url": "data:image/png;base64,cG5n" } },
            ] },
        ],
    });
    let cache = json!({ "type": "ephemeral" });
    let anthropic = json!({
        "model": "org/model", "max_tokens": 64, "temperature": 0.5, "top_k": 3, "stream": true,
        "tools": [{ "name": "map", "description": "Finds places.", "input_schema": schema }],
        "system": [{ "type": "text", "text": "Be brief.", "cache_control": cache }],
        "messages": [{ "role": "user", "content": [
            { "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "cG5n" } },
            { "type": "text", "text": "Where?", "cache_control": cache },
        ] }],
    });
    for (api, expected) in [(Api::OpenAi, openai), (Api::Anthropic, anthropic)] {
        let fixture = Fixture::named("local", api, |settings| {
            settings.extra_body.insert("top_k".into(), 3.into());
            settings.extra_headers.insert("X-Team".into(), "blue".into());
        })
        .await;
        fixture.model.complete(&request).await.unwrap();
        let received = fixture.server.received(1).await;
        assert_eq!(received.body, expected);
        assert_eq!((received.headers["x-team"].as_str(), received.images()), ("blue", 1));
    }
}

#[tokio::test]
async fn what_is_switched_off_is_not_sent() {
    for api in APIS {
        let fixture = Fixture::named("openai", api, |settings| {
            settings.stream = false;
            settings.prompt_cache = false;
        })
        .await;
        let body = fixture.send(&[Entry::user("hi")]).await.body;
        assert_eq!(body["stream"], false);
        assert_eq!(body["max_completion_tokens"].is_number(), api == Api::OpenAi);
        for absent in ["temperature", "tools", "stream_options", "cache_control"] {
            assert!(!body.to_string().contains(absent), "{body}");
        }
    }
}

#[tokio::test]
async fn the_words_so_far_are_kept_without_the_reasoning() {
    let server = StandIn::start().await.unwrap();
    for api in APIS {
        server.script([Reply::text("Four, I think.").reasoning("hidden")]);
        let entries = [Entry::user("2+2?")];
        let partial = Partial::default();
        let mut request = Request::new("", &entries);
        request.partial = Some(&partial);
        server.model(api).unwrap().complete(&request).await.unwrap();
        assert_eq!(partial.get(), "Four, I think.");
    }
}
