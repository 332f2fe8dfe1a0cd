//! Drives the `claw` program against stand-ins for the model and for OneBot.
#![cfg(unix)]

mod chat;
mod commands;
mod crashes;
mod http;
mod lifecycle;
mod messages;
mod reload;
mod stage;
mod terminal;
