//! An HTTP client that costs nothing until it is used.

use std::{
    fmt,
    net::IpAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{Client, ClientBuilder, Proxy, header::LOCATION, redirect};
pub use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use url::Host;

use crate::TransportError;

/// The most redirects that one request or download follows.
pub const MAX_REDIRECTS: usize = 5;

/// How an [`Http`] connects.
#[derive(Clone, Eq, PartialEq)]
#[non_exhaustive]
pub struct HttpOptions {
    /// An `http`, `https`, `socks5` or `socks5h` URL, through which every request goes.
    ///
    /// Without it the environment's proxy is used, but never for a loopback host.
    pub proxy: Option<String>,
    /// How long connecting may take. The default is 10 s.
    pub connect_timeout: Duration,
}

/// Makes HTTP requests. It is cheap to clone, and clones share their connections.
///
/// The system's TLS roots are loaded by the first request that needs them. A request follows redirects only within
/// its origin, so that its credentials go nowhere else, and has no deadline unless the caller sets one.
#[derive(Clone)]
pub struct Http(Arc<Inner>);

struct Inner {
    proxy: Option<Proxy>,
    connect_timeout: Duration,
    /// Whether the proxy is itself reached over TLS.
    tls_proxy: bool,
    /// One client for each answer to "needs TLS roots?" and "bypasses proxies?".
    clients: [[OnceLock<Client>; 2]; 2],
}

/// Reads a response's body, and gives up as soon as it is known to exceed `limit` bytes.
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
pub fn parse_url(url: &str) -> Result<Url, TransportError> {
    parse_with_scheme(url, "URL", &["http", "https"])
}

/// Returns `route` under `base`, which may have a path of its own. Each `{}` in it takes the next of `ids`, which stays
/// one segment whatever it holds.
pub fn under(base: &Url, route: &str, ids: &[&str]) -> Url {
    let (mut url, mut ids) = (base.clone(), ids.iter().copied());
    if let Ok(mut path) = url.path_segments_mut() {
        let segments = route.trim_start_matches('/').split('/');
        path.pop_if_empty().extend(
            segments.map(
                |segment| if segment == "{}" { ids.next().unwrap_or_default() } else { segment },
            ),
        );
    }
    url
}

impl Http {
    /// A client with the default options and, if there is one, this proxy.
    pub fn with_proxy(proxy: Option<&str>) -> Result<Self, TransportError> {
        Self::new(HttpOptions::with_proxy(proxy))
    }

    /// Checks `options`, without any I/O.
    pub fn new(options: HttpOptions) -> Result<Self, TransportError> {
        let url = options.proxy.as_deref().map(parse_proxy).transpose()?;
        let tls_proxy = url.as_ref().map_or_else(tls_proxy_in_env, |url| url.scheme() == "https");
        Ok(Self(Arc::new(Inner {
            proxy: url.map(Proxy::all).transpose()?,
            connect_timeout: options.connect_timeout,
            tls_proxy,
            clients: Default::default(),
        })))
    }

    /// Starts a request. Turn reqwest's errors into [`TransportError`] before showing them: they hold the URL.
    pub fn request(
        &self,
        method: Method,
        url: &(impl AsRef<str> + ?Sized),
    ) -> Result<RequestBuilder, TransportError> {
        let url = parse_url(url.as_ref())?;
        Ok(self.client(&url)?.request(method, url))
    }

    /// Fetches at most `limit` bytes within `timeout`, following redirects to any host.
    pub async fn download(
        &self,
        url: &str,
        limit: u64,
        timeout: Duration,
    ) -> Result<Vec<u8>, TransportError> {
        let fetch = async {
            let mut url = parse_url(url)?;
            for _ in 0..=MAX_REDIRECTS {
                let response = self.request(Method::GET, &url)?.send().await?;
                match redirect_target(&response) {
                    Some(next) => url = next,
                    None if response.status().is_success() => {
                        return read_body(response, limit).await;
                    }
                    None => return Err(TransportError::Status(response.status().as_u16())),
                }
            }
            Err(TransportError::Broken("too many redirects".into()))
        };
        tokio::time::timeout(timeout, fetch).await.unwrap_or(Err(TransportError::Timeout))
    }

    fn client(&self, url: &Url) -> Result<&Client, TransportError> {
        let direct = self.0.proxy.is_none() && is_loopback(url);
        let tls = url.scheme() == "https" || (self.0.tls_proxy && !direct);
        let slot = &self.0.clients[usize::from(tls)][usize::from(direct)];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let mut builder =
            builder(self.0.connect_timeout, tls).redirect(redirect::Policy::custom(within_origin));
        if direct {
            builder = builder.no_proxy();
        } else if let Some(proxy) = &self.0.proxy {
            builder = builder.proxy(proxy.clone());
        }
        let client = builder.build()?;
        Ok(slot.get_or_init(|| client))
    }
}

impl HttpOptions {
    /// The defaults and, if there is one, this proxy.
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

/// Starts a client, which loads the system's TLS roots only with `tls`.
pub(crate) fn builder(connect_timeout: Duration, tls: bool) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(concat!("claw/", env!("CARGO_PKG_VERSION")))
        // A WebSocket upgrade exists only in HTTP/1.1.
        .http1_only()
        .tcp_nodelay(true)
        .referer(false)
        .connect_timeout(connect_timeout);
    if tls { builder } else { builder.tls_certs_only([]) }
}

pub(crate) fn parse_proxy(url: &str) -> Result<Url, TransportError> {
    parse_with_scheme(url, "proxy", &["http", "https", "socks5", "socks5h"])
}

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

pub(crate) fn is_loopback(url: &Url) -> bool {
    let local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(ip)) => local(ip.into()),
        Some(Host::Ipv6(ip)) => local(ip.to_canonical()),
        None => false,
    }
}

fn tls_proxy_in_env() -> bool {
    ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .any(|proxy| proxy.to_ascii_lowercase().starts_with("https:"))
}

fn within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let home = attempt.previous().first().map(Url::origin);
    if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error("too many redirects")
    } else if home == Some(attempt.url().origin()) {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

pub(crate) fn redirect_target(response: &Response) -> Option<Url> {
    let location =
        response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(str::from_utf8(location.as_bytes()).ok()?).ok()
}
