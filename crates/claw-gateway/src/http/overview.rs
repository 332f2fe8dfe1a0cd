//! How the whole gateway is doing.

use axum::{Json, extract::State};
use claw_agent::{drafts, pairing, pauses};
use claw_store::StoreError;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{ApiResult, AppState, PAGE_SIZE, status};
use crate::state::Shared;

pub(super) async fn show(State(shared): AppState) -> ApiResult {
    let config = shared.config();
    let health = shared.health();
    let engine = shared.engine.handle();
    let mut body = status::details(&shared, &health);
    body["status"] = status::summary(&shared, &health).into();
    body["language"] = json!(config.gateway.language);
    let accounts = health.accounts.iter().map(|(id, link)| {
        let link = json!(link);
        let account = config.accounts.iter().find(|account| account.settings.id() == id);
        let mut platforms = shared.wiring.extensions.platforms.iter();
        let platform = platforms.find(|platform| platform.name() == id.channel());
        json!({
            "id": id,
            "state": link["state"],
            "detail": link["detail"],
            "is_refused": link["detail"].as_str().is_some_and(|why| why.starts_with("refused:")),
            "address": platform.zip(account).and_then(|(platform, account)| platform.address(&account.settings)),
            "admins": account.map(|account| &account.policy.admins),
        })
    });
    body["accounts"] = accounts.collect();
    let mut agents = Vec::new();
    for agent in &config.agents {
        let settings = &agent.settings;
        agents.push(json!({
            "id": agent.id,
            "name": agent.name,
            "is_default": agent.id == config.default_agent,
            "model": settings.model,
            "timezone": settings.timezone,
            "is_starter": settings.model.as_deref() == Some("local/starter"),
            // A failure of the store is shown below.
            "tokens_today": engine.tokens_today(&agent.id).await.unwrap_or_default(),
            "tokens_per_day": settings.budget.tokens_per_day,
            "cost_today": engine.cost_today(&agent.id).await.unwrap_or_default(),
            "cost_per_day": settings.budget.cost_per_day,
        }));
    }
    body["agents"] = agents.into();
    // This page is needed most when the store fails, so it then shows the error and empty figures.
    let (waiting, hours) = stored(&shared).await.unwrap_or_else(|error| {
        body["store_error"] = error.to_string().into();
        (json!({ "questions": 0, "pairings": 0, "drafts": 0, "paused_chats": 0 }), json!([]))
    });
    body["waiting"] = waiting;
    body["hours"] = hours;
    Ok(Json(body))
}

/// Returns how much waits for a person, and the figures of the last 24 hours.
async fn stored(shared: &Shared) -> Result<(Value, Value), StoreError> {
    let store = &*shared.store;
    let now = Timestamp::now();
    let waiting = json!({
        "questions": store.open_inquiries(PAGE_SIZE).await?.len(),
        "pairings": pairing::requests(store, now).await?.len(),
        "drafts": drafts::list(store, now).await?.len(),
        "paused_chats": pauses::list(store).await?.len(),
    });
    Ok((waiting, json!(shared.hourly_stats.last_day(store, now).await?)))
}
