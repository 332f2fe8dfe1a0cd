//! The stand-in's client-server API.

use std::collections::BTreeSet;

use claw_adapter::stand_in::{
    IntoResponse as _, Request, Response, Shared, StatusCode, json_response,
};
use claw_protocol::adapter::json::Lenient as _;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{BOT, State, TOKEN};

const MAX_EVENT_BYTES: usize = 65_536;

/// A success, or a status and its `errcode`.
type Answer = Result<Value, (u16, &'static str)>;

const FORBIDDEN: (u16, &str) = (403, "M_FORBIDDEN");
const NOT_FOUND: (u16, &str) = (404, "M_NOT_FOUND");

pub(super) async fn respond(state: Shared<State>, request: Request) -> Response {
    let segments: Vec<_> = request
        .uri
        .path()
        .split('/')
        .skip(2)
        .map(|part| percent_decode_str(part).decode_utf8_lossy())
        .collect();
    let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let answer = match (request.method.as_str(), path.as_slice()) {
        _ if request.header("authorization") != format!("Bearer {TOKEN}") => {
            Err((401, "M_UNKNOWN_TOKEN"))
        }
        ("GET", ["client", "v3", "sync"]) => return sync(&state, &request).await,
        ("GET", ["client", "v1", "media", "download", "example.com", id]) => {
            match id
                .parse()
                .ok()
                .and_then(|number: usize| state.borrow().files.get(number).cloned())
            {
                Some(bytes) => return bytes.into_response(),
                None => Err(NOT_FOUND),
            }
        }
        ("POST", ["media", "v3", "upload"]) => {
            Ok(json!({ "content_uri": state.change(|state| state.host(&request.body)) }))
        }
        (method, ["client", "v3", route @ ..]) => {
            let is_send = route.get(2) == Some(&"send");
            if let Some((status, body)) =
                state.change(|state| state.next_refusal.take_if(|_| is_send))
            {
                return json_response(status, &body);
            }
            state.change(|state| call(state, method, route, &request))
        }
        _ => Err((404, "M_UNRECOGNIZED")),
    };
    match answer {
        Ok(answer) => json_response(200, &answer),
        Err((status, code)) => {
            json_response(status, &json!({ "errcode": code, "error": "refused" }))
        }
    }
}

fn call(state: &mut State, method: &str, route: &[&str], request: &Request) -> Answer {
    let body = request.json().unwrap_or_default();
    match (method, route) {
        ("GET", ["account", "whoami"]) => Ok(json!({ "user_id": BOT })),
        ("GET", ["joined_rooms"]) => {
            let joined: Vec<_> = rooms(&state.events)
                .into_iter()
                .filter(|room| state.bot_membership(room) == "join")
                .collect();
            Ok(json!({ "joined_rooms": joined }))
        }
        ("POST", ["join", room]) if state.bot_membership(room) == "invite" => {
            state.set_membership(room, BOT, BOT, "join");
            Ok(json!({ "room_id": room }))
        }
        ("POST", ["createRoom"]) => {
            let room = state.new_room();
            state.set_membership(&room, BOT, BOT, "join");
            body["invite"]
                .items()
                .iter()
                .for_each(|user| state.set_membership(&room, BOT, &user.text(), "invite"));
            Ok(json!({ "room_id": room }))
        }
        (_, ["rooms", room, route @ ..]) if state.bot_membership(room) == "join" => {
            in_room(state, method, room, route, request)
        }
        _ => Err(FORBIDDEN),
    }
}

fn in_room(
    state: &mut State,
    method: &str,
    room: &str,
    route: &[&str],
    request: &Request,
) -> Answer {
    let mut events = state.events.iter().filter(|event| event["room_id"] == room);
    match (method, route) {
        ("GET", ["state", kind, key]) => state.state(room, kind, key).cloned().ok_or(NOT_FOUND),
        ("GET", ["event", id]) => {
            events.find(|event| event["event_id"] == *id).cloned().ok_or(NOT_FOUND)
        }
        ("GET", ["members"]) => {
            let users: BTreeSet<_> = events
                .filter(|event| event["type"] == "m.room.member")
                .map(|event| event["state_key"].text())
                .collect();
            let member = |user: &str| json!({ "state_key": user, "content": state.state(room, "m.room.member", user) });
            Ok(json!({ "chunk": users.iter().map(|user| member(user)).collect::<Value>() }))
        }
        ("GET", ["messages"]) if request.field("dir").as_deref() == Some("f") => {
            Ok(history(state, room, request))
        }
        ("PUT", ["typing", BOT]) => Ok(json!({})),
        ("PUT", ["redact", id, _]) => Ok(json!({ "event_id": state.redact(room, BOT, id) })),
        ("PUT", ["send", _, _]) if request.body.len() > MAX_EVENT_BYTES => {
            Err((413, "M_TOO_LARGE"))
        }
        ("PUT", ["send", kind, _]) => {
            let transaction = request.uri.path();
            let content = request.json().ok_or((400, "M_NOT_JSON"))?;
            if let Some(id) = state.transactions.get(transaction) {
                return Ok(json!({ "event_id": id }));
            }
            if *kind == "m.reaction"
                && events.any(|event| event["sender"] == BOT && event["content"] == content)
            {
                return Err((400, "M_DUPLICATE_ANNOTATION"));
            }
            let id = state.add(room, json!({ "type": kind, "sender": BOT, "content": content }));
            state.transactions.insert(transaction.to_owned(), id.clone());
            Ok(json!({ "event_id": id }))
        }
        _ => Err((404, "M_UNRECOGNIZED")),
    }
}

/// Holds the call open until something has happened past its token, unless it is not to wait.
async fn sync(state: &Shared<State>, request: &Request) -> Response {
    let since = place(request, "since");
    state.change(|state| {
        state.syncs += 1;
        state.since = since.unwrap_or(0);
    });
    if request.field("timeout").is_some_and(|wait| wait != "0") {
        state.until(|state| Some(state.events.len()) > since || state.breaks_sync).await;
    }
    if state.change(|state| std::mem::take(&mut state.breaks_sync)) {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    let filter: Value =
        serde_json::from_str(&request.field("filter").unwrap_or_default()).unwrap_or_default();
    json_response(200, &batch(&state.borrow(), since.unwrap_or(0), &filter["room"]["timeline"]))
}

fn batch(state: &State, since: usize, filter: &Value) -> Value {
    let news = state.events.get(since..).unwrap_or_default();
    let mut batch = json!({ "next_batch": format!("s{}", state.events.len()) });
    for room in rooms(news) {
        let own = news.iter().rfind(|event| event["room_id"] == room && event["state_key"] == BOT);
        match state.bot_membership(room) {
            "join" => {
                let start = if own.is_some() { 0 } else { since };
                let events: Vec<_> =
                    matching(state, room, filter).filter(|(place, _)| *place >= start).collect();
                let cut =
                    events.len().saturating_sub(filter["limit"].as_u64().unwrap_or(10) as usize);
                let first = events.get(cut).map_or(state.events.len(), |(place, _)| *place);
                let shown: Vec<_> = events.iter().skip(cut).map(|(_, event)| event).collect();
                let timeline = json!({ "events": shown, "limited": cut > 0 || own.is_some(), "prev_batch": format!("s{first}") });
                batch["rooms"]["join"][room] = json!({ "timeline": timeline });
            }
            "invite" if own.is_some() => {
                batch["rooms"]["invite"][room] = json!({ "invite_state": { "events": [own] } })
            }
            _ if own.is_some() => batch["rooms"]["leave"][room] = json!({}),
            _ => {}
        }
    }
    batch
}

fn history(state: &State, room: &str, request: &Request) -> Value {
    let filter =
        serde_json::from_str(&request.field("filter").unwrap_or_default()).unwrap_or_default();
    let range = place(request, "from").unwrap_or(0)..place(request, "to").unwrap_or(usize::MAX);
    let limit = request.field("limit").and_then(|limit| limit.parse().ok()).unwrap_or(10);
    let events: Vec<_> = matching(state, room, &filter)
        .filter(|(place, _)| range.contains(place))
        .take(limit)
        .collect();
    let end = events.last().map(|(place, _)| format!("s{}", place + 1));
    json!({ "chunk": events.iter().map(|(_, event)| event).collect::<Vec<_>>(), "end": end })
}

/// Returns the room's events of the filter's types, each with its place.
fn matching<'a>(
    state: &'a State,
    room: &'a str,
    filter: &'a Value,
) -> impl Iterator<Item = (usize, &'a Value)> {
    let is_wanted = move |event: &Value| {
        filter["types"].as_array().is_none_or(|types| types.contains(&event["type"]))
    };
    state
        .events
        .iter()
        .enumerate()
        .filter(move |(_, event)| event["room_id"] == room && is_wanted(event))
}

fn rooms(events: &[Value]) -> BTreeSet<&str> {
    events.iter().filter_map(|event| event["room_id"].as_str()).collect()
}

fn place(request: &Request, name: &str) -> Option<usize> {
    request.field(name)?.strip_prefix('s')?.parse().ok()
}
