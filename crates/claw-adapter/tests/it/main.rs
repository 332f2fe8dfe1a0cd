//! The intake against a store in memory, and a bot against Telegram's stand-in.

mod bot;
mod catch_up;
mod fakes;
mod intake;
mod reconnect;
