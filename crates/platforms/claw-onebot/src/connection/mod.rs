//! Opens the sockets to the implementation, and sends actions over them.

mod calls;
mod connector;
mod router;

use claw_transport::ws::Socket;

pub(crate) use self::{
    calls::{ActionError, Calls, Data},
    connector::{Connector, Transport},
    router::Router,
};

/// What a socket carries, as OneBot's `X-Client-Role` names it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Role {
    /// Both actions and events.
    Universal,
    /// Only actions.
    Api,
    /// Only events.
    Event,
}

/// A socket that has just opened.
pub(crate) struct NewConnection {
    pub socket: Socket,
    pub role: Role,
    /// The QQ account behind the socket. For a socket that we dialled, it is not known yet.
    pub self_id: Option<i64>,
}
