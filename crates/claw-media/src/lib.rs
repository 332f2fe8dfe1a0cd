#![doc = include_str!("../README.md")]

mod document;
mod error;
mod format;
#[cfg(all(feature = "html", any(test, fuzzing)))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(feature = "html")]
pub mod html;
mod passages;
mod picture;
mod reader;
mod task;
mod text;
mod worker;

pub use claw_protocol::transcript::Image;

pub use self::{
    error::MediaError,
    format::Content,
    passages::{Passage, passages},
    reader::Reader,
    text::decode_text,
    worker::isolate_parsers,
};
