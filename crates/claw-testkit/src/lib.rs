#![doc = include_str!("../README.md")]

pub mod conformance;
mod faulty;
mod files;
mod memory_store;
mod model;
mod odd_fields;
mod platform;
#[cfg(unix)]
mod postgres;
mod random_texts;
mod recorder;
mod stage;

#[cfg(unix)]
pub use self::postgres::Postgres;
pub use self::{
    faulty::FaultyStore,
    files::PNG,
    memory_store::MemoryStore,
    model::{Asked, Reply, ScriptedModel, history_fault},
    odd_fields::{OddField, odd_fields},
    platform::{Assurance, MemoryPlatform, Mishap, Sent},
    random_texts::random_texts,
    recorder::Recorder,
    stage::Stage,
};
