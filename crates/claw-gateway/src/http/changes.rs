//! The audit log of what was changed through the API.

use std::{convert::Infallible, fmt::Display, sync::Arc};

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::request::Parts,
};
use claw_store::{Batch, Document, StoreError};
use jiff::Timestamp;
use serde_json::json;

use super::{ApiResult, AppState, PAGE_SIZE, connections::Peer};
use crate::{state::Shared, token};

/// The start of each change's key. The rest is a number that falls with time, so that the newest change sorts first.
const PREFIX: &str = "change:";

/// Who makes a request.
pub(super) struct Caller {
    shared: Arc<Shared>,
    name: String,
}

impl FromRequestParts<Arc<Shared>> for Caller {
    type Rejection = Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        shared: &Arc<Shared>,
    ) -> Result<Self, Infallible> {
        let how =
            if token::is_presented(&shared.token(), &parts.headers) { "token" } else { "console" };
        let peer = parts.extensions.get().map(|Peer(address)| format!(" {address}"));
        Ok(Self { shared: Arc::clone(shared), name: how.to_owned() + &peer.unwrap_or_default() })
    }
}

impl Caller {
    /// Returns `token` or `console`, and the client's address.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Records a change that has been made. If the store cannot take the record, the log still has it.
    pub(super) async fn record(self, action: &str, target: impl Display + Send) {
        tracing::info!(action, %target, by = self.name, "changed through the API");
        if let Err(error) = self.store(action, target.to_string()).await {
            tracing::error!(%error, "that change could not be recorded in the store");
        }
    }

    async fn store(&self, action: &str, target: String) -> Result<(), StoreError> {
        let store = &self.shared.store;
        let at = Timestamp::now();
        let mut batch = Batch::default();
        for old in store.documents(PREFIX, u32::MAX).await?.into_iter().skip(PAGE_SIZE as usize - 1)
        {
            batch.delete(old.key);
        }
        let key = format!("{PREFIX}{:019}", i128::from(i64::MAX) - at.as_nanosecond());
        let change = json!({ "at": at, "action": action, "target": target, "by": self.name });
        batch.put(Document::new(key, &change, 0)?);
        store.commit(batch.into()).await.map(drop)
    }
}

pub(super) async fn list(State(shared): AppState) -> ApiResult {
    let changes = shared.store.documents(PREFIX, PAGE_SIZE).await?;
    Ok(Json(json!({ "changes": changes.iter().map(|change| &change.value).collect::<Vec<_>>() })))
}
