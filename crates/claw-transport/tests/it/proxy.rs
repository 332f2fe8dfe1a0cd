//! Each proxy here is on loopback, and only pretends to reach the host that it is asked for.

use claw_transport::{
    TransportError,
    http::{Http, Method},
    ws::{self, Incoming, SocketOptions},
};
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::{
    http::{TIMEOUT, ok, serve_once},
    ws::{accept, read_head},
};

const NAPCAT: &str = "ws://napcat.example.com:3001/ws";

/// Returns a listener, and a client that has it as a proxy with a password.
async fn proxied(scheme: &str) -> (TcpListener, Http) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("{scheme}://user:test-key@{}", listener.local_addr().unwrap());
    (listener, Http::with_proxy(Some(&proxy)).unwrap())
}

async fn accept_client(listener: &TcpListener) -> BufReader<TcpStream> {
    BufReader::new(listener.accept().await.unwrap().0)
}

async fn first_message(http: &Http) -> Result<Incoming, TransportError> {
    Ok(ws::connect(http, NAPCAT, &[], SocketOptions::default()).await?.recv().await.unwrap())
}

#[tokio::test]
async fn a_socket_without_tls_goes_through_a_tunnel() {
    let (listener, http) = proxied("http").await;
    let proxy = async {
        let mut stream = accept_client(&listener).await;
        let connect = read_head(&mut stream).await;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        (connect, accept(&mut stream).await)
    };
    let ((connect, handshake), message) = tokio::join!(proxy, first_message(&http));
    assert!(connect.starts_with("CONNECT napcat.example.com:3001 HTTP/1.1\r\n"), "{connect}");
    assert!(connect.contains("Proxy-Authorization: Basic "), "{connect}");
    assert!(handshake.starts_with("GET /ws HTTP/1.1\r\nHost: napcat.example.com:3001\r\n"));
    assert!(!handshake.contains("Authorization"), "{handshake}");
    assert_eq!(message, Ok(Incoming::Message("hi".into())));
}

#[tokio::test]
async fn a_socket_goes_through_socks() {
    let (listener, http) = proxied("socks5h").await;
    let proxy = async {
        let mut stream = accept_client(&listener).await;
        let steps: [(&[u8], &[u8]); 3] = [
            (b"\x05\x01\x02", b"\x05\x02"),
            (b"\x01\x04user\x08test-key", b"\x01\x00"),
            (b"\x05\x01\x00\x03\x12napcat.example.com\x0b\xb9", b"\x05\x00\x00\x01\0\0\0\0\0\0"),
        ];
        for (expected, answer) in steps {
            let mut request = vec![0; expected.len()];
            stream.read_exact(&mut request).await.unwrap();
            assert_eq!(request, expected);
            stream.write_all(answer).await.unwrap();
        }
        accept(&mut stream).await;
    };
    let ((), message) = tokio::join!(proxy, first_message(&http));
    assert_eq!(message, Ok(Incoming::Message("hi".into())));
}

#[tokio::test]
async fn a_failure_names_the_proxy_but_not_its_password() {
    let (listener, http) = proxied("http").await;
    let route = format!("through the proxy {}", listener.local_addr().unwrap());
    let refuse = async |answer: &str| {
        let mut stream = accept_client(&listener).await;
        read_head(&mut stream).await;
        stream.write_all(answer.as_bytes()).await.unwrap();
    };
    let mut errors = Vec::new();
    // Some proxies agree to every tunnel, and close the ones that they cannot open.
    for answer in ["HTTP/1.1 502 Bad Gateway\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"] {
        let ((), outcome) = tokio::join!(refuse(answer), first_message(&http));
        errors.push(outcome.unwrap_err());
    }
    let request = http.request(Method::GET, "https://example.com").unwrap().send();
    let ((), outcome) = tokio::join!(refuse("HTTP/1.1 403 Forbidden\r\n\r\n"), request);
    errors.push(outcome.unwrap_err().into());

    assert!(matches!(errors[2], TransportError::Connect(_)));
    for error in errors {
        assert!(error.to_string().contains(&route), "{error}");
        assert!(!format!("{error:?}").contains("test-key"), "{error}");
    }
}

#[tokio::test]
async fn loopback_is_reached_without_the_proxy() {
    // This proxy never answers.
    let (_listener, http) = proxied("http").await;
    let (url, _) = serve_once(ok("")).await;
    assert_eq!(http.download(&url, 5, TIMEOUT).await.unwrap(), b"12345");

    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://localhost:{}", server.local_addr().unwrap().port());
    let serve = async { accept(&mut accept_client(&server).await).await };
    let (_, socket) = tokio::join!(serve, ws::connect(&http, &url, &[], SocketOptions::default()));
    socket.unwrap();
}
