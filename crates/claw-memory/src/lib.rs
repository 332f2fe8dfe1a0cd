//! Notebooks and recall.

mod backend;
mod embedder;
mod error;
mod memory;
mod scope;

pub use self::{
    backend::{Backend, Exchange, Utterance},
    embedder::{Embedder, Purpose},
    error::MemoryError,
    memory::{Hit, Memory},
    scope::{Isolation, Scope},
};
