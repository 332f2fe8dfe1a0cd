//! What the console does, through the API.

use std::fs;

use claw_llm::stand_in::Reply;
use claw_memory::Memory;
use claw_onebot::stand_in::Fate;
use claw_protocol::transcript::Entry;
use claw_store::{Batch, Document, Ids, SqlStore, Store as _};
use claw_transport::reqwest::{Client, RequestBuilder, redirect::Policy};
use serde_json::{Value, json};

use crate::stage::*;

/// Starts a request without a token. `line` is the method and the path, such as `GET /api/overview`.
fn request(stage: &Stage, line: &str) -> RequestBuilder {
    let (method, path) = line.split_once(' ').unwrap();
    let client = Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none());
    let url = format!("http://{}{path}", stage.endpoint().address);
    client.build().unwrap().request(method.parse().unwrap(), url)
}

/// Sends a request with the token, and returns the status and the body of the response.
pub(crate) async fn call(stage: &Stage, line: &str, body: Value) -> (u16, Value) {
    let request = request(stage, line).bearer_auth(API_TOKEN);
    let request = request.header("content-type", "application/json").body(body.to_string());
    let response = soon(request.send()).await.unwrap();
    (response.status().as_u16(), serde_json::from_str(&response.text().await.unwrap()).unwrap())
}

pub(crate) async fn get(stage: &Stage, path: &str) -> Value {
    let (status, body) = call(stage, &format!("GET /api{path}"), Value::Null).await;
    assert_eq!(status, 200, "{body}");
    body
}

#[tokio::test]
async fn access_needs_the_token_or_a_login_link_and_the_same_origin() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    assert!(!gateway.out.says("Open the console").await.contains("code="));
    let status = async |request: RequestBuilder| request.send().await.unwrap().status().as_u16();
    for path in
        ["/", "/console/index.html", "/api/overview", "/api/config", "/login?code=1-1", "/x"]
    {
        assert_eq!(status(request(&stage, &format!("GET {path}"))).await, 401, "{path}");
    }
    let link = stage.run(&["console"]).await.expect(0, &["/login?code="]).out;
    let line = format!("GET /login{}", link.split_once("/login").unwrap().1);
    let login = request(&stage, &line).send().await.unwrap();
    let cookie = login.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.contains("HttpOnly") && !(link + cookie).contains(API_TOKEN));
    let cookie = cookie.split(';').next().unwrap();
    let logged_in = || request(&stage, "GET /api/overview").header("cookie", cookie);
    assert_eq!(status(logged_in()).await, 200);
    assert_eq!(status(logged_in().header("origin", "http://example.com")).await, 403);
    assert_eq!(status(logged_in().header("host", "example.com")).await, 403);
}

#[tokio::test]
async fn a_lost_reply_is_found_and_sent_again_and_that_is_recorded() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    stage.qq.private(BOB, format!("my key is {QQ_TOKEN} ok"));
    settled(&gateway, 1).await;
    stage.qq.next_sends([Fate::Refused, Fate::Refused]);
    stage.qq.private(ALICE, "say 你好");
    settled(&gateway, 2).await;

    assert!(!get(&stage, "/messages").await.to_string().contains(QQ_TOKEN));
    assert_eq!(get(&stage, "/messages?q=segments").await["messages"], json!([]));
    let found = get(&stage, "/messages?outcome=failed&q=你好&account=onebot:default").await;
    let [message] = &found["messages"].as_array().unwrap()[..] else { panic!("{found}") };
    let line = format!("POST /api/messages/{}/resend", message["request_id"].as_str().unwrap());
    assert_eq!(call(&stage, &line, Value::Null).await, (200, json!({ "parts": 1 })));
    assert!(settled(&gateway, 3).await.contains("outcome=replied"));
    assert_eq!(call(&stage, &line, Value::Null).await.0, 409);
    assert_eq!(get(&stage, "/changes").await["changes"][0]["action"], "resend");
    assert!(get(&stage, "/log").await.to_string().contains("changed through the API"));

    let overview = get(&stage, "/overview").await;
    let hours = overview["hours"].as_array().unwrap().iter();
    let replied: u64 = hours.filter_map(|hour| hour["outcomes"]["replied"].as_u64()).sum();
    assert_eq!(replied, 2);
    let session = get(&stage, "/sessions?q=200002").await["sessions"][0].take();
    let log = get(&stage, &format!("/sessions/{}", session.as_str().unwrap())).await;
    assert_eq!(log["entries"][1]["text"], "re 你好");
    let hits = get(&stage, "/agents/main/memory?q=你好&chat=onebot:default:private:200002").await;
    assert!(hits["hits"][0]["text"].as_str().unwrap().contains("你好"));
    let (status, refusal) = call(&stage, "GET /api/messages?outcom=failed", Value::Null).await;
    assert!(status == 400 && refusal["error"].as_str().unwrap().contains("outcom"));
}

#[tokio::test]
async fn the_operator_answers_a_question_once_in_the_chats_language() {
    let mut stage = Stage::new().await;
    stage.config["gateway"]["language"] = "zh".into();
    stage.config["channels"]["onebot"]["admins"] = json!([BOB]);
    stage.save();
    stage.model.answer_with(|_| Reply::text("NO_REPLY"));
    stage.model.script([Reply::call("execute", json!({ "command": "true" }))]);
    let gateway = stage.start().await;
    stage.qq.private(BOB, "do it");
    assert!(stage.replies(1).await[0].contains("仅限管理员"));
    settled(&gateway, 1).await;

    let question = get(&stage, "/questions").await["questions"][0].take();
    let line = format!("POST /api/questions/{}/answer", question["id"].as_str().unwrap());
    for (emoji, status) in [("🚀", 409), ("❌", 200), ("✅", 409)] {
        assert_eq!(call(&stage, &line, json!({ "emoji": emoji })).await.0, status, "{emoji}");
    }
    settled(&gateway, 4).await;
    assert!(stage.model.requests().pop().unwrap().newest().contains("(operator) denied"));
    assert_eq!(get(&stage, "/questions").await["questions"], json!([]));
}

#[tokio::test]
async fn files_are_saved_only_if_they_are_valid_and_unchanged() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    let shown = get(&stage, "/config").await;
    let before = fs::read(stage.path("claw.yaml")).unwrap();
    let text = shown["text"].as_str().unwrap();
    assert!(!text.contains(API_TOKEN) && !text.contains(QQ_TOKEN));
    let edit = |from, to| json!({ "text": text.replace(from, to), "version": shown["version"] });
    let (status, refusal) = call(&stage, "PUT /api/config", edit("gap_ms", "gap_sm")).await;
    assert!(status == 422 && refusal["problems"][0]["line"].is_u64(), "{refusal}");
    assert_eq!(fs::read(stage.path("claw.yaml")).unwrap(), before);
    assert_eq!(call(&stage, "PUT /api/config", edit("test/model", "test/other")).await.0, 200);
    gateway.err.says("reloaded").await;
    assert!(fs::read_to_string(stage.path("claw.yaml")).unwrap().contains(QQ_TOKEN));
    assert_eq!(call(&stage, "PUT /api/config", edit("test/model", "test/third")).await.0, 409);

    let version = get(&stage, "/agents/main/files/base.md").await["version"].take();
    for (text, status) in
        [("x".repeat(70_000), 413), ("Be brief.".into(), 200), ("No.".into(), 409)]
    {
        let edit = json!({ "text": text, "version": version });
        assert_eq!(call(&stage, "PUT /api/agents/main/files/base.md", edit).await.0, status);
    }
    assert_eq!(
        fs::read_to_string(stage.path("data/workspaces/main/persona/base.md")).unwrap(),
        "Be brief."
    );
    assert_eq!(call(&stage, "GET /api/agents/main/files/..%2Fclaw.db", Value::Null).await.0, 404);
}

/// Returns the length of the list that the JSON pointer `list` names in the response.
async fn count(stage: &Stage, path: &str, list: &str) -> usize {
    get(stage, path).await.pointer(list).unwrap().as_array().unwrap().len()
}

#[tokio::test]
async fn the_journal_comes_in_pages() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    for number in 0..201 {
        stage.qq.group(GROUP, BOB, format!("line {number}"));
    }
    settled(&gateway, 201).await;
    assert_eq!(count(&stage, "/messages", "/messages").await, 50);
    let page = get(&stage, "/messages?limit=201").await;
    assert_eq!(page["messages"].as_array().unwrap().len(), 200);
    let rest = get(&stage, &format!("/messages?before={}", page["next"].as_str().unwrap())).await;
    assert_eq!(rest["messages"][0]["text"], "line 0");
    assert_eq!(rest["next"], Value::Null);
}

#[tokio::test]
async fn every_other_list_ends_at_its_limit() {
    let mut stage = Stage::new().await;
    stage.config["channels"]["onebot"]["admins"] = json!([BOB]);
    stage.config["agents"]["defaults"]["world"] = json!({ "enabled": false });
    stage.save();
    stage.model.script([Reply::call("execute", json!({ "command": "true" }))]);
    let gateway = stage.start().await;
    stage.qq.private(BOB, "do it");
    settled(&gateway, 1).await;
    // A running gateway would not see at once what another process adds.
    gateway.kill().await;

    let store = SqlStore::open(&stage.path("data/claw.db")).unwrap();
    let mut batch = Batch::default();
    let asked = store.open_inquiries(1).await.unwrap().remove(0);
    let ids = Ids::after(asked.id());
    let request = asked.part.request;
    let beat = json!({ "at": request.time(), "outcome": "idle", "count": 1, "calls": 0, "tokens": 0, "detail": "" });
    for number in 0..201 {
        let mut question = asked.clone();
        question.part.id = ids.next(request.time());
        question.version = 0;
        batch.inquire(question);
        batch.log(format!("many{number}").as_str().into(), 0, request, Entry::user("hi"));
        batch.log("long".into(), number, request, Entry::user("hi"));
        batch.remember("main".into(), Memory::new(number.to_string(), format!("walrus {number}")));
        batch.put(Document::new(format!("change:{number}"), &json!({}), 0).unwrap());
        batch.put(Document::new(format!("beat:main:{number}"), &beat, 0).unwrap());
    }
    store.commit(batch.into()).await.unwrap();
    let _gateway = stage.start().await;

    for (path, list, limit) in [
        ("/questions", "/questions", 200),
        ("/sessions?q=many", "/sessions", 200),
        ("/sessions/long", "/entries", 100),
        ("/sessions/long?from=0", "/entries", 100),
        ("/agents/main/memory?q=walrus", "/hits", 20),
        ("/changes", "/changes", 200),
        ("/worlds", "/worlds/0/beats", 20),
    ] {
        assert_eq!(count(&stage, path, list).await, limit, "{path}");
    }
    assert_eq!(get(&stage, "/sessions?q=many").await["total"], 201);
    assert_eq!(get(&stage, "/sessions/long").await["entries"][99]["position"], 200);
}
