//! Requests and downloads: size limits, redirects and errors.

use std::time::Duration;

use claw_transport::{
    TransportError,
    http::{Http, HttpOptions, MAX_REDIRECTS, Method},
};
use tokio::{
    io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader},
    net::TcpListener,
    task::JoinHandle,
};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

/// Answers one request with `response`, and returns the request's first line.
pub(crate) async fn serve_once(response: String) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let task = tokio::spawn(async move {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while stream.read_line(&mut head).await.unwrap() > 2 {}
        stream.write_all(response.as_bytes()).await.unwrap();
        head.lines().next().unwrap().to_owned()
    });
    (url, task)
}

/// Returns a 200 response with `headers` and a body of five bytes.
pub(crate) fn ok(headers: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nConnection: close\r\n{headers}\r\n12345")
}

fn redirect_to(to: &str) -> String {
    format!("HTTP/1.1 302 Found\r\nLocation: {to}\r\nContent-Length: 0\r\n\r\n")
}

fn http(proxy: Option<&str>) -> Result<Http, TransportError> {
    Http::new(HttpOptions::with_proxy(proxy))
}

#[tokio::test]
async fn a_download_is_bounded_whether_or_not_its_length_is_announced() {
    for headers in ["", "Content-Length: 5\r\n"] {
        let cases = [(5, Ok(b"12345".to_vec())), (4, Err(TransportError::TooLarge { limit: 4 }))];
        for (limit, expected) in cases {
            let (url, _) = serve_once(ok(headers)).await;
            assert_eq!(http(None).unwrap().download(&url, limit, TIMEOUT).await, expected);
        }
    }
}

#[tokio::test]
async fn only_a_download_follows_a_redirect_to_another_origin() {
    let http = http(None).unwrap();
    let (target, _) = serve_once(ok("")).await;
    let (url, _) = serve_once(redirect_to(&target)).await;
    assert_eq!(http.request(Method::GET, &url).unwrap().send().await.unwrap().status(), 302);
    let (url, _) = serve_once(redirect_to(&target)).await;
    assert_eq!(http.download(&url, 5, TIMEOUT).await.unwrap(), b"12345");
}

#[tokio::test]
async fn a_configured_proxy_carries_the_request() {
    let (proxy, request) = serve_once(ok("")).await;
    let target = "http://example.com";
    http(Some(&proxy)).unwrap().download(target, 5, TIMEOUT).await.unwrap();
    assert_eq!(request.await.unwrap(), format!("GET {target}/ HTTP/1.1"));
}

#[tokio::test]
async fn errors_give_the_cause_and_no_secret() {
    let (url, _) = serve_once(String::new()).await;
    let proxy = url.replace("//", "//user:test-key@");
    let broken =
        http(Some(&proxy)).unwrap().download("http://example.com/test-key", 5, TIMEOUT).await;
    let errors = [
        (broken.unwrap_err(), "connection closed"),
        (http(Some("ftp://user:test-key@example.com")).unwrap_err(), "socks5"),
        (http(None).unwrap().request(Method::GET, "test-key").unwrap_err(), "http://"),
    ];
    for (error, cause) in errors {
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!format!("{error} {error:?}").contains("test-key"));
    }
}

#[tokio::test]
async fn a_download_follows_only_so_many_redirects() {
    for (redirects, arrives) in [(MAX_REDIRECTS, true), (MAX_REDIRECTS + 1, false)] {
        let mut url = serve_once(ok("")).await.0;
        for _ in 0..redirects {
            url = serve_once(redirect_to(&url)).await.0;
        }
        assert_eq!(http(None).unwrap().download(&url, 5, TIMEOUT).await.is_ok(), arrives);
    }
}
