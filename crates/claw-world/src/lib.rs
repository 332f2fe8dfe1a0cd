#![doc = include_str!("../README.md")]

mod beat;
mod control;
mod diary;
mod draw;
mod error;
mod life;
mod log;
mod meter;
mod persona;
mod scene;
mod settings;
mod settle;
mod state;
mod stored;
mod tools;
mod window;
mod worlds;

pub use self::{
    control::{Activity, Status, pause, resume, status},
    draw::init,
    error::WorldError,
    log::{Beat, BeatOutcome, log},
    persona::check_persona,
    settings::WorldSettings,
    tools::TOOLS,
    window::{BadWindow, Window},
    worlds::Worlds,
};
