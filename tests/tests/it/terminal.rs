//! The terminal's API and its limits.

use claw_gateway::terminal::{
    MAX_FILE_BYTES, MAX_FILES, MAX_REQUEST_BYTES, MAX_TERMINALS, MAX_UNSETTLED, Terminal,
    TerminalError, Update,
};
use claw_llm::stand_in::Reply;
use claw_testkit::PNG;
use claw_transport::reqwest::{Client, Method, Response};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::TcpStream,
};

use crate::stage::*;

async fn open(stage: &Stage) -> Terminal {
    Terminal::open(stage.endpoint()).await.unwrap()
}

async fn call(stage: &Stage, method: Method, path: &str, body: Vec<u8>) -> Response {
    let endpoint = stage.endpoint();
    let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request =
        client.request(method, format!("http://{}/api/terminal/{path}", endpoint.address));
    soon(request.bearer_auth(endpoint.token.expose()).body(body).send()).await.unwrap()
}

/// Counts the files in the folder where those that a terminal has sent wait for the agent.
fn waiting_files(stage: &Stage) -> usize {
    std::fs::read_dir(stage.path("data/chat-files/terminal/received")).unwrap().count()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, TerminalError>, words: &str) {
    let error = result.err().unwrap();
    assert!(matches!(&error, TerminalError::Refused(reason) if reason.contains(words)), "{error}");
}

#[tokio::test]
async fn a_reply_goes_to_the_terminal_that_asked_and_is_not_sent_until_confirmed() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    let mut older = open(&stage).await;
    let mut asker = open(&stage).await;
    let request = asker.say("say mine", None).await.unwrap().request_id;
    let Ok(Update::Message { message_id, text, .. }) = soon(asker.next()).await else {
        panic!("expected a message")
    };
    assert_eq!(text, "re mine");
    assert_refused(older.confirm(&message_id).await, "does not wait");
    drop(asker);
    assert!(settled(&gateway, 1).await.contains("outcome=unconfirmed"));

    stage.run(&["resend", &request.to_string()]).await.expect(0, &[]);
    let Ok(Update::Message { message_id, .. }) = soon(older.next()).await else {
        panic!("expected a message")
    };
    older.confirm(&message_id).await.unwrap();
    assert!(settled(&gateway, 2).await.contains("outcome=replied"));
}

#[tokio::test]
async fn a_terminal_hears_nothing_once_its_token_is_withdrawn() {
    let mut stage = Stage::new().await;
    stage.model.hold();
    let gateway = stage.start().await;
    let mut terminal = open(&stage).await;
    terminal.say("hello", None).await.unwrap();
    stage.config["gateway"]["token"] = "test-new-api-token".into();
    stage.save();
    gateway.err.says(" reloaded ").await;
    stage.model.release();
    assert!(matches!(soon(terminal.next()).await, Err(TerminalError::Closed)));
}

#[tokio::test]
async fn each_limit_refuses_at_once() {
    let stage = Stage::new().await;
    stage.model.hold();
    let _gateway = stage.start().await;
    let mut terminals = Vec::new();
    for _ in 0..MAX_TERMINALS {
        terminals.push(open(&stage).await);
    }
    assert_refused(Terminal::open(stage.endpoint()).await, "open already");
    for number in 0..MAX_UNSETTLED {
        terminals[0].say(&format!("say {number}"), None).await.unwrap();
    }
    assert_refused(terminals[0].say("one more", None).await, "still wait");
    assert_refused(terminals[1].say(" ", None).await, "empty");
    assert_refused(terminals[1].say(&"x".repeat(MAX_REQUEST_BYTES), None).await, "limit");
}

#[tokio::test]
async fn a_file_outlasts_a_crash_and_is_removed_once_it_has_been_used() {
    let stage = Stage::new().await;
    stage.model.hold();
    let gateway = stage.start().await;
    let terminal = open(&stage).await;
    // The first message keeps the second from starting, so its file is fetched only after the restart.
    terminal.say("say first", None).await.unwrap();
    soon(stage.model.received(1)).await;
    let picture = terminal.upload("dot.png", PNG.into()).await.unwrap();
    terminal.say_with_files("", None, &[picture]).await.unwrap();
    gateway.kill().await;
    stage.model.release();

    let _gateway = stage.start().await;
    let mut terminal = open(&stage).await;
    for _ in 0..2 {
        let Ok(Update::Message { message_id, .. }) = soon(terminal.next()).await else {
            panic!("expected a message")
        };
        terminal.confirm(&message_id).await.unwrap();
    }
    assert_eq!(stage.model.requests().last().unwrap().images(), 1);
    terminal.say("/status", None).await.unwrap();
    while let Update::Message { message_id, .. } = soon(terminal.next()).await.unwrap() {
        terminal.confirm(&message_id).await.unwrap();
    }
    eventually(async || (waiting_files(&stage) == 0).then_some(())).await;
}

#[tokio::test]
async fn an_upload_serves_only_the_next_message_of_its_own_terminal() {
    let stage = Stage::new().await;
    let _gateway = stage.start().await;
    let owner = open(&stage).await;
    let other = open(&stage).await;
    let files = [owner.upload("a.txt", b"a".into()).await.unwrap()];
    assert_refused(other.say_with_files("hi", None, &files).await, "no upload");
    owner.say("without it", None).await.unwrap();
    assert_refused(owner.say_with_files("hi", None, &files).await, "no upload");
    assert_eq!(waiting_files(&stage), 0);

    other.upload("b.txt", b"b".into()).await.unwrap();
    drop(other);
    eventually(async || (waiting_files(&stage) == 0).then_some(())).await;
}

#[tokio::test]
async fn an_upload_past_a_limit_is_refused_with_the_reason() {
    let stage = Stage::new().await;
    let _gateway = stage.start().await;
    let terminal = open(&stage).await;
    assert_refused(terminal.upload("", Vec::new()).await, "name");
    assert_refused(terminal.upload("a", vec![0; MAX_FILE_BYTES + 1]).await, "20 MiB");
    let response = call(&stage, Method::POST, "1/files?name=a", vec![0; MAX_FILE_BYTES + 1]).await;
    assert_eq!(response.status(), 413);

    // The refusal does not wait for the body.
    let endpoint = stage.endpoint();
    let token = endpoint.token.expose();
    let head = format!(
        "POST /api/terminal/1/files?name=a HTTP/1.1\r\nHost: localhost\r\n\
         Authorization: Bearer {token}\r\nContent-Length: 9000000000\r\n\r\n"
    );
    let mut stream = TcpStream::connect(endpoint.address).await.unwrap();
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut status_line = [0; 12];
    soon(stream.read_exact(&mut status_line)).await.unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");

    for _ in 0..2 {
        terminal.upload("a", vec![0; MAX_FILE_BYTES]).await.unwrap();
    }
    assert_refused(terminal.upload("a", vec![0; MAX_FILE_BYTES]).await, "50 MiB");
    for _ in 2..MAX_FILES {
        terminal.upload("a", vec![0]).await.unwrap();
    }
    assert_refused(terminal.upload("a", vec![0]).await, "10 files");
}

#[tokio::test]
async fn a_file_from_the_agent_is_served_so_that_a_browser_only_saves_it() {
    let stage = Stage::new().await;
    let _gateway = stage.start().await;
    let page = "<script>alert(1)</script>";
    stage.model.script([
        Reply::call("write_file", json!({ "path": "page.html", "content": page })),
        Reply::call("message", json!({ "files": ["page.html"] })),
    ]);
    let mut terminal = open(&stage).await;
    terminal.say("send a page", None).await.unwrap();
    let Ok(Update::Message { files, text, .. }) = soon(terminal.next()).await else {
        panic!("expected a message")
    };
    assert_eq!(text, "[file: page.html]");
    let path = format!("files/{}", files[0].file_id);
    let response = call(&stage, Method::GET, &path, Vec::new()).await;
    assert_eq!(response.headers()["content-type"], "application/octet-stream");
    assert_eq!(response.headers()["content-disposition"], "attachment");
    assert_eq!(response.headers()["x-content-type-options"], "nosniff");
    assert_eq!(response.text().await.unwrap(), page);

    assert_eq!(stage.get(&format!("/api/terminal/{path}"), None).await.0, 401);
    let outside =
        call(&stage, Method::GET, "files/..%2F..%2F..%2F..%2Fclaw.yaml", Vec::new()).await;
    assert_eq!(outside.status(), 404);
}
