//! The routes by which the console logs in to a platform with a QR code. The credentials never pass through the browser.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use claw_protocol::{
    AccountId,
    adapter::{AccountSettings, LoginStep},
};
use qrcode::{Color, QrCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, ApiResult, AppState, changes::Caller, files};
use crate::{credentials, lock, scans::Scan, token};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    account: AccountId,
    /// The settings that the login needs, such as a proxy. An account that runs has its own.
    #[serde(default)]
    settings: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Typed {
    typed: Option<String>,
}

pub(super) async fn start(
    State(shared): AppState,
    Json(Start { account, settings }): Json<Start>,
) -> ApiResult {
    let mut platforms = shared.wiring.extensions.platforms.iter();
    let platform = platforms.find(|platform| platform.name() == account.channel());
    let platform = platform.ok_or_else(|| ApiError::not_found("platform", account.channel()))?;
    let config = shared.config();
    let running = config.accounts.iter().map(|it| &it.settings).find(|it| *it.id() == account);
    let settings =
        running.cloned().unwrap_or_else(|| AccountSettings::new(account.clone(), json!(settings)));
    let login = platform
        .login(&settings)
        .map_err(|error| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, error))?;
    let id = token::generate().map_err(ApiError::internal)?.expose().to_owned();
    lock(&shared.scans).put(id.clone(), Scan { account, setup: platform.setup(), login });
    Ok(Json(json!({ "id": id })))
}

/// Takes the login one step on. While it does, and after it has failed or ended, its id names nothing.
pub(super) async fn advance(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<String>,
    Json(Typed { typed }): Json<Typed>,
) -> ApiResult {
    let mut scan =
        lock(&shared.scans).take(&id).ok_or_else(|| ApiError::not_found("login", &id))?;
    let step = scan.login.next(typed.as_deref()).await;
    let answer = match step.map_err(|error| ApiError::new(StatusCode::BAD_GATEWAY, error))? {
        LoginStep::Scan(link) => json!({ "step": "scan", "modules": modules(&link)? }),
        LoginStep::Wait(what) => json!({ "step": "wait", "detail": what }),
        LoginStep::Ask(what) => json!({ "step": "ask", "detail": what }),
        LoginStep::Done(credentials) => {
            let owner = credentials.owner.clone();
            let account = scan.account.clone();
            let source = shared.wiring.source.clone();
            let save = move || {
                credentials::save(&source, &scan.setup, &scan.account, &credentials)
                    .map_err(ApiError::conflict)
            };
            let variables = files::blocking(save).await?;
            caller.record("login", account).await;
            return Ok(Json(json!({ "step": "done", "variables": variables, "owner": owner })));
        }
        _ => return Err(ApiError::internal("the login has a step that the console does not know")),
    };
    lock(&shared.scans).put(id, scan);
    Ok(Json(answer))
}

/// Returns the rows of the QR code for `link`, with `1` for a dark square and `0` for a light one.
fn modules(link: &str) -> Result<Value, ApiError> {
    let code = QrCode::new(link).map_err(ApiError::internal)?;
    let digit = |colour: &Color| if *colour == Color::Dark { '1' } else { '0' };
    Ok(code
        .to_colors()
        .chunks(code.width())
        .map(|row| row.iter().map(digit).collect::<String>())
        .collect())
}
