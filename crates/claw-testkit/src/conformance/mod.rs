//! Suites that every implementation of a trait must pass. Each panics at the first difference.

mod adapter;
mod archive;
mod binding;
mod calls;
mod settings;
mod store;

pub use self::adapter::{Cast, Counterpart, Fault, Posted, Saying, adapter};
pub use self::{
    archive::archive,
    binding::binding,
    calls::{calls, transfers},
    settings::{ids, open, settings},
    store::store,
};
