#![doc = include_str!("../README.md")]

// A module uses only those in the groups below its own, and `cargo xtask layers` refuses a cycle.
// docs/contributing/architecture.md says what each is for.

// For tests.
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;

// Assembly.
mod engine;
mod errand;

// What an operator does about past turns.
pub mod replay;
mod retry;

// What starts work.
mod inbound;
mod scheduler;
mod submit;

// A turn, and what it can do.
mod tools;
mod turn;

// Features that keep state of their own.
pub mod admin_codes;
mod attention;
mod chime_in;
pub mod cron;
pub mod knowledge;
mod memory;
mod outage;
pub mod pairing;
pub mod pauses;
mod questions;
pub mod requests;

// The way out.
mod outbound;

// Services for a turn.
mod attachments;
mod budget;
mod claims;
mod context;
pub mod drafts;
mod handover;
mod hooks;
mod model_choice;
mod names;
pub mod usage;
mod wording;

// Running and storing work.
mod dispatch;
mod journal;
mod windows;
mod workers;

// The config, made ready for use.
mod setup;
mod workspace;

// Plain data and small functions.
mod byte_budget;
mod clock;
mod command;
mod config;
mod direct;
mod failure;
mod kind;
mod model_states;
mod report;
mod sync;
mod task;
mod text;
mod withheld;

pub use {claw_llm as llm, claw_media as media, claw_protocol as protocol, claw_store as store};

pub use self::{
    clock::Clock,
    config::{
        AccountConfig, AgentConfig, AgentSettings, Budget, ChatPolicies, DmPolicy, EngineConfig,
        FloodLimits, GroupPolicy, Language, MediaSettings, MemorySettings, Policy, Preset,
        QueueMode, Route, Routes, Rule, Scenes, Tier,
    },
    dispatch::Held,
    engine::{AgentError, AskError, Conversation, Engine, EngineBuilder, Handle},
    errand::{ChatLine, Errand},
    outbound::resend,
    report::{Health, ModelHealth, ModelState, NodeHealth, Report},
    retry::{MAX_RETRIED, RetryError, retry, retryable_since},
    submit::{SubmitError, Webhook},
    tools::BUILT_IN_TOOLS,
    workspace::{WorkspaceProblem, check_workspace},
};
