//! Authenticates reverse WebSockets, which the implementation opens to us, and routes each to its account.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use claw_protocol::Secret;
use claw_transport::ws::{Admission, Gate, Handshake, Refusal, SocketOptions, same_token};
use tokio::sync::mpsc;

use super::{NewConnection, Role};
use crate::{
    lock,
    wire::{qq_number, truncate},
};

const WRONG_TOKEN: &str =
    "refused: change the token; the OneBot implementation dials without the one in access_token";
const WRONG_PATH: &str =
    "refused: change the URL; the OneBot implementation dials another path than the one in path";
const WRONG_ID: &str =
    "refused: change self_id; the OneBot implementation is logged in as another QQ number";

/// Passes each connection on one listener to the account that it belongs to.
#[derive(Default)]
pub(crate) struct Router(Mutex<Vec<Weak<Route>>>);

/// What the router knows of one running account. Once it is dropped, that account's connections are refused.
pub(super) struct Route {
    pub path: String,
    pub token: Option<Secret>,
    pub bot: Arc<OnceLock<i64>>,
    pub new_connections: mpsc::Sender<NewConnection>,
    /// Takes the reason why a connection that seems meant for this account was refused.
    pub refusals: mpsc::Sender<&'static str>,
}

impl Router {
    pub(super) fn register(&self, route: &Arc<Route>) {
        let mut routes = lock(&self.0);
        routes.retain(|route| route.strong_count() > 0);
        routes.push(Arc::downgrade(route));
    }
}

impl Gate for Router {
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal> {
        let mut routes: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        let Some(known_path) = routes.first().map(|route| route.path.clone()) else {
            return Err(Refusal::new(503, "no account is running at the moment"));
        };
        let is_at_path = |route: &Arc<Route>| route.path == handshake.path().trim_end_matches('/');
        if !routes.iter().any(is_at_path) {
            // A browser or a port scanner does not claim to be a bot.
            if read_identity(handshake).is_ok() {
                tell(&routes, WRONG_PATH);
            }
            let requested_path = truncate(handshake.path(), 60);
            return Err(Refusal::new(
                404,
                format!("no account has the path {requested_path:?}; one has \"{known_path}/\""),
            ));
        }
        routes.retain(is_at_path);
        let (self_id, role) = read_identity(handshake)?;

        // The token is checked before the id, so that a stranger cannot learn which ids are here.
        let target = routes.iter().find(|route| route.bot.get().is_none_or(|&bot| bot == self_id));
        let is_authorized = match target {
            Some(route) => route.accepts_token(handshake),
            None => routes.iter().any(|route| route.accepts_token(handshake)),
        };
        if !is_authorized {
            tell(target, WRONG_TOKEN);
            return Err(Refusal::new(
                401,
                format!("the token of {self_id} is missing or is not access_token"),
            ));
        }
        // Any web page can open a socket to loopback. Browsers send an `Origin` header, and implementations do not.
        if target.is_some_and(|route| route.token.is_none()) && handshake.header("origin").is_some()
        {
            return Err(Refusal::new(
                403,
                "it has an Origin header, as a web page does; set access_token to allow that",
            ));
        }
        // An account without a `self_id` takes the id of its first connection.
        let Some(target) = target.filter(|route| *route.bot.get_or_init(|| self_id) == self_id)
        else {
            tell(&routes, WRONG_ID);
            return Err(Refusal::new(403, format!("no account has the self_id {self_id}")));
        };
        let Ok(permit) = target.new_connections.clone().try_reserve_owned() else {
            return Err(Refusal::new(
                503,
                format!("too many connections of {self_id} are opening at once"),
            ));
        };
        Ok(Admission::new(SocketOptions::default(), move |socket| {
            permit.send(NewConnection { socket, role, self_id: Some(self_id) });
        }))
    }
}

impl Route {
    /// Returns whether the handshake has the account's token, in a header or in the query. An account that has no token
    /// accepts every handshake.
    fn accepts_token(&self, handshake: &Handshake<'_>) -> bool {
        let Some(expected) = &self.token else { return true };
        let header = handshake.header("authorization");
        let query = handshake.query("access_token");
        let in_header = header.as_deref().and_then(token_in_header);
        let mut offered = in_header.into_iter().chain(query.as_deref());
        offered.any(|token| same_token(token, expected.expose()))
    }
}

/// Lets `routes` show `reason` as their state while they have no connection.
fn tell<'a>(routes: impl IntoIterator<Item = &'a Arc<Route>>, reason: &'static str) {
    for route in routes {
        // If the last reason has not been read yet, that one is shown.
        _ = route.refusals.try_send(reason);
    }
}

/// Returns the token of an `Authorization` header whose scheme is `Bearer` or `Token`.
fn token_in_header(header: &str) -> Option<&str> {
    let (scheme, token) = header.split_once(' ')?;
    let is_known = scheme.eq_ignore_ascii_case("bearer") || scheme.eq_ignore_ascii_case("token");
    is_known.then(|| token.trim())
}

/// Reads the QQ number and the role that the client claims in its headers.
fn read_identity(handshake: &Handshake<'_>) -> Result<(i64, Role), Refusal> {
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
