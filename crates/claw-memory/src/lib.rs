#![doc = include_str!("../README.md")]

mod archive;
mod backend;
mod embedder;
mod error;
mod memory;
mod recall;
pub mod reme;
mod notebook;
mod notes;
mod scope;

pub use self::{
    archive::{Archive, Merged, Page, Tally},
    backend::{Backend, Exchange, Utterance},
    embedder::{Embedder, Purpose},
    error::MemoryError,
    memory::{Hit, Memory},
    recall::{Found, Query, Recall},
    notebook::{Notebook, Stamp},
notes::Notes,
scope::{Isolation, Scope},
};
