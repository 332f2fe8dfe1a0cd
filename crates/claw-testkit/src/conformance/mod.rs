//! Suites that every implementation of a trait must pass. Each panics at the first difference.

mod binding;
mod store;

pub use self::{binding::binding, store::store};
