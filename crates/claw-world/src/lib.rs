#![doc = include_str!("../README.md")]

mod beat;
mod chats;
mod control;
mod diary;
mod digest;
mod error;
mod log;
mod meter;
mod persona;
mod proposal;
mod scene;
mod scheduler;
mod settings;
mod settle;
mod state;
mod stored;
mod tools;
mod turn;
mod window;
mod world;
mod worlds;

pub use self::{
    control::{Activity, Status, pause, resume, status, unpause},
    diary::{DiaryPage, diary_page},
    error::WorldError,
    log::{Beat, BeatOutcome, log},
    persona::check_persona,
    proposal::init,
    settings::WorldSettings,
    tools::TOOLS,
    window::{BadWindow, Window},
    worlds::Worlds,
};
