//! The calls to ReMe.

use std::{fmt::Display, time::Duration};

use async_trait::async_trait;
use claw_transport::{
    TransportError,
    http::{Http, HttpOptions, Method, Url, parse_url, read_body},
};
use serde_json::{Value, json};

use super::{
    RemeSettings,
    wire::{self, Reply},
};
use crate::{Backend, Exchange, Hit, MemoryError};

/// The largest reply that is read.
pub(super) const MAX_REPLY_BYTES: u64 = 1 << 20;
/// The most characters of ReMe's own words in an error.
pub(super) const MAX_REASON_CHARS: usize = 300;
/// How long a job that runs no model may take.
const QUICK_JOB_TIMEOUT: Duration = Duration::from_secs(10);
/// The oldest supported release. Earlier ones silently ignore `request_id`, so a retry would record an exchange twice.
const MIN_VERSION: [u32; 3] = [0, 4, 2];

/// A client of one ReMe service, which connects when it is first used.
pub struct Reme {
    http: Http,
    base: Url,
    record_timeout: Duration,
}

impl Reme {
    /// Checks the URL, without any I/O.
    ///
    /// # Errors
    ///
    /// Fails if the URL is not valid or has a `?` or `#`, or if the HTTP client cannot be set up.
    pub fn new(settings: &RemeSettings) -> Result<Self, TransportError> {
        let base = parse_url(&settings.url)?;
        if base.query().is_some() || base.fragment().is_some() {
            return Err(TransportError::Invalid("the URL must have no `?` or `#`".into()));
        }
        let record_timeout = Duration::from_secs(settings.record_timeout_s);
        Ok(Self { http: Http::new(HttpOptions::default())?, base, record_timeout })
    }

    /// Returns whether both URLs lead to one service, as far as that shows without a look-up.
    pub fn is_same_service(&self, other: &Self) -> bool {
        fn location(url: &Url) -> (Option<&str>, Option<u16>, &str) {
            let is_local =
                |host: &&str| ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"].contains(host);
            let host = url.host_str().map(|host| host.trim_end_matches('.'));
            let path = url.path().trim_end_matches('/');
            (host.filter(|host| !is_local(host)), url.port_or_known_default(), path)
        }
        location(&self.base) == location(&other.base)
    }

    async fn check_version(&self) -> Result<(), MemoryError> {
        let version = self.call("version", &json!({}), QUICK_JOB_TIMEOUT).await?.answer();
        let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        if numbers.as_slice() < MIN_VERSION.as_slice() {
            let version = wire::truncate_chars(&version, MAX_REASON_CHARS);
            return Err(failure("version", format!("is `{version}`; 0.4.2 or later is needed")));
        }
        Ok(())
    }

    async fn call(&self, job: &str, body: &Value, timeout: Duration) -> Result<Reply, MemoryError> {
        let bytes = self.post(job, body, timeout).await.map_err(|error| match error {
            TransportError::Status(404) => failure(
                job,
                "there is no such job; check the URL, and that `service.jobs` lists it",
            ),
            error => failure(job, error),
        })?;
        // serde's message would quote the body.
        let reply: Reply =
            serde_json::from_slice(&bytes).map_err(|_| failure(job, wire::NOT_REME))?;
        if !reply.success {
            return Err(failure(job, wire::truncate_chars(&reply.answer(), MAX_REASON_CHARS)));
        }
        Ok(reply)
    }

    async fn post(
        &self,
        job: &str,
        body: &Value,
        timeout: Duration,
    ) -> Result<Vec<u8>, TransportError> {
        let url = format!("{}/{job}", self.base.as_str().trim_end_matches('/'));
        let request = self.http.request(Method::POST, &url)?.timeout(timeout);
        let request = request.header("content-type", "application/json").body(body.to_string());
        let response = request.send().await?;
        if !response.status().is_success() {
            return Err(TransportError::Status(response.status().as_u16()));
        }
        read_body(response, MAX_REPLY_BYTES).await
    }
}

#[async_trait]
impl Backend for Reme {
    async fn record(&self, exchange: &Exchange) -> Result<(), MemoryError> {
        let Some(body) = wire::recording(exchange) else { return Ok(()) };
        // Asked each time, since the service can be replaced while this runs.
        self.check_version().await?;
        let reply = self.call("auto_memory", &body, self.record_timeout).await?;
        // ReMe's model may find nothing worth a note, and one that cannot call tools never does.
        let note = reply.metadata["path"].as_str().filter(|_| reply.metadata["modified"] == true);
        let note = note.unwrap_or("none");
        tracing::info!(exchange = exchange.id, note, "ReMe recorded an exchange");
        Ok(())
    }

    async fn search(&self, query: &str, limit: usize) -> Result<Vec<Hit>, MemoryError> {
        let Some(body) = wire::search(query, limit) else { return Ok(Vec::new()) };
        let reply = self.call("search", &body, QUICK_JOB_TIMEOUT).await?;
        reply.hits(limit).ok_or_else(|| failure("search", wire::NOT_REME))
    }
}

fn failure(job: &str, reason: impl Display) -> MemoryError {
    MemoryError::Backend(format!("ReMe's `{job}`: {reason}"))
}
