#![doc = include_str!("../README.md")]

mod adjustments;
mod anthropic;
mod chain;
mod client;
mod cooldowns;
mod embeddings;
mod endpoint;
mod facts;
mod fault;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod known;
mod model;
mod ollama;
mod openai;
mod provider;
mod providers;
mod responses;
mod route;
mod settings;
mod sse;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod wire;

pub use self::{
    chain::{Attempt, Chain},
    cooldowns::Cooldowns,
    embeddings::{Embeddings, MAX_EMBEDDING_BATCH, MAX_EMBEDDING_TEXT_BYTES},
    endpoint::{MAX_EVENT_BYTES, MAX_STREAM_BYTES},
    facts::{ModelFacts, Price},
    known::{Suggestion, suggestions},
    model::{Catalog, Completion, Failure, Model, ModelError, Partial, Request, Usage},
    ollama::DEFAULT_OLLAMA_CONTEXT_TOKENS,
    providers::{ProviderError, Providers},
    settings::{Api, HistoryNeeds, LimitField, ProviderSettings},
    wire::MAX_CALLS,
};
