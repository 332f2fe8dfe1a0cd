//! The routes that read, check and save the config file.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse as _, Response},
};
use claw_protocol::Secret;
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;

use super::{ApiError, ApiResult, AppState, changes::Caller, files};
use crate::{
    config::{Config, ConfigError, Redacted, Secrets, line_of, process_env},
    error::Problem,
    reload::keep_fixed_keys,
    state::Shared,
    token,
};

/// A new text for the file, and the version that it was made from.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    text: String,
    version: String,
    /// Variables for the secrets file, which the text may use.
    #[serde(default)]
    secrets: BTreeMap<String, Secret>,
}

pub(super) async fn schema(State(shared): AppState) -> ApiResult {
    Ok(Json(crate::config::schema(&shared.wiring.extensions.platforms)))
}

pub(super) async fn read(State(shared): AppState) -> ApiResult {
    let (redacted, version) = open(&shared)?;
    let path = shared.wiring.source.path().to_string_lossy();
    Ok(Json(json!({ "path": path, "text": redacted.text(), "version": version })))
}

pub(super) async fn check(State(shared): AppState, Json(edit): Json<Edit>) -> ApiResult {
    Ok(Json(match checked(&shared, &edit)? {
        Ok((_, config)) => {
            let running = shared.config();
            let ids = running.agents.iter().map(|agent| &agent.id);
            let removed: Vec<_> =
                ids.filter(|id| config.agents.iter().all(|agent| agent.id != **id)).collect();
            json!({ "problems": [], "removed_agents": removed, "needs_restart": needs_restart(config, &running) })
        }
        Err(error) => json!({ "problems": error.to_json() }),
    }))
}

/// Saves the file. The reloader then applies it, as it does any other edit.
pub(super) async fn write(
    State(shared): AppState,
    caller: Caller,
    Json(edit): Json<Edit>,
) -> Result<Response, ApiError> {
    let result = match checked(&shared, &edit)? {
        Ok((text, config)) => try_out(&shared, &text, &config).await.map(|()| (text, config)),
        Err(error) => Err(error),
    };
    let (text, config) = match result {
        Ok(valid) => valid,
        Err(error) => {
            let body = json!({ "error": "the config has mistakes", "problems": error.to_json() });
            return Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(body)).into_response());
        }
    };
    let needs_restart = needs_restart(config, &shared.config());
    let version = version(&shared, text.as_bytes());
    let state = Arc::clone(&shared);
    files::blocking(move || {
        let is_unchanged = || Ok(open(&state)?.1 == edit.version);
        // The secrets come first, so that the reloader never finds a config without them.
        if !edit.secrets.is_empty() {
            let secrets = Secrets::text_with(&state.wiring.source, &edit.secrets)
                .map_err(ApiError::internal)?;
            files::replace(state.wiring.source.secrets().path(), secrets.as_bytes(), is_unchanged)?;
        }
        files::replace(state.wiring.source.path(), text.as_bytes(), is_unchanged)
    })
    .await?;
    caller.record("config", shared.wiring.source.path().display()).await;
    Ok(Json(json!({ "version": version, "needs_restart": needs_restart })).into_response())
}

/// Returns the file that `edit` stands for and its config, or its mistakes.
pub(super) fn checked(
    shared: &Shared,
    edit: &Edit,
) -> Result<Result<(String, Config), ConfigError>, ApiError> {
    let (redacted, version) = open(shared)?;
    if version != edit.version {
        return Err(files::changed());
    }
    // The reloader takes an empty file for a save that is half done, so an empty config is written as `{}`.
    let text = if edit.text.trim().is_empty() { "{}\n" } else { &edit.text };
    let env = |name: &str| {
        edit.secrets.get(name).map(|value| value.expose().to_owned()).or_else(|| process_env(name))
    };
    Ok(check_secrets(shared, &edit.secrets).and_then(|()| redacted.restore(text)).and_then(
        |text| {
            let config = shared
                .wiring
                .parse_in(text.as_bytes(), &env)
                .map_err(|error| redacted.mask(error))?;
            Ok((text, config))
        },
    ))
}

/// Fails unless `secrets` can be written to the secrets file, and would then count.
fn check_secrets(shared: &Shared, secrets: &BTreeMap<String, Secret>) -> Result<(), ConfigError> {
    let source = &shared.wiring.source;
    Secrets::text_with(source, secrets)?;
    Secrets::check_not_hidden(source, secrets)
}

/// Opens and closes what `config` has anew, so that a port that is taken is found now, and not at the next start.
async fn try_out(shared: &Shared, text: &str, config: &Config) -> Result<(), ConfigError> {
    let running = shared.config();
    let mut problems = Vec::new();
    let listen = config.gateway.listen;
    // The gateway's own port will be free by then.
    if listen.port() != shared.address.port()
        && let Err(error) = TcpListener::bind(listen).await
    {
        let line = line_of(text.as_bytes(), &[&["gateway", "listen"]]);
        problems.push(Problem::new(
            line,
            format!("gateway.listen: cannot listen on {listen}: {error}"),
        ));
    }
    for settings in config.accounts.iter().map(|account| &account.settings) {
        if running.accounts.iter().all(|account| account.settings != *settings)
            && let Err(error) = shared.wiring.open_account(settings).await
        {
            let channel = error.account.channel();
            let own = [
                "channels",
                channel,
                "accounts",
                error.account.name(),
                error.key.unwrap_or_default(),
            ];
            let inherited = ["channels", channel, error.key.unwrap_or_default()];
            let line = line_of(text.as_bytes(), &[&own, &inherited, &own[..4], &own[..2]]);
            problems.push(Problem::new(line, error.to_string()));
        }
    }
    if problems.is_empty() {
        return Ok(());
    }
    Err(ConfigError::new(shared.wiring.source.path(), problems).masked(&config.masker))
}

/// Returns the keys in which `config` differs from the `running` one, and that only a start can apply.
fn needs_restart(mut config: Config, running: &Config) -> Vec<&'static str> {
    keep_fixed_keys(&mut config, running)
}

/// Returns the redacted file and its version.
fn open(shared: &Shared) -> Result<(Redacted, String), ApiError> {
    let wiring = &shared.wiring;
    let config = shared.config();
    let bytes = wiring.source.read().map_err(ApiError::internal)?;
    let redacted = Redacted::new(
        &wiring.source,
        &bytes,
        &wiring.extensions.platforms,
        &config.secrets,
        &shared.signing_key(),
    )
    .map_err(|error| ApiError::conflict(format!("mend the file on the server first: {error}")))?;
    Ok((redacted, version(shared, &bytes)))
}

fn version(shared: &Shared, bytes: &[u8]) -> String {
    token::version(&shared.signing_key(), bytes)
}
