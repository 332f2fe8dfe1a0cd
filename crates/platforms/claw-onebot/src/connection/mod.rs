//! How sockets are had, and how actions travel over them.

mod calls;
mod doorman;
mod source;

use claw_transport::ws::Socket;

pub(crate) use self::{
    calls::{Calls, Data, Failure},
    doorman::Doorman,
    source::{Origin, Source},
};

/// What a socket carries.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Role {
    Universal,
    Api,
    Event,
}

/// A socket that has just opened.
pub(crate) struct Arrival {
    pub socket: Socket,
    pub role: Role,
    /// The QQ account behind it. A dialled socket tells only later.
    pub self_id: Option<i64>,
}
