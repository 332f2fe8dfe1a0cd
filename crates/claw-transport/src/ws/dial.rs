//! Opens the connection that carries a WebSocket: directly, through a `CONNECT` tunnel or through SOCKS. For `wss` it
//! adds TLS.

use hyper::Uri;
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::{
        legacy::connect::{
            Connection, HttpConnector,
            proxy::{SocksV4, SocksV5, Tunnel},
        },
        proxy::matcher::Intercept,
    },
    rt::TokioIo,
};
use tower::{Service, ServiceExt as _};
use url::Url;

use super::socket::Io;
use crate::{http::Http, proxy::BoxError};

/// Connects to the host of `url`, whose scheme is `http` or `https`.
pub(super) async fn dial(
    http: &Http,
    url: &Url,
    proxy: Option<&Intercept>,
) -> Result<Box<dyn Io>, BoxError> {
    // A SOCKS connector does not know the default port of each scheme, so the port is always written.
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    let target: Uri = format!("{}://{host}:{port}", url.scheme()).parse()?;

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // With a timeout, the connector divides the time among the addresses of a host.
    tcp.set_connect_timeout(Some(http.connect_timeout()));

    let Some(proxy) = proxy else { return open(http, tcp, target).await };
    let address = proxy.uri().clone();
    match proxy.uri().scheme_str().unwrap_or_default() {
        scheme @ ("socks4" | "socks4a") => {
            open(http, SocksV4::new(address, tcp).local_dns(scheme == "socks4"), target).await
        }
        scheme @ ("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(address, tcp).local_dns(scheme == "socks5");
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            open(http, socks, target).await
        }
        "https" => {
            let secure = HttpsConnector::from((tcp, http.tls()?));
            open(http, tunnel(proxy, secure), target).await
        }
        _ => open(http, tunnel(proxy, tcp), target).await,
    }
}

/// Wraps `connector` in a `CONNECT` tunnel. Even `ws` needs one, because a proxy that forwards the request itself drops
/// its `Upgrade` header.
fn tunnel<C>(proxy: &Intercept, connector: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.uri().clone(), connector);
    match proxy.basic_auth() {
        Some(credentials) => tunnel.with_auth(credentials.clone()),
        None => tunnel,
    }
}

/// Connects to `target` with `connector`, and adds TLS if its scheme is `https`.
async fn open<C>(http: &Http, connector: C, target: Uri) -> Result<Box<dyn Io>, BoxError>
where
    C: Service<Uri, Error: Into<BoxError>, Future: Send + 'static>,
    C::Response: hyper::rt::Read + hyper::rt::Write + Connection + Send + Unpin + 'static,
{
    if target.scheme_str() == Some("https") {
        let stream = HttpsConnector::from((connector, http.tls()?)).oneshot(target).await?;
        Ok(Box::new(TokioIo::new(stream)))
    } else {
        let stream = connector.oneshot(target).await.map_err(Into::into)?;
        Ok(Box::new(TokioIo::new(stream)))
    }
}
