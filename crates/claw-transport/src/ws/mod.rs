//! WebSocket in both directions: [`connect`] dials, a [`Listener`] accepts, and each gives a [`Socket`].

mod client;
mod dial;
mod handshake;
mod listener;
mod socket;

pub use self::{
    client::{connect, parse_url},
    handshake::{Admission, Gate, Handshake, Refusal, same_token},
    listener::{HANDSHAKE_TIMEOUT, Listener, Listeners, MAX_HANDSHAKES},
    socket::{Closed, Incoming, NotQueued, Sender, Socket, SocketOptions},
};
