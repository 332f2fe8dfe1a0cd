//! WebSocket handshakes, from the client's side and from the listener's.

use claw_transport::{
    TransportError,
    http::{Http, HttpOptions, Method},
    ws::{
        self, Admission, Gate, Handshake, Incoming, Listener, Listeners, Refusal, Socket,
        SocketOptions,
    },
};
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

/// Echoes to callers who know the token.
#[derive(Default)]
struct Echo;

impl Gate for Echo {
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal> {
        let token = handshake.header("x-token").or_else(|| handshake.query("token"));
        if !token.is_some_and(|token| ws::same_token(&token, "test-key")) {
            return Err(Refusal::new(401, "wrong token"));
        }
        Ok(Admission::new(SocketOptions::default(), |mut socket| {
            tokio::spawn(async move {
                while let Ok(Incoming::Message(bytes)) = socket.recv().await {
                    socket.sender().binary(bytes.into()).unwrap();
                }
            });
        }))
    }
}

fn http() -> Http {
    Http::new(HttpOptions::default()).unwrap()
}

fn echo_server() -> Listener<Echo> {
    let listener = Listener::bind(([127, 0, 0, 1], 0).into(), Echo).unwrap();
    listener.serve();
    listener
}

async fn dial(
    listener: &Listener<Echo>,
    query: &str,
    token: Option<&str>,
) -> Result<Socket, TransportError> {
    let url = format!("ws://{}/{query}", listener.address());
    let header = token.map(|token| ("X-Token", token));
    ws::connect(&http(), &url, header.as_slice(), SocketOptions::default()).await
}

#[tokio::test]
async fn the_gate_decides_and_sockets_outlive_the_listener() {
    let listener = echo_server();
    assert_eq!(
        dial(&listener, "", Some("test-ke")).await.unwrap_err(),
        TransportError::Status(401)
    );
    dial(&listener, "?token=test%2Dkey", None).await.unwrap();
    let mut socket = dial(&listener, "", Some("test-key")).await.unwrap();
    drop(listener);
    socket.sender().text("hello".into()).unwrap();
    assert_eq!(socket.recv().await, Ok(Incoming::Message("hello".into())));
}

#[tokio::test]
async fn a_plain_request_is_told_to_upgrade() {
    let listener = echo_server();
    let request = http().request(Method::GET, &format!("http://{}", listener.address())).unwrap();
    assert_eq!(request.send().await.unwrap().status(), 426);
}

#[tokio::test]
async fn a_port_is_shared_and_is_free_as_soon_as_its_last_user_goes() {
    let listeners = Listeners::<Echo>::default();
    let any_port = ([127, 0, 0, 1], 0).into();
    let first = listeners.bind(any_port).unwrap();
    let second = listeners.bind(any_port).unwrap();
    let address = first.address();
    first.serve();
    drop(first);
    dial(&second, "", Some("test-key")).await.unwrap();
    assert!(matches!(Listener::bind(address, Echo), Err(TransportError::Listen(_))));
    drop(second);
    Listener::bind(address, Echo).unwrap();
}

#[tokio::test]
async fn idle_callers_lock_nobody_out() {
    let listener = echo_server();
    let mut idle = Vec::new();
    for _ in 0..ws::MAX_HANDSHAKES {
        idle.push(TcpStream::connect(listener.address()).await.unwrap());
    }
    dial(&listener, "", Some("test-key")).await.unwrap();
    assert_eq!(idle[0].read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_server_that_does_not_prove_the_handshake_is_refused() {
    let answer = "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: x\r\n\r\n";
    let url = crate::http::serve_once(answer.into()).await.0.replace("http", "ws");
    let error = ws::connect(&http(), &url, &[], SocketOptions::default()).await.unwrap_err();
    assert!(error.to_string().contains("Sec-WebSocket-Accept"), "{error}");
}

#[tokio::test]
async fn a_caller_that_says_nothing_is_closed_in_time() {
    let listener = echo_server();
    let began = tokio::time::Instant::now();
    let mut idle = TcpStream::connect(listener.address()).await.unwrap();
    // Clients are accepted in order, so once this handshake is done the idle client has been accepted too.
    dial(&listener, "", Some("test-key")).await.unwrap();
    tokio::time::pause();
    assert_eq!(idle.read(&mut [0]).await.unwrap(), 0);
    assert!(began.elapsed() >= ws::HANDSHAKE_TIMEOUT);
}

pub(crate) async fn read_head(stream: &mut BufReader<TcpStream>) -> String {
    let mut head = String::new();
    while stream.read_line(&mut head).await.unwrap() > 2 {}
    head
}

/// Accepts a handshake, says "hi" in the same write, and returns the request as it was written.
pub(crate) async fn accept(stream: &mut BufReader<TcpStream>) -> String {
    let head = read_head(stream).await;
    let key = head.lines().find_map(|line| line.strip_prefix("Sec-WebSocket-Key: ")).unwrap();
    let accept_key = derive_accept_key(key.as_bytes());
    let answer = format!("HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: {accept_key}\r\n\r\n");
    stream.write_all(&[answer.as_bytes(), b"\x81\x02hi"].concat()).await.unwrap();
    head
}

#[tokio::test]
async fn header_names_have_their_conventional_case_also_after_a_redirect() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://a:b%40@{}/old", listener.local_addr().unwrap());
    let server = tokio::spawn(async move {
        let mut first = BufReader::new(listener.accept().await.unwrap().0);
        read_head(&mut first).await;
        first.write_all(b"HTTP/1.1 308 Moved\r\nLocation: /new?a=1\r\n\r\n").await.unwrap();
        accept(&mut BufReader::new(listener.accept().await.unwrap().0)).await
    });
    let headers = [("X-Self-ID", "10001")];
    let mut socket = ws::connect(&http(), &url, &headers, SocketOptions::default()).await.unwrap();
    assert_eq!(socket.recv().await, Ok(Incoming::Message("hi".into())));

    let head = server.await.unwrap();
    assert!(head.starts_with("GET /new?a=1 HTTP/1.1\r\n"), "{head}");
    assert!(head.contains("Authorization: Basic YTpiQA==\r\n"), "{head}");
    let names: Vec<_> = head.lines().filter_map(|line| Some(line.split_once(": ")?.0)).collect();
    assert_eq!(
        names.join(" "),
        "Host Connection Upgrade Sec-WebSocket-Version Sec-WebSocket-Key X-Self-ID User-Agent Authorization"
    );
}

#[tokio::test]
async fn a_header_cannot_start_another_and_an_endless_answer_is_refused() {
    let error = dial(&echo_server(), "", Some("test-key\r\nA: b")).await.unwrap_err();
    assert!(matches!(&error, TransportError::Invalid(why) if !why.contains("test-key")), "{error}");

    let answer = format!("HTTP/1.1 101 OK\r\nA: {}", "a".repeat(64 << 10));
    let url = crate::http::serve_once(answer).await.0.replace("http", "ws");
    let error = ws::connect(&http(), &url, &[], SocketOptions::default()).await.unwrap_err();
    assert!(error.to_string().contains("longer than"), "{error}");
}
