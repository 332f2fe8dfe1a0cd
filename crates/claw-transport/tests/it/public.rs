//! `PublicHttp` against loopback servers. 127.0.0.2 is trusted, so it stands in for a public address. `::1` stays
//! private.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::atomic::{AtomicUsize, Ordering},
};

use claw_transport::{
    TransportError,
    http::HttpOptions,
    public::{PublicHttp, Resolve},
};
use futures::future::BoxFuture;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
};

const TRUSTED: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));
const PRIVATE: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

/// A resolver that changes its answer, as in DNS rebinding. It gives the trusted address at first, and then the
/// private one.
struct RebindingResolver {
    trusted_lookups: usize,
    lookups: AtomicUsize,
}

impl Resolve for RebindingResolver {
    fn resolve<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        let is_trusted = self.lookups.fetch_add(1, Ordering::Relaxed) < self.trusted_lookups;
        Box::pin(async move { Ok(vec![if is_trusted { TRUSTED } else { PRIVATE }]) })
    }
}

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind((TRUSTED, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Answers with `head`, and the request's first line as the body.
async fn answer(stream: &mut TcpStream, head: &str) {
    let mut lines = BufReader::new(&mut *stream).lines();
    let first = lines.next_line().await.unwrap().unwrap();
    while !lines.next_line().await.unwrap().unwrap().is_empty() {}
    let response = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{first}", first.len());
    stream.write_all(response.as_bytes()).await.unwrap();
}

async fn serve(head: &str) -> u16 {
    let (listener, port) = listen().await;
    let head = head.replace("PORT", &port.to_string());
    tokio::spawn(async move {
        loop {
            answer(&mut listener.accept().await.unwrap().0, &head).await;
        }
    });
    port
}

async fn get(
    port: u16,
    trusted_lookups: usize,
    proxy: Option<String>,
) -> Result<String, TransportError> {
    let http = PublicHttp::new(HttpOptions::with_proxy(proxy.as_deref()))?;
    let resolver = RebindingResolver { trusted_lookups, lookups: AtomicUsize::new(0) };
    let http = http.with_resolver(resolver).trusting(TRUSTED);
    // The system has another address for this name, so an answer shows that the checked address was used.
    let url = format!("http://localhost:{port}/").parse().unwrap();
    Ok(http.get(url, "*/*").await?.text().await?)
}

#[tokio::test]
async fn the_connection_goes_to_the_address_that_was_checked() {
    let port = serve("200 OK").await;
    assert_eq!(get(port, 1, None).await.unwrap(), "GET / HTTP/1.1");
    assert_eq!(get(port, 0, None).await, Err(TransportError::NotPublic));
}

#[tokio::test]
async fn every_redirect_is_checked() {
    let follow = async |location, trusted_lookups| {
        let port = serve(&format!("302 Found\r\nlocation: {location}")).await;
        get(port, trusted_lookups, None).await
    };
    assert_eq!(follow("/again", 1).await, Err(TransportError::NotPublic));
    assert_eq!(follow("http://[::1]:PORT/", 9).await, Err(TransportError::NotPublic));
    assert!(matches!(follow("ftp://localhost:PORT/", 9).await, Err(TransportError::Invalid(_))));
    assert_eq!(follow("/again", 9).await, Err(TransportError::Broken("too many redirects".into())));
}

#[tokio::test]
async fn an_http_proxy_gets_a_name_only_after_the_check() {
    let port = serve("200 OK").await;
    let proxy = Some(format!("http://127.0.0.2:{port}"));
    assert_eq!(
        get(port, 1, proxy.clone()).await.unwrap(),
        format!("GET http://localhost:{port}/ HTTP/1.1")
    );
    assert_eq!(get(port, 0, proxy).await, Err(TransportError::NotPublic));
}

#[tokio::test]
async fn a_socks5_proxy_gets_the_checked_address() {
    let (listener, port) = listen().await;
    let proxy = async {
        let mut stream = listener.accept().await.unwrap().0;
        let mut request = [0; 10];
        stream.read_exact(&mut [0; 3]).await.unwrap();
        stream.write_all(&[5, 0]).await.unwrap();
        stream.read_exact(&mut request).await.unwrap();
        assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 2]);
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
        answer(&mut stream, "200 OK").await;
        Ok(())
    };
    let ((), body) =
        tokio::try_join!(proxy, get(port, 1, Some(format!("socks5://127.0.0.2:{port}")))).unwrap();
    assert_eq!(body, "GET / HTTP/1.1");
}
