//! Streaming clients for OpenAI Chat Completions and Anthropic Messages, with retries and fallback.

mod model;

pub use self::model::{Catalog, Completion, Failure, Model, ModelError, Request, Usage};
