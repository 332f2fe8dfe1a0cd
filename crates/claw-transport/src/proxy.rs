//! Which proxy, if any, a connection goes through.

use std::{error::Error, sync::OnceLock};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::Url;

use crate::{TransportError, http::is_loopback};

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

/// The configured proxy. If there is none, the proxy from the environment is read on first use.
#[derive(Default)]
pub(crate) struct Proxies(OnceLock<Matcher>);

/// A connection through a proxy failed.
#[derive(Debug, thiserror::Error)]
#[error("{route}")]
pub(crate) struct ProxiedError {
    /// The proxy, as [`describe_route`] names it.
    pub route: String,
    pub source: BoxError,
}

impl Proxies {
    /// Uses `proxy` for every host but loopback, whatever the environment says.
    pub(crate) fn only(proxy: &Url) -> Result<Self, TransportError> {
        let matcher = Matcher::builder().all(proxy.as_str()).build();
        // The matcher ignores a URL that it cannot read, and requests would then leave without a proxy.
        if matcher.intercept(&hyper::Uri::from_static("http://example.com")).is_none() {
            return Err(TransportError::Invalid("the proxy is not a valid URL".into()));
        }
        Ok(Self(matcher.into()))
    }

    /// Returns the proxy for an `http` or `https` URL. A loopback URL gets none, because the proxy would connect to its
    /// own machine instead of this one.
    pub(crate) fn choose(&self, url: &Url) -> Option<Intercept> {
        if is_loopback(url) {
            return None;
        }
        let origin = url.origin().ascii_serialization().parse().ok()?;
        self.0.get_or_init(Matcher::from_system).intercept(&origin)
    }
}

/// Names `proxy` for an error's text. The matcher has already taken the credentials out of its address.
pub(crate) fn describe_route(proxy: &Intercept) -> String {
    let address = proxy.uri().authority().map_or("", |authority| authority.as_str());
    // The matcher cuts a password at its first unescaped `@`, so the rest of the password may still be here.
    let address = address.rsplit('@').next().unwrap_or_default();
    format!("through the proxy {address}")
}
