//! What waits for a person: questions, approvals and pairing requests.

use axum::{
    Json,
    extract::{Path, State},
};
use claw_agent::pairing;
use claw_protocol::{AccountId, Emoji, UserId};
use claw_store::{Id, Outcome};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, PAGE_SIZE, changes::Caller};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Choice {
    emoji: Emoji,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Code {
    code: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Person {
    account: AccountId,
    user: UserId,
}

pub(super) async fn questions(State(shared): AppState) -> ApiResult {
    let mut questions = Vec::new();
    for inquiry in shared.store.open_inquiries(PAGE_SIZE).await? {
        let shown = shared.store.part(inquiry.part).await?;
        let question = inquiry.ballot.question();
        let asked_at = shown.as_ref().map_or(inquiry.origin.at, |part| part.since);
        questions.push(json!({
            "id": inquiry.id(),
            "request_id": inquiry.part.request,
            "code": inquiry.code,
            "agent": inquiry.agent,
            "address": inquiry.origin.address,
            "text": shown.map(|part| part.draft.text()).unwrap_or_default(),
            "is_approval": inquiry.call.is_some(),
            "is_poll": question.is_poll(),
            "choices": question.choices(),
            "asked_at": asked_at,
            "deadline": inquiry.ballot.deadline(),
        }));
    }
    Ok(Json(json!({ "questions": questions })))
}

pub(super) async fn answer(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<Id>,
    Json(Choice { emoji }): Json<Choice>,
) -> ApiResult {
    // This runs in a task of its own, since a commit must finish even if the client disconnects.
    let answering = tokio::spawn(async move {
        let verdict = shared.engine.handle().answer(id, emoji.clone()).await?;
        let verdict = verdict.ok_or_else(|| ApiError::not_found("question", id))?;
        if verdict.outcome != Outcome::Decided {
            return Err(ApiError::conflict(format!("that answer was {verdict}")));
        }
        caller.record("answer", format!("{id} {emoji}")).await;
        Ok(Json(json!(verdict)))
    });
    answering.await.map_err(ApiError::internal)?
}

pub(super) async fn pairings(State(shared): AppState) -> ApiResult {
    let waiting = pairing::requests(&*shared.store, Timestamp::now()).await?;
    let paired = pairing::paired(&*shared.store).await?;
    let blocked = pairing::blocked(&*shared.store).await?;
    Ok(Json(json!({ "waiting": waiting, "paired": paired, "blocked": blocked })))
}

pub(super) async fn approve(
    State(shared): AppState,
    caller: Caller,
    Json(Code { code }): Json<Code>,
) -> ApiResult {
    let request = pairing::approve(&*shared.store, &code, Timestamp::now()).await?;
    let request = request.ok_or_else(|| ApiError::not_found("unexpired code", code))?;
    caller.record("pair", format!("{} {}", request.account, request.user)).await;
    Ok(Json(json!(request)))
}

pub(super) async fn revoke(
    State(shared): AppState,
    caller: Caller,
    Json(Person { account, user }): Json<Person>,
) -> ApiResult {
    if !pairing::block(&*shared.store, &account, &user).await? {
        return Err(ApiError::not_found("pairing with", user));
    }
    caller.record("unpair", format!("{account} {user}")).await;
    Ok(Json(json!({})))
}

pub(super) async fn unblock(
    State(shared): AppState,
    caller: Caller,
    Json(Person { account, user }): Json<Person>,
) -> ApiResult {
    if !pairing::unblock(&*shared.store, &account, &user).await? {
        return Err(ApiError::not_found("blocked user", user));
    }
    caller.record("unblock", format!("{account} {user}")).await;
    Ok(Json(json!({})))
}
