use std::time::Duration;

use claw_llm::{Api, Failure, MAX_CALLS, MAX_EVENT_BYTES, MAX_STREAM_BYTES, stand_in::Reply};

use crate::support::{Fixture, HOSTED_APIS, events};

#[tokio::test]
async fn what_is_no_answer_is_an_error() {
    for api in HOSTED_APIS {
        let fixture = Fixture::new(api).await;
        let no_credit = Reply::error(200, "insufficient_quota", "no credit");
        for (reply, expected) in [
            (no_credit.clone(), Failure::Quota),
            (no_credit.unstreamed(), Failure::Quota),
            (Reply::error(200, "overloaded_error", "busy"), Failure::Unavailable),
            (Reply::text("half an ans").cut(), Failure::Unavailable),
            (events("[DONE]"), Failure::Unavailable),
            (Reply::raw(200, [r#"data: {"choi"#]), Failure::Unavailable),
            (Reply::raw(200, [r#"{"choi"#]), Failure::Unavailable),
            (Reply::raw(200, [" "]), Failure::Unavailable),
            (Reply::raw(200, [r#"{"status":"ok"}"#]), Failure::Misconfigured),
            (Reply::text("").stop("content_filter"), Failure::Rejected),
            (Reply::text("Well").stop("refusal"), Failure::Rejected),
            (Reply::text("").stop("model_context_window_exceeded"), Failure::Overflow),
            (Reply::text("").stop("insufficient_system_resource"), Failure::Unavailable),
        ] {
            let result = fixture.read(reply.clone()).await;
            assert_eq!(result.map_err(|error| error.kind), Err(expected), "{api:?} {reply:?}");
        }
    }
    let refusal = events(r#"{"choices":[{"delta":{"refusal":"No."},"finish_reason":"stop"}]}"#);
    assert_eq!(
        Fixture::new(Api::OpenAi).await.read(refusal).await.unwrap_err().kind,
        Failure::Rejected
    );
}

#[tokio::test]
async fn a_stream_that_breaks_after_its_answer_has_answered() {
    let stream =
        events(r#"{"choices":[{"delta":{"content":"Yes."},"finish_reason":"stop"}]}"#).cut();
    assert_eq!(Fixture::new(Api::OpenAi).await.read(stream).await.unwrap().answer.text, "Yes.");
}

#[tokio::test]
async fn a_wrong_key_and_a_rate_limit_are_told_apart() {
    for api in HOSTED_APIS {
        let wrong =
            Fixture::named("local", api, |settings| settings.api_key = Some("wrong".into())).await;
        assert_eq!(wrong.read(Reply::text("hi")).await.unwrap_err().kind, Failure::Auth);

        let limited = Reply::error(429, "requests", "slow down").header("Retry-After", "2");
        let error = Fixture::new(api).await.read(limited).await.unwrap_err();
        assert_eq!(
            (error.kind, error.retry_after),
            (Failure::RateLimited, Some(Duration::from_secs(2)))
        );
    }
}

#[tokio::test]
async fn a_web_page_is_never_quoted() {
    let page = "\n<!DOCTYPE html><html><body>Welcome</body></html>";
    let fixture = Fixture::new(Api::OpenAi).await;
    let wrapped = Reply::error(404, "upstream", format!("it said: {page}"));
    for reply in [Reply::raw(404, [page]), Reply::raw(200, [page]), wrapped] {
        let error = fixture.read(reply).await.unwrap_err();
        assert_eq!(error.kind, Failure::Misconfigured);
        assert!(
            error.message.contains("base_url") && !error.message.contains("Welcome"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn an_error_is_one_short_line_without_any_piece_of_the_key() {
    let fixture = Fixture::new(Api::OpenAi).await;
    for padding in 0..9 {
        let message = format!("{}\n{}", "x".repeat(padding), "test-key\n".repeat(200));
        let error = fixture.read(Reply::error(400, "bad", message)).await.unwrap_err();
        assert!(
            error.message.chars().count() <= 401 && !error.message.contains(['t', '\n']),
            "{error}"
        );
    }
}

#[tokio::test]
async fn silence_and_endless_requests_time_out() {
    for (idle, total, blamed) in [(5, 60, "(idle_timeout_s)"), (60, 5, "(timeout_s)")] {
        let adjust = |settings: &mut claw_llm::ProviderSettings| {
            settings.idle_timeout_s = idle;
            settings.timeout_s = total;
        };
        let fixture = Fixture::named("local", Api::OpenAi, adjust).await;
        let stop_the_clock = async {
            fixture.server.received(1).await;
            tokio::time::pause();
        };
        let (result, ()) = tokio::join!(fixture.read(Reply::text("Well").hang()), stop_the_clock);
        tokio::time::resume();
        let error = result.unwrap_err();
        assert!(error.kind == Failure::Unavailable && error.message.contains(blamed), "{error}");
    }
}

#[tokio::test]
async fn an_answer_past_a_limit_is_refused() {
    let fixture = Fixture::new(Api::OpenAi).await;
    let filler = "x".repeat(MAX_EVENT_BYTES);
    let comments = vec![format!(":{}\n", "x".repeat(1 << 20)); MAX_STREAM_BYTES >> 20];
    let calls = (0..MAX_CALLS).fold(Reply::call("a", ""), |reply, _| reply.and_call("a", ""));
    for (reply, limit) in [
        (Reply::raw(200, ["data: ", &filler]), "8 MiB"),
        (Reply::raw(200, ["{", &filler]), "8 MiB"),
        (Reply::raw(200, comments), "64 MiB"),
        (calls, "128 tool calls"),
        (Reply::raw(400, [filler.as_str()]), "no reason given"),
    ] {
        let error = fixture.read(reply).await.unwrap_err();
        assert!(error.kind == Failure::Rejected && error.message.contains(limit), "{error}");
    }
}

#[tokio::test]
async fn gemini_s_own_reasons_are_failures() {
    let fixture = Fixture::new(Api::OpenAi).await;
    for (reason, expected) in [
        ("MALFORMED_FUNCTION_CALL", Failure::Unavailable),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", Failure::Unavailable),
        ("content_filter: PROHIBITED_CONTENT", Failure::Rejected),
        ("RECITATION", Failure::Rejected),
    ] {
        assert_eq!(
            fixture.read(Reply::text("Well").stop(reason)).await.unwrap_err().kind,
            expected
        );
    }
}

#[tokio::test]
async fn ollama_s_errors_and_cut_streams_are_failures() {
    let fixture = Fixture::new(Api::Ollama).await;
    for (reply, expected) in [
        (Reply::error(404, "", "model 'qwen3' not found"), Failure::Misconfigured),
        (Reply::error(200, "", "error parsing tool call"), Failure::Unavailable),
        (Reply::text("half an ans").cut(), Failure::Unavailable),
        (Reply::raw(200, [r#"{"status":"ok"}"#]), Failure::Misconfigured),
    ] {
        assert_eq!(fixture.read(reply.clone()).await.unwrap_err().kind, expected, "{reply:?}");
    }
}
