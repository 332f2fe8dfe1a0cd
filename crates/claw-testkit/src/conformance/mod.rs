//! Suites that every implementation of a trait must pass. Each panics at the first difference.

mod archive;
mod binding;
mod store;

pub use self::{archive::archive, binding::binding, store::store};
