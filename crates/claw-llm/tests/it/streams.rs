use std::sync::Arc;

use claw_llm::{
    Api, Catalog as _, Chain, Delta, Entry, Failure, Model, Providers, Request, stand_in::Reply,
};
use futures::TryStreamExt as _;
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::TcpListener,
};

use crate::support::{APIS, Fixture, events};

fn chain(fixture: &Fixture) -> Chain {
    Chain::new(vec![Arc::clone(&fixture.model)], Arc::default())
}

/// Returns the reasoning, the text and the names of the calls that a stream yields for `reply`.
async fn read(api: Api, reply: Reply) -> [String; 3] {
    let fixture = Fixture::new(api).await;
    fixture.server.script([reply]);
    let entries = [Entry::user("Rain?")];
    let stream = chain(&fixture).stream(Request::new("Be brief.", &entries));
    let mut deltas: Vec<_> = stream.try_collect().await.unwrap();
    let Some(Delta::Done { completion, .. }) = deltas.pop() else { panic!("{api:?} has no end") };

    let mut reasoning = String::new();
    let mut answer = String::new();
    let mut calls = String::new();
    for delta in deltas {
        match delta {
            Delta::Reasoning { text, .. } => reasoning += &text,
            Delta::Text { text, .. } => answer += &text,
            Delta::Call { call, .. } => calls += &call.name,
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(answer, completion.answer.text);
    [reasoning, answer, calls]
}

#[tokio::test]
async fn every_api_yields_reasoning_text_and_calls_streamed_or_not() {
    let reply = || Reply::text("我看看 now.").reasoning("Look it up.").and_call("weather", "{}");
    for api in APIS {
        // The stand-in encrypts its reasoning on this API, as OpenAI does unless it is asked for a summary.
        let reasoning = if api == Api::Responses { "" } else { "Look it up." };
        let expected = [reasoning, "我看看 now.", "weather"];
        assert_eq!(read(api, reply()).await, expected, "{api:?}");
        assert_eq!(read(api, reply().unstreamed()).await, expected, "{api:?}");
    }
}

#[tokio::test]
async fn a_summary_of_the_reasoning_counts_once_however_it_comes() {
    let end = r#"{"type":"response.completed","response":{"output":[
        {"type":"reasoning","summary":[{"text":"Hm."}]},{"type":"message","content":[{"text":"Dry."}]}]}}"#;
    let end = end.replace('\n', "");
    let piece = r#"{"type":"response.reasoning_summary_text.delta","delta":"Hm."}"#;
    for body in [format!("{piece}\n{end}"), end] {
        assert_eq!(read(Api::Responses, events(&body)).await, ["Hm.", "Dry.", ""]);
    }
}

#[tokio::test]
async fn text_comes_before_the_end_and_dropping_the_stream_closes_the_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let settings = claw_llm::ProviderSettings::default().with_base_url(url);
    let providers = Providers::new(&[("local".into(), settings)].into(), &|_| None).unwrap();
    let server = tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_u8().await.unwrap();
        let start =
            "HTTP/1.1 200 OK\r\n\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"It\"}}]}\n\n";
        socket.write_all(start.as_bytes()).await.unwrap();
        // This ends only when the client hangs up.
        _ = socket.read_to_end(&mut Vec::new()).await;
    });

    let entries = [Entry::user("Rain?")];
    let mut stream = providers.chain(["local/model"]).unwrap().stream(Request::new("", &entries));
    assert!(matches!(stream.next().await, Some(Ok(Delta::Text { text, .. })) if text == "It"));
    assert!(!server.is_finished());
    drop(stream);
    let closed = tokio::time::timeout(std::time::Duration::from_secs(60), server).await;
    closed.expect("the connection stayed open").unwrap();
}

#[tokio::test]
async fn a_list_of_models_is_a_catalog() {
    let models: Vec<Arc<dyn Model>> = vec![Fixture::new(Api::OpenAi).await.model];
    assert_eq!(models.model("local/org/model").unwrap().name(), "local/org/model");
    let error = models.model("local/other").err().unwrap();
    assert_eq!(error.kind, Failure::Misconfigured);
    assert!(error.message.contains("[local/org/model]"), "{error}");
}
