//! Suites that every implementation of a trait must pass. Each panics at the first difference.

mod store;

pub use self::store::store;
