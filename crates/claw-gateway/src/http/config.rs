//! Editing the config.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse as _, Response},
};
use serde_json::json;

use super::{
    Answer, App, Refusal,
    changes::Caller,
    files::{self, Edit},
};
use crate::{
    config::{ConfigError, Redacted},
    state::Shared,
    token,
};

pub(super) async fn read(State(shared): App) -> Answer {
    let (redacted, version) = open(&shared)?;
    let path = shared.wiring.source.path().to_string_lossy();
    Ok(Json(json!({ "path": path, "text": redacted.text(), "version": version })))
}

pub(super) async fn check(State(shared): App, Json(edit): Json<Edit>) -> Answer {
    let problems = checked(&shared, &edit)?.err();
    Ok(Json(json!({ "problems": problems.map_or(json!([]), |error| error.to_json()) })))
}

/// The watch on the file then applies it, like any other edit.
pub(super) async fn write(
    State(shared): App,
    caller: Caller,
    Json(edit): Json<Edit>,
) -> Result<Response, Refusal> {
    let text = match checked(&shared, &edit)? {
        Ok(text) => text,
        Err(error) => {
            let body = json!({ "error": "the config has mistakes", "problems": error.to_json() });
            return Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(body)).into_response());
        }
    };
    let (version, own) = (version(&shared, text.as_bytes()), Arc::clone(&shared));
    files::blocking(move || {
        let is_unchanged = || Ok(open(&own)?.1 == edit.version);
        files::replace(own.wiring.source.path(), text.as_bytes(), is_unchanged)
    })
    .await?;
    caller.did("config", shared.wiring.source.path().display()).await;
    Ok(Json(json!({ "version": version })).into_response())
}

/// Returns the file that `edit` stands for, or its mistakes.
fn checked(shared: &Shared, edit: &Edit) -> Result<Result<String, ConfigError>, Refusal> {
    let (redacted, version) = open(shared)?;
    if version != edit.version {
        return Err(files::changed());
    }
    // An empty file is taken for a save that is half done.
    let text = if edit.text.trim().is_empty() { "{}\n" } else { &edit.text };
    Ok(redacted.restore(text).and_then(|text| {
        shared.wiring.parse(text.as_bytes()).map_err(|error| redacted.mask(error))?;
        Ok(text)
    }))
}

fn open(shared: &Shared) -> Result<(Redacted, String), Refusal> {
    let (wiring, config) = (&shared.wiring, shared.config());
    let bytes = wiring.source.read().map_err(Refusal::broken)?;
    let redacted = Redacted::new(&wiring.source, &bytes, &wiring.platforms, &config.secrets)
        .map_err(|error| {
            Refusal::conflict(format!("mend the file on the server first: {error}"))
        })?;
    Ok((redacted, version(shared, &bytes)))
}

fn version(shared: &Shared, bytes: &[u8]) -> String {
    token::version(&shared.token(), bytes)
}
