#![doc = include_str!("../README.md")]

mod archive;
mod backend;
mod embedder;
mod error;
mod in_memory;
mod memory;
mod notebook;
mod notes;
mod recall;
pub mod reme;
mod scope;
mod text;

pub use claw_protocol as protocol;

pub use self::{
    archive::{Archive, IndexBlock, Merged, Page, Tally},
    backend::{Backend, Exchange, Utterance},
    embedder::{Embedder, Purpose},
    error::MemoryError,
    in_memory::InMemoryArchive,
    memory::{Hit, Memory},
    notebook::{Notebook, Stamp},
    notes::Notes,
    recall::{Found, Query, Recall},
    scope::{Isolation, Scope},
    text::decode_text,
};
