#![cfg_attr(feature = "http", doc = include_str!("../README.md"))]
#![cfg_attr(
    not(feature = "http"),
    doc = "The [`Model`] trait, and a [`Chain`] that retries and falls back."
)]

// What any model needs.
mod audio;
mod chain;
mod cooldowns;
mod facts;
mod model;
mod partial;
mod stream;

// The clients of the HTTP APIs.
#[cfg(feature = "http")]
mod adjustments;
#[cfg(feature = "http")]
mod anthropic;
#[cfg(feature = "http")]
mod audio_client;
#[cfg(feature = "http")]
mod client;
#[cfg(feature = "http")]
mod embeddings;
#[cfg(feature = "http")]
mod endpoint;
#[cfg(feature = "http")]
mod fault;
#[cfg(feature = "http")]
mod known;
#[cfg(feature = "http")]
mod listing;
#[cfg(feature = "http")]
mod ollama;
#[cfg(feature = "http")]
mod openai;
#[cfg(feature = "http")]
mod provider;
#[cfg(feature = "http")]
mod providers;
#[cfg(feature = "http")]
mod responses;
#[cfg(feature = "http")]
mod route;
#[cfg(feature = "http")]
mod settings;
#[cfg(feature = "http")]
mod sse;
#[cfg(feature = "http")]
mod wire;

// For tests.
#[cfg(all(feature = "http", any(test, fuzzing)))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(feature = "stand-in")]
pub mod stand_in;

pub use claw_protocol::{self as protocol, transcript::Entry};

pub use self::{
    audio::{AudioModel, Recording},
    chain::{Attempt, Chain},
    cooldowns::Cooldowns,
    facts::{ModelFacts, Price},
    model::{Catalog, Completion, Failure, Model, ModelError, Request, Usage},
    partial::Partial,
    stream::{CompletionStream, Delta},
};
#[cfg(feature = "http")]
pub use self::{
    embeddings::{Embeddings, MAX_EMBEDDING_BATCH, MAX_EMBEDDING_TEXT_BYTES},
    endpoint::{MAX_EVENT_BYTES, MAX_STREAM_BYTES},
    known::{Suggestion, WellKnown, suggestions, well_known},
    ollama::DEFAULT_OLLAMA_CONTEXT_TOKENS,
    providers::{ProviderError, Providers},
    settings::{Api, HistoryNeeds, LimitField, ProviderSettings},
    wire::MAX_CALLS,
};
