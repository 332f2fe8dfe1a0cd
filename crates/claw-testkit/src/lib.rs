#![doc = include_str!("../README.md")]

pub mod conformance;
mod faulty;
mod model;
mod platform;
mod recorder;
mod stage;

pub use self::{
    faulty::FaultyStore,
    model::{Asked, Reply, ScriptedModel, history_fault},
    platform::{Assurance, MemoryPlatform, Mishap, Sent},
    recorder::Recorder,
    stage::Stage,
};
