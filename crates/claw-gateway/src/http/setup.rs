//! The routes of the first set-up: what there is to choose from, a provider's models, and who is to be admin.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
};
use claw_agent::admin_codes;
use claw_llm::{Catalog as _, suggestions, well_known};
use claw_protocol::{AccountId, adapter::Platform};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, ApiResult, AppState, config::Edit, language};
use crate::{
    config::{Config, RECOMMENDED_OUTAGE_WAIT_S, RECOMMENDED_POLICY},
    doctor,
    personas::PERSONAS,
    state::Shared,
};

/// How long a provider may take to list its models, or to answer the trial.
const TIME_LIMIT: Duration = Duration::from_secs(45);

/// A config that has not been saved, and the name of a provider or a model in it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Trial {
    config: Edit,
    name: String,
}

pub(super) async fn choices(State(shared): AppState, headers: HeaderMap) -> ApiResult {
    let config = shared.config();
    let providers = well_known().map(|provider| {
        let suggestion = suggestions().find(|suggestion| suggestion.provider == provider.name);
        let is_ready = config.providers.model(&format!("{}/any", provider.name)).is_ok();
        json!({
            "name": provider.name,
            "base_url": provider.base_url,
            "needs_key": provider.needs_key,
            "has_key": provider.needs_key && is_ready,
            "model": suggestion.map(|suggestion| suggestion.model),
        })
    });
    let language = language::of(&headers);
    let personas = PERSONAS.iter().map(|persona| {
        json!({ "name": persona.name, "hint": persona.hint, "text": persona.text(language) })
    });
    let platforms = shared.wiring.extensions.platforms.iter().map(|platform| describe(&**platform));
    let recommended = RECOMMENDED_POLICY.iter().map(|(key, value)| {
        ((*key).to_owned(), serde_json::from_str(value).unwrap_or_else(|_| json!(value)))
    });
    Ok(Json(json!({
        "providers": providers.collect::<Value>(),
        "platforms": platforms.collect::<Value>(),
        "personas": personas.collect::<Value>(),
        "recommended": {
            "channel": Value::Object(recommended.collect()),
            "gateway": { "outage_wait_s": RECOMMENDED_OUTAGE_WAIT_S },
        },
    })))
}

fn describe(platform: &dyn Platform) -> Value {
    let setup = platform.setup();
    let questions = setup.questions.iter().map(|question| {
        json!({
            "key": question.key,
            "description": question.description,
            "is_secret": question.is_secret,
            "is_made_up": question.is_made_up,
        })
    });
    json!({
        "name": platform.name(),
        "title": setup.title,
        "has_login": setup.has_login,
        "first_steps": setup.steps,
        "questions": questions.collect::<Value>(),
        "later_steps": setup.later_steps,
    })
}

pub(super) async fn list_models(State(shared): AppState, Json(trial): Json<Trial>) -> ApiResult {
    let config = trial.parse(&shared)?;
    let listed = tokio::time::timeout(TIME_LIMIT, config.providers.list_models(&trial.name)).await;
    let problem = match listed {
        Ok(Ok(models)) => return Ok(Json(json!({ "models": models }))),
        Ok(Err(error)) => error.to_string(),
        Err(_) => doctor::timed_out(TIME_LIMIT),
    };
    Err(ApiError::new(StatusCode::BAD_GATEWAY, config.masker.mask(&problem)))
}

pub(super) async fn try_model(State(shared): AppState, Json(trial): Json<Trial>) -> ApiResult {
    let config = trial.parse(&shared)?;
    let agent = config.agents.iter().find(|agent| agent.id == config.default_agent);
    let agent = agent.ok_or_else(|| ApiError::not_found("agent", &config.default_agent))?;
    let finding = doctor::try_model(&config, agent.clone(), &trial.name, TIME_LIMIT).await;
    Ok(Json(json!({ "detail": finding.detail, "remedy": finding.remedy })))
}

pub(super) async fn issue_admin_code(
    State(shared): AppState,
    Path(account): Path<AccountId>,
) -> ApiResult {
    if shared.config().accounts.iter().all(|known| *known.settings.id() != account) {
        return Err(ApiError::not_found("account", account));
    }
    Ok(Json(json!(admin_codes::issue(&*shared.store, &account, Timestamp::now()).await?)))
}

pub(super) async fn admin_code(
    State(shared): AppState,
    Path(account): Path<AccountId>,
) -> ApiResult {
    Ok(Json(json!(admin_codes::current(&*shared.store, &account, Timestamp::now()).await?)))
}

impl Trial {
    fn parse(&self, shared: &Shared) -> Result<Config, ApiError> {
        match super::config::checked(shared, &self.config)? {
            Ok((_, config)) => Ok(config),
            Err(error) => Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, error)),
        }
    }
}
