//! How the whole gateway is doing.

use axum::{Json, extract::State};
use claw_agent::pairing;
use claw_store::StoreError;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Answer, App, PAGE, status};
use crate::state::Shared;

pub(super) async fn show(State(shared): App) -> Answer {
    let (config, health, engine) = (shared.config(), shared.health(), shared.engine.handle());
    let mut body = status::details(&shared, &health);
    body["status"] = status::word(&shared, &health).into();
    body["language"] = json!(config.gateway.language);
    let accounts = health.accounts.iter().map(|(id, link)| {
        let link = json!(link);
        json!({ "id": id, "state": link["state"], "detail": link["detail"] })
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
            "is_starter": settings.model.as_deref() == Some("local/starter"),
            // A failure of the store is shown below.
            "tokens_today": engine.tokens_today(&agent.id).await.unwrap_or_default(),
            "tokens_per_day": settings.budget.tokens_per_day,
        }));
    }
    body["agents"] = agents.into();
    // This page is needed most when the store fails, so it does without.
    (body["waiting"], body["hours"]) = stored(&shared).await.unwrap_or_else(|error| {
        body["store_error"] = error.to_string().into();
        (json!({ "questions": 0, "pairings": 0 }), json!([]))
    });
    Ok(Json(body))
}

async fn stored(shared: &Shared) -> Result<(Value, Value), StoreError> {
    let (store, now) = (&*shared.store, Timestamp::now());
    let waiting = json!({
        "questions": store.open_inquiries(PAGE).await?.len(),
        "pairings": pairing::requests(store, now).await?.len(),
    });
    Ok((waiting, json!(shared.hours.last_day(store, now).await?)))
}
