//! Fetching a URL that a user or a model chose, without reaching this machine or its networks.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use reqwest::{Client, Proxy, Response, Url, header, redirect};

use crate::{
    TransportError,
    http::{self, HttpOptions, MAX_REDIRECTS},
    public::{Resolve, SystemResolver, resolve_trusting},
};

/// Makes `GET` requests to public addresses only. It connects to exactly the addresses that it checked, so a second DNS
/// lookup cannot send it elsewhere.
///
/// It ignores the proxy from the environment. With a configured proxy it still checks each name, but only a `socks5`
/// proxy is given the checked address. The other kinds look the name up again.
#[derive(Clone)]
pub struct PublicHttp {
    resolver: Arc<dyn Resolve>,
    trusted: Vec<IpAddr>,
    proxy: Option<Url>,
    connect_timeout: Duration,
}

impl PublicHttp {
    /// Creates a client. It checks `options`, and does no I/O.
    ///
    /// # Errors
    ///
    /// [`TransportError::Invalid`] if the proxy is not the URL of an HTTP or SOCKS5 proxy.
    pub fn new(options: HttpOptions) -> Result<Self, TransportError> {
        Ok(Self {
            resolver: Arc::new(SystemResolver),
            trusted: Vec::new(),
            proxy: options.proxy.as_deref().map(http::parse_proxy).transpose()?,
            connect_timeout: options.connect_timeout,
        })
    }

    /// Looks names up with `resolver` instead of the system's.
    #[must_use]
    pub fn with_resolver(self, resolver: impl Resolve + 'static) -> Self {
        Self { resolver: Arc::new(resolver), ..self }
    }

    /// Lets requests reach `address` although it is not public.
    #[must_use]
    pub fn trusting(mut self, address: IpAddr) -> Self {
        self.trusted.push(address);
        self
    }

    /// Fetches `url`, with `accept` as the `Accept` header. The target of every redirect is checked too. The caller
    /// sets the deadline.
    ///
    /// # Errors
    ///
    /// [`TransportError::NotPublic`] if the URL or a redirect leads to an address that is not public, or the error of a request.
    pub async fn get(&self, mut url: Url, accept: &str) -> Result<Response, TransportError> {
        for _ in 0..=MAX_REDIRECTS {
            http::parse_url(url.as_str())?;
            let addresses = resolve_trusting(&url, &*self.resolver, &self.trusted).await?;
            let request = self.client(&url, addresses).await?.get(url);
            let request =
                request.header(header::ACCEPT, accept).header(header::ACCEPT_ENCODING, "identity");
            let response = request.send().await?;
            match http::redirect_target(&response) {
                Some(next) => url = next,
                None if response.status().is_success() => return Ok(response),
                None => return Err(TransportError::Status(response.status().as_u16())),
            }
        }
        Err(TransportError::Broken("too many redirects".into()))
    }

    /// Builds a client that resolves the host of `url` to `addresses`.
    ///
    /// reqwest pins addresses for a whole client, so each request gets its own. Nothing stays in memory between
    /// fetches.
    async fn client(&self, url: &Url, addresses: Vec<IpAddr>) -> Result<Client, TransportError> {
        let tls = url.scheme() == "https"
            || self.proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https");
        let mut builder =
            http::builder(self.connect_timeout, tls).redirect(redirect::Policy::none()).no_proxy();
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(Proxy::all(proxy.clone())?);
        }
        if let Some(name) = url.domain() {
            let port = url.port_or_known_default().unwrap_or_default();
            let pinned: Vec<_> =
                addresses.into_iter().map(|ip| SocketAddr::new(ip, port)).collect();
            builder = builder.resolve_to_addrs(name, &pinned);
        }
        // Building reads the system's TLS roots from disk.
        let built = tokio::task::spawn_blocking(|| builder.build()).await;
        Ok(built.map_err(|error| TransportError::Broken(error.to_string()))??)
    }
}

impl fmt::Debug for PublicHttp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PublicHttp").finish_non_exhaustive()
    }
}
