//! Drives the `claw` program against stand-ins for the model and for OneBot.
#![cfg(unix)]

mod api;
mod backup;
mod chat;
mod cluster;
mod commands;
mod costs;
mod crashes;
mod extensions;
mod feishu;
mod first_run;
mod formats;
mod hooks;
mod http;
mod lifecycle;
mod mcp;
mod media;
mod memory;
mod messages;
mod recovery;
mod reload;
mod rights;
mod service;
mod stage;
mod team;
mod terminal;
mod trial;
mod webhooks;
mod weixin;
mod world;
