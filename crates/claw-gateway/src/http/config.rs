//! The routes that read, check and save the config file.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse as _, Response},
};
use serde_json::json;

use super::{
    ApiError, ApiResult, AppState,
    changes::Caller,
    files::{self, Edit},
};
use crate::{
    config::{ConfigError, Redacted},
    state::Shared,
    token,
};

pub(super) async fn read(State(shared): AppState) -> ApiResult {
    let (redacted, version) = open(&shared)?;
    let path = shared.wiring.source.path().to_string_lossy();
    Ok(Json(json!({ "path": path, "text": redacted.text(), "version": version })))
}

pub(super) async fn check(State(shared): AppState, Json(edit): Json<Edit>) -> ApiResult {
    let problems = checked(&shared, &edit)?.err();
    Ok(Json(json!({ "problems": problems.map_or(json!([]), |error| error.to_json()) })))
}

/// Saves the file. The reloader then applies it, as it does any other edit.
pub(super) async fn write(
    State(shared): AppState,
    caller: Caller,
    Json(edit): Json<Edit>,
) -> Result<Response, ApiError> {
    let text = match checked(&shared, &edit)? {
        Ok(text) => text,
        Err(error) => {
            let body = json!({ "error": "the config has mistakes", "problems": error.to_json() });
            return Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(body)).into_response());
        }
    };
    let version = version(&shared, text.as_bytes());
    let state = Arc::clone(&shared);
    files::blocking(move || {
        let is_unchanged = || Ok(open(&state)?.1 == edit.version);
        files::replace(state.wiring.source.path(), text.as_bytes(), is_unchanged)
    })
    .await?;
    caller.record("config", shared.wiring.source.path().display()).await;
    Ok(Json(json!({ "version": version })).into_response())
}

/// Returns the file that `edit` stands for, or its mistakes.
fn checked(shared: &Shared, edit: &Edit) -> Result<Result<String, ConfigError>, ApiError> {
    let (redacted, version) = open(shared)?;
    if version != edit.version {
        return Err(files::changed());
    }
    // The reloader takes an empty file for a save that is half done, so an empty config is written as `{}`.
    let text = if edit.text.trim().is_empty() { "{}\n" } else { &edit.text };
    Ok(redacted.restore(text).and_then(|text| {
        shared.wiring.parse(text.as_bytes()).map_err(|error| redacted.mask(error))?;
        Ok(text)
    }))
}

/// Returns the redacted file and its version.
fn open(shared: &Shared) -> Result<(Redacted, String), ApiError> {
    let wiring = &shared.wiring;
    let config = shared.config();
    let bytes = wiring.source.read().map_err(ApiError::internal)?;
    let redacted =
        Redacted::new(&wiring.source, &bytes, &wiring.extensions.platforms, &config.secrets)
            .map_err(|error| {
                ApiError::conflict(format!("mend the file on the server first: {error}"))
            })?;
    Ok((redacted, version(shared, &bytes)))
}

fn version(shared: &Shared, bytes: &[u8]) -> String {
    token::version(&shared.token(), bytes)
}
