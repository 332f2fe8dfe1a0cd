//! An HTTP client that does its set-up only when it is first used.

use std::{
    fmt,
    net::IpAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use hyper_util::client::proxy::matcher::Intercept;
use reqwest::{Client, ClientBuilder, Proxy, header::LOCATION, redirect};
pub use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use rustls::{
    ClientConfig,
    crypto::{CryptoProvider, aws_lc_rs},
};
use rustls_platform_verifier::BuilderVerifierExt as _;
use tower::util::MapErrLayer;
use url::Host;

use crate::{
    TransportError,
    proxy::{self, BoxError, ProxiedError, Proxies},
};

/// The most redirects that one request or download follows.
pub const MAX_REDIRECTS: usize = 5;
pub(crate) const USER_AGENT: &str = concat!("claw/", env!("CARGO_PKG_VERSION"));

/// How an [`Http`] connects.
#[derive(Clone, Eq, PartialEq)]
#[non_exhaustive]
pub struct HttpOptions {
    /// An `http`, `https`, `socks5` or `socks5h` URL, through which requests go.
    ///
    /// Without it, the proxy from the environment is used. Requests to a loopback host never use a proxy.
    pub proxy: Option<String>,
    /// How long connecting may take. The default is 10 s.
    pub connect_timeout: Duration,
}

/// Makes HTTP requests. It is cheap to clone, and clones share their connections.
///
/// The system's TLS roots are loaded by the first request that needs them. A request follows redirects only within its
/// origin, so that its credentials go nowhere else. It has no deadline unless the caller sets one.
#[derive(Clone)]
pub struct Http(Arc<Inner>);

struct Inner {
    proxy: Option<Proxy>,
    proxies: Proxies,
    connect_timeout: Duration,
    /// The TLS roots, which requests and WebSockets share.
    tls: OnceLock<Arc<ClientConfig>>,
    /// The clients, each built on first use. The first index is whether the URL is `https`, and the second is whether
    /// the request goes through a proxy.
    clients: [[OnceLock<Client>; 2]; 2],
}

/// Reads a response's body, and gives up as soon as it is known to exceed `limit` bytes.
///
/// # Errors
///
/// [`TransportError::TooLarge`] past the limit, or the error that broke the body off.
pub async fn read_body(mut response: Response, limit: u64) -> Result<Vec<u8>, TransportError> {
    if response.content_length().is_some_and(|length| length > limit) {
        return Err(TransportError::TooLarge { limit });
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if (body.len() + chunk.len()) as u64 > limit {
            return Err(TransportError::TooLarge { limit });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Parses an `http` or `https` URL, with an error that does not repeat it.
///
/// # Errors
///
/// [`TransportError::Invalid`] if it has no host, or another scheme.
pub fn parse_url(url: &str) -> Result<Url, TransportError> {
    parse_with_scheme(url, "URL", &["http", "https"])
}

/// Appends `route` to the path of `base`.
///
/// Each `{}` segment in `route` is replaced by the next of `ids`. An id is percent-encoded, so it stays one segment
/// whatever it contains.
///
/// ```
/// use claw_transport::http::{parse_url, under};
///
/// let base = parse_url("https://example.com/api")?;
/// let url = under(&base, "chats/{}/messages", &["a/b"]);
/// assert_eq!(url.path(), "/api/chats/a%2Fb/messages");
/// # Ok::<(), claw_transport::TransportError>(())
/// ```
#[doc(alias = "join_url")]
pub fn under(base: &Url, route: &str, ids: &[&str]) -> Url {
    let mut url = base.clone();
    let mut ids = ids.iter().copied();
    if let Ok(mut path) = url.path_segments_mut() {
        let fill_in = |segment| match segment {
            "{}" => ids.next().unwrap_or_default(),
            literal => literal,
        };
        let segments = route.trim_start_matches('/').split('/');
        path.pop_if_empty().extend(segments.map(fill_in));
    }
    url
}

impl Http {
    /// Creates a client with the default options and an optional proxy.
    ///
    /// # Errors
    ///
    /// [`TransportError::Invalid`] if `proxy` is not the URL of an HTTP or SOCKS5 proxy.
    pub fn with_proxy(proxy: Option<&str>) -> Result<Self, TransportError> {
        Self::new(HttpOptions::with_proxy(proxy))
    }

    /// Creates a client. It checks `options`, and does no I/O.
    ///
    /// # Errors
    ///
    /// [`TransportError::Invalid`] if the proxy is not the URL of an HTTP or SOCKS5 proxy.
    pub fn new(options: HttpOptions) -> Result<Self, TransportError> {
        let url = options.proxy.as_deref().map(parse_proxy).transpose()?;
        Ok(Self(Arc::new(Inner {
            proxies: url.as_ref().map(Proxies::only).transpose()?.unwrap_or_default(),
            proxy: url.map(Proxy::all).transpose()?,
            connect_timeout: options.connect_timeout,
            tls: OnceLock::new(),
            clients: Default::default(),
        })))
    }

    /// Starts building a request.
    ///
    /// reqwest's errors contain the URL, so convert them to [`TransportError`] before showing them.
    ///
    /// # Errors
    ///
    /// [`TransportError::Invalid`] if the URL is not `http` or `https`, or if TLS cannot be set up.
    pub fn request(
        &self,
        method: Method,
        url: &(impl AsRef<str> + ?Sized),
    ) -> Result<RequestBuilder, TransportError> {
        let url = parse_url(url.as_ref())?;
        Ok(self.client(&url)?.request(method, url))
    }

    /// Fetches at most `limit` bytes within `timeout`, following redirects to any host.
    ///
    /// # Errors
    ///
    /// As [`start_download`](Self::start_download), and [`TransportError::TooLarge`] or [`TransportError::Timeout`].
    pub async fn download(
        &self,
        url: &str,
        limit: u64,
        timeout: Duration,
    ) -> Result<Vec<u8>, TransportError> {
        let fetch = async { read_body(self.start_download(url).await?, limit).await };
        tokio::time::timeout(timeout, fetch).await.unwrap_or(Err(TransportError::Timeout))
    }

    /// Follows redirects to any host, and returns the successful response with its body unread.
    ///
    /// The caller sets the deadline.
    ///
    /// # Errors
    ///
    /// Fails if a request fails, if the last status is not a success, or after [`MAX_REDIRECTS`] redirects.
    pub async fn start_download(&self, url: &str) -> Result<Response, TransportError> {
        let mut url = parse_url(url)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.request(Method::GET, &url)?.send().await?;
            match redirect_target(&response) {
                Some(next) => url = next,
                None if response.status().is_success() => return Ok(response),
                None => return Err(TransportError::Status(response.status().as_u16())),
            }
        }
        Err(TransportError::Broken("too many redirects".into()))
    }

    pub(crate) fn connect_timeout(&self) -> Duration {
        self.0.connect_timeout
    }

    pub(crate) fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        self.0.proxies.choose(url)
    }

    /// Returns the TLS settings. The first call loads the system's roots.
    pub(crate) fn tls(&self) -> Result<Arc<ClientConfig>, TransportError> {
        if let Some(config) = self.0.tls.get() {
            return Ok(Arc::clone(config));
        }
        let installed = CryptoProvider::get_default().cloned();
        let provider = installed.unwrap_or_else(|| aws_lc_rs::default_provider().into());
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_platform_verifier())
            .map_err(|error| TransportError::Invalid(format!("TLS cannot be set up: {error}")))?
            .with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::clone(self.0.tls.get_or_init(|| config.into())))
    }

    /// Returns the client that suits `url`, and builds it on first use.
    fn client(&self, url: &Url) -> Result<&Client, TransportError> {
        let proxy = self.proxy_for(url);
        let is_https = url.scheme() == "https";
        let slot = &self.0.clients[usize::from(is_https)][usize::from(proxy.is_some())];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let is_https_proxy =
            proxy.as_ref().is_some_and(|proxy| proxy.uri().scheme_str() == Some("https"));
        let needs_tls = is_https || is_https_proxy;
        let mut builder = builder(self.0.connect_timeout, needs_tls)
            .redirect(redirect::Policy::custom(within_origin));
        if needs_tls {
            builder = builder.tls_backend_preconfigured(ClientConfig::clone(&*self.tls()?));
        }
        if let Some(proxy) = &proxy {
            let route = proxy::describe_route(proxy);
            builder = builder.connector_layer(MapErrLayer::new(move |source| {
                BoxError::from(ProxiedError { route, source })
            }));
            // Without a configured proxy, reqwest finds the environment's by the same rules.
            if let Some(configured) = &self.0.proxy {
                builder = builder.proxy(configured.clone());
            }
        } else {
            builder = builder.no_proxy();
        }
        let client = builder.build()?;
        Ok(slot.get_or_init(|| client))
    }
}

impl HttpOptions {
    /// Returns the default options with an optional proxy.
    pub fn with_proxy(proxy: Option<&str>) -> Self {
        Self { proxy: proxy.map(str::to_owned), ..Self::default() }
    }
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self { proxy: None, connect_timeout: Duration::from_secs(10) }
    }
}

impl fmt::Debug for HttpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpOptions")
            .field("proxy", &self.proxy.as_ref().map(|_| "***"))
            .field("connect_timeout", &self.connect_timeout)
            .finish()
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}

/// Returns a builder with the settings that all clients share. The client loads the system's TLS roots only if `tls` is
/// set.
pub(crate) fn builder(connect_timeout: Duration, tls: bool) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(USER_AGENT)
        .http1_only()
        .tcp_nodelay(true)
        .referer(false)
        .connect_timeout(connect_timeout);
    if tls { builder } else { builder.tls_certs_only([]) }
}

pub(crate) fn parse_proxy(url: &str) -> Result<Url, TransportError> {
    parse_with_scheme(url, "proxy", &["http", "https", "socks5", "socks5h"])
}

/// Parses a URL that must have a host and one of `schemes`. The error calls it `what`, and does not repeat it.
pub(crate) fn parse_with_scheme(
    url: &str,
    what: &str,
    schemes: &[&str],
) -> Result<Url, TransportError> {
    let problem = match Url::parse(url) {
        Ok(url) if schemes.contains(&url.scheme()) && url.has_host() => return Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            format!("must start with {}://", schemes.join(":// or "))
        }
        Err(error) => format!("is not valid: {error}"),
    };
    Err(TransportError::Invalid(format!("the {what} {problem}")))
}

/// Returns whether `url` names this machine: `localhost`, a name under it, a loopback address or an unspecified one.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let is_local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(ip)) => is_local(ip.into()),
        Some(Host::Ipv6(ip)) => is_local(ip.to_canonical()),
        None => false,
    }
}

/// The redirect policy of ordinary requests. It stops at a redirect that leaves the first URL's origin.
fn within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let first_origin = attempt.previous().first().map(Url::origin);
    if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error("too many redirects")
    } else if first_origin == Some(attempt.url().origin()) {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// Returns the URL that `response` redirects to, if it is a redirect.
pub(crate) fn redirect_target(response: &Response) -> Option<Url> {
    let location =
        response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(str::from_utf8(location.as_bytes()).ok()?).ok()
}
