//! The handshake of a reverse WebSocket.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use claw_protocol::Secret;
use claw_transport::ws::{Admission, Gate, Handshake, Refusal, SocketOptions, same_token};
use tokio::sync::mpsc;

use super::{Arrival, Role};
use crate::{
    lock,
    wire::{clip, qq_number},
};

/// Hands each connection on one listener to the account that it belongs to.
#[derive(Default)]
pub(crate) struct Doorman(Mutex<Vec<Weak<Door>>>);

/// One running account's way in. Dropping it shuts the door.
pub(super) struct Door {
    pub path: String,
    pub token: Option<Secret>,
    pub bot: Arc<OnceLock<i64>>,
    pub arrivals: mpsc::Sender<Arrival>,
}

impl Doorman {
    pub(super) fn watch(&self, door: &Arc<Door>) {
        let mut doors = lock(&self.0);
        doors.retain(|door| door.strong_count() > 0);
        doors.push(Arc::downgrade(door));
    }
}

impl Gate for Doorman {
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal> {
        let mut doors: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        let Some(example) = doors.first().map(|door| door.path.clone()) else {
            return Err(Refusal::new(503, "no account is running at the moment"));
        };
        doors.retain(|door| door.path == handshake.path().trim_end_matches('/'));
        if doors.is_empty() {
            let asked = clip(handshake.path(), 60);
            return Err(Refusal::new(
                404,
                format!("no account has the path {asked:?}; one has \"{example}/\""),
            ));
        }
        let (self_id, role) = claim(handshake)?;

        // The token is judged before the id, so that a stranger cannot learn which ids are here.
        let own = doors.iter().find(|door| door.bot.get().is_none_or(|&bot| bot == self_id));
        if !own.map_or_else(
            || doors.iter().any(|door| door.opens_to(handshake)),
            |own| own.opens_to(handshake),
        ) {
            return Err(Refusal::new(
                401,
                format!("the token of {self_id} is missing or is not access_token"),
            ));
        }
        // Any web page may open a socket to loopback. Browsers say so with `Origin`, which implementations do not send.
        if own.is_some_and(|own| own.token.is_none()) && handshake.header("origin").is_some() {
            return Err(Refusal::new(
                403,
                "it has an Origin header, as a web page does; set access_token to allow that",
            ));
        }
        let Some(own) = own.filter(|own| *own.bot.get_or_init(|| self_id) == self_id) else {
            return Err(Refusal::new(403, format!("no account has the self_id {self_id}")));
        };
        let Ok(place) = own.arrivals.clone().try_reserve_owned() else {
            return Err(Refusal::new(
                503,
                format!("too many connections of {self_id} are opening at once"),
            ));
        };
        Ok(Admission::new(SocketOptions::default(), move |socket| {
            place.send(Arrival { socket, role, self_id: Some(self_id) });
        }))
    }
}

impl Door {
    fn opens_to(&self, handshake: &Handshake<'_>) -> bool {
        let Some(expected) = &self.token else { return true };
        let (header, query) = (handshake.header("authorization"), handshake.query("access_token"));
        let in_header = header.as_deref().and_then(|header| header.split_once(' ')).and_then(
            |(scheme, token)| {
                ["bearer", "token"]
                    .iter()
                    .any(|known| scheme.eq_ignore_ascii_case(known))
                    .then(|| token.trim())
            },
        );
        in_header
            .into_iter()
            .chain(query.as_deref())
            .any(|offered| same_token(offered, expected.expose()))
    }
}

/// Reads who the caller says it is.
fn claim(handshake: &Handshake<'_>) -> Result<(i64, Role), Refusal> {
    let Some(self_id) = handshake.header("x-self-id").and_then(|id| qq_number(&id)) else {
        return Err(Refusal::new(400, "X-Self-ID is missing or is not a QQ number"));
    };
    match handshake.header("x-client-role").map(|role| role.to_ascii_lowercase()).as_deref() {
        None | Some("universal") => Ok((self_id, Role::Universal)),
        Some("api") => Ok((self_id, Role::Api)),
        Some("event") => Ok((self_id, Role::Event)),
        Some(_) => Err(Refusal::new(400, "X-Client-Role is not Universal, API or Event")),
    }
}
