//! Tests of the web tools, against local servers.

use std::{
    io,
    net::{IpAddr, Ipv4Addr},
    time::Instant,
};

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header::CONTENT_TYPE},
    response::Redirect,
    routing::{get, post},
};
use claw_transport::{http::Url, public::Resolve};
use futures::future::BoxFuture;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::{MAX_RESULT_BYTES, testing::caller};

/// Resolves every name to this machine.
struct Loopback;

impl Resolve for Loopback {
    fn resolve<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        Box::pin(async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) })
    }
}

async fn serve(routes: Router) -> u16 {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async { axum::serve(listener, routes).await });
    port
}

async fn call(tool: &dyn Tool, arguments: Value) -> String {
    tool.call(arguments, &caller("".into())).await.unwrap_or_else(|error| format!("error: {error}"))
}

async fn fetch_from(routes: Router) -> String {
    let http = PublicHttp::new(Default::default()).unwrap().with_resolver(Loopback);
    let tool = FetchTool::new(http.trusting(Ipv4Addr::LOCALHOST.into()), &WebSettings::default());
    call(&tool, json!({ "url": format!("http://localhost:{}/#top", serve(routes).await) })).await
}

async fn fetch(content_type: &'static str, body: impl Into<Vec<u8>>) -> String {
    let body = body.into();
    fetch_from(Router::new().route("/", get(async move || ([(CONTENT_TYPE, content_type)], body))))
        .await
}

fn convert(html: &str) -> String {
    let base = "https://example.com/a/".parse().unwrap();
    claw_media::html::to_markdown(html, Some(&base), MAX_RESULT_BYTES, None).text
}

#[tokio::test]
async fn this_machine_and_other_schemes_are_refused() {
    let port = serve(Router::new().route("/", get(async || "inside"))).await;
    let tools = web(&WebSettings::default()).unwrap();
    assert_eq!(tools.len(), 1);
    for host in ["localhost", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
        let answer = call(&*tools[0], json!({ "url": format!("http://{host}:{port}/") })).await;
        assert_eq!(answer, "error: the page was not fetched: the address is not public");
    }
    let answer = call(&*tools[0], json!({ "url": "file:///notes.txt" })).await;
    assert!(answer.contains("must start with http"));
}

#[tokio::test]
async fn a_page_is_decoded_by_what_it_declares_or_a_guess() {
    let gbk = |text| encoding_rs::GBK.encode(text).0.into_owned();
    assert_eq!(fetch("text/html; charset=GB2312", gbk("<p>调休")).await, "调休");
    assert_eq!(fetch("text/plain", gbk("调休通知")).await, "调休通知");
    let declared = encoding_rs::BIG5
        .encode("<meta http-equiv=content-type content='text/html; charset=big5'>臺灣");
    assert_eq!(fetch("text/html", declared.0).await, "臺灣");
    assert_eq!(fetch("text/plain", *b"caf\xe9 au lait").await, "café au lait");
    assert_eq!(fetch("text/plain", *b"\xff\xfeh\0i\0").await, "hi");
    assert_eq!(fetch("application/json", r#"{"a":"<b>"}"#).await, r#"{"a":"<b>"}"#);
}

#[tokio::test]
async fn the_model_is_told_what_could_not_be_read() {
    assert!(fetch("video/mp4", "").await.ends_with("it is video/mp4, which cannot be read"));
    assert!(fetch("application/octet-stream", *b"a\0b").await.contains("in an unknown format"));
    let mut vast = b"%PDF-1.4".to_vec();
    vast.resize(21 << 20, 0);
    assert!(fetch("application/pdf", vast).await.contains("larger than"));
    assert!(fetch("text/html", "<script>go()</script>").await.contains("no text"));
    assert!(fetch_from(Router::new()).await.ends_with("HTTP 404"));
    let moved = Router::new().route("/", get(Redirect::to("/new"))).route("/new", get("here"));
    assert!(fetch_from(moved).await.ends_with("/new]\nhere"));

    let endless = || futures::stream::repeat_with(|| Ok::<_, io::Error>("字".repeat(9000)));
    let routes =
        Router::new().route("/", get(async move || axum::body::Body::from_stream(endless())));
    let page = fetch_from(routes).await;
    assert!(page.ends_with("字\n[the rest of the page is left out]"));
    assert!(page.len() < MAX_RESULT_BYTES + 50);
}

#[cfg(feature = "documents")]
#[tokio::test]
async fn a_document_is_read_although_its_url_has_no_name() {
    let mut file = crate::testing::docx("# Staff\n\n王小梅");
    let content_type = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
    assert_eq!(fetch(content_type, file.clone()).await.trim(), "# Staff\n\n王小梅");
    file.truncate(100);
    assert!(fetch(content_type, file).await.contains("damaged"));
}

#[tokio::test]
async fn a_server_that_never_answers_times_out() {
    let stall = async || {
        tokio::time::pause();
        std::future::pending::<()>().await
    };
    assert!(fetch_from(Router::new().route("/", get(stall))).await.ends_with("timed out"));
}

#[test]
fn html_becomes_markdown() {
    let html = "<title>Tea &amp; you</title><style>p{}</style><nav><a href=/>Home</a></nav>
        <script>if (a<b) write('<p>no')</script><h2>Steps</h2><p>Boil\n <b>water</b>, see <a href=../b> this </a>.
        <a href=/x><img src=x></a><ol start=3><li>one<ul><li><code>x</code></ul><li>two</ol>
        <pre><code>a\n  b</code></pre><table><tr><th>k<th>v<tr><td><p>1</p><td>2</table><img alt=cup>";
    let expected = "# Tea & you\n\n## Steps\n\nBoil water, see [this](https://example.com/b) .\n\n\
        3. one\n  - `x`\n4. two\n\n```\na\n  b\n```\n\n| k | v\n| 1 | 2\n\n(image: cup)";
    assert_eq!(convert(html), expected);
}

#[test]
fn deep_nesting_is_converted_and_the_deadline_is_kept() {
    assert_eq!(convert(&format!("{}deep", "<div><b>".repeat(50_000))), "deep");
    assert!(!claw_media::html::to_markdown("<p>late", None, 100, Some(Instant::now())).is_whole);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_mix_of_tags_loses_text(html in "(</?(a href=x|p|pre|ol|ul|li|td|tr|h1|code|s|sup|br)/?>|字| ){0,40}") {
        prop_assert_eq!(convert(&html).matches('字').count(), html.matches('字').count());
    }

    #[test]
    fn any_bytes_can_be_read(bytes: Vec<u8>, tags in "(</?(nav|svg|script|title|main)/?>|&#?x?){0,9}") {
        prop_assert!(!convert(&(tags + &charset::decode(&bytes, ""))).starts_with(' '));
    }
}

const QUERY: &str = "茶 & q=1";

/// Answers as each service does, and only to a request in that service's form.
fn services() -> Router {
    fn query_parameters(request: &Request) -> Value {
        let url: Url = format!("http://localhost{}", request.uri()).parse().unwrap();
        url.query_pairs().into_owned().collect()
    }
    fn has_header(request: &Request, name: &str, value: &str) -> bool {
        request.headers().get(name).is_some_and(|given| given == value)
    }
    let hits = |field: &str| -> Value {
        let hit = |number| {
            let url = format!("https://example.com/{number}");
            json!({ "title": "Tea", "url": url, field: "A\n drink" })
        };
        (1..9).map(hit).collect()
    };
    let searxng = async move |request: Request| {
        let valid = query_parameters(&request) == json!({ "q": QUERY, "format": "json" });
        let answer = json!({ "results": hits("content"), "unresponsive_engines": [] });
        valid.then(|| answer.to_string()).ok_or(StatusCode::BAD_REQUEST)
    };
    let brave = async move |request: Request| {
        let valid = has_header(&request, "x-subscription-token", "test-key")
            && has_header(&request, "accept", "application/json")
            && query_parameters(&request)
                == json!({ "q": QUERY, "count": "2", "text_decorations": "false" });
        let answer = json!({ "type": "search", "web": { "type": "search", "results": hits("description") } });
        valid.then(|| answer.to_string()).ok_or(StatusCode::UNPROCESSABLE_ENTITY)
    };
    let tavily = async move |request: Request| {
        if !has_header(&request, "authorization", "Bearer test-key") {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let is_json = has_header(&request, "content-type", "application/json");
        let body = axum::body::to_bytes(request.into_body(), 1000).await.unwrap();
        let valid = is_json
            && serde_json::from_slice(&body).ok()
                == Some(json!({ "query": QUERY, "max_results": 2 }));
        valid
            .then(|| json!({ "results": hits("content") }).to_string())
            .ok_or(StatusCode::BAD_REQUEST)
    };
    Router::new()
        .route("/search", get(searxng).merge(post(tavily)))
        .route("/res/v1/web/search", get(brave))
}

fn configured(search: Value) -> Result<Vec<Arc<dyn Tool>>, SettingsError> {
    web(&serde_json::from_value(json!({ "search": search })).unwrap())
}

async fn search(routes: Router, provider: &str, key: &str, query: &str) -> String {
    let url = format!("http://127.0.0.1:{}/", serve(routes).await);
    let tools = configured(
        json!({ "provider": provider, "base_url": url, "api_key": key, "max_results": 2 }),
    );
    call(&*tools.unwrap()[1], json!({ "query": query })).await
}

#[tokio::test]
async fn each_service_is_asked_in_its_own_form() {
    for provider in ["searxng", "brave", "tavily"] {
        let expected =
            "1. Tea\nhttps://example.com/1\nA drink\n\n2. Tea\nhttps://example.com/2\nA drink";
        assert_eq!(search(services(), provider, "test-key", QUERY).await, expected, "{provider}");
    }
}

#[tokio::test]
async fn a_failed_search_is_not_an_empty_one() {
    let answering = async |provider, status: u16, body: &str| {
        let answer = (StatusCode::from_u16(status).unwrap(), body.to_owned());
        search(Router::new().fallback(async || answer), provider, "test-key", QUERY).await
    };
    assert_eq!(answering("brave", 200, r#"{"type":"search"}"#).await, "[no results]");
    assert!(answering("tavily", 200, "{}").await.contains("not a list of results"));
    assert!(answering("searxng", 403, "").await.contains("must include json"));
    let blocked = r#"{"results":[],"unresponsive_engines":[["one","CAPTCHA"]]}"#;
    let answer = answering("searxng", 200, blocked).await;
    assert!(answer.contains(r#"engines failed: [["one","CAPTCHA"]]"#));
    let long = json!({ "results": [{ "title": "字".repeat(501), "url": "https://example.com" }] });
    assert!(
        answering("searxng", 200, &long.to_string()).await.contains(&("字".repeat(499) + "…\n"))
    );
    let huge = " ".repeat(search::MAX_ANSWER_BYTES as usize + 1);
    assert!(answering("searxng", 200, &huge).await.contains("larger than"));
    assert!(
        search(services(), "tavily", "wrong-key", QUERY).await.ends_with("the API key was refused")
    );
    assert!(search(services(), "tavily", "test-key", &"a".repeat(401)).await.contains("1 to 400"));
}

#[test]
fn settings_that_cannot_work_name_their_key() {
    let key = |search| configured(search).err().unwrap().key;
    assert_eq!(key(json!({ "provider": "searxng" })), "search.base_url");
    assert_eq!(key(json!({ "provider": "brave", "api_key": "" })), "search.api_key");
    assert_eq!(
        key(json!({ "provider": "tavily", "api_key": "test-key", "max_results": 0 })),
        "search.max_results"
    );
}
