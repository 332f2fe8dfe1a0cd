//! The engine of claw: admission, routing, session lanes, the turn and delivery.

mod policy;
mod routing;
mod settings;

pub use self::{
    policy::{DmPolicy, FloodLimits, GroupPolicy, Policy},
    routing::{Route, Routes, Rule, Tier},
    settings::{AgentConfig, AgentSettings},
};
