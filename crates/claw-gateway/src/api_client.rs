//! Asks a gateway that runs on this machine through its HTTP API.

use std::time::Duration;

use claw_transport::{
    TransportError,
    http::read_body,
    reqwest::{Client, redirect},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Endpoint, terminal::MAX_RESPONSE_BYTES};

/// Why a running gateway could not be asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError {
    /// It could not be reached, or did not answer in time.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// It answered with this error.
    #[error("it refused: {0}")]
    Refused(String),
    /// Its answer is not what was expected.
    #[error("its answer cannot be read")]
    Answer(#[from] serde_json::Error),
}

impl Endpoint {
    /// Returns the answer of `GET /api/overview`.
    ///
    /// # Errors
    ///
    /// Fails as the variants of [`QueryError`] say.
    pub async fn overview(&self, time_limit: Duration) -> Result<Value, QueryError> {
        self.get("/api/overview", time_limit).await
    }

    /// Returns the JSON at `path`. Its status is not looked at, since an unhealthy gateway answers `/healthz` with 503.
    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        time_limit: Duration,
    ) -> Result<T, QueryError> {
        // The gateway is on this machine, and its token must pass through no proxy.
        let client = Client::builder().no_proxy().redirect(redirect::Policy::none());
        let client =
            client.tls_certs_only([]).timeout(time_limit).build().map_err(TransportError::from)?;
        let request = client.get(format!("http://{}{path}", self.address));
        let response = request.bearer_auth(self.token.expose()).send().await;
        let body =
            read_body(response.map_err(TransportError::from)?, MAX_RESPONSE_BYTES as u64).await?;
        let answer: Value = serde_json::from_slice(&body)?;
        match answer["error"].as_str() {
            Some(error) => Err(QueryError::Refused(error.into())),
            None => Ok(serde_json::from_value(answer)?),
        }
    }
}
