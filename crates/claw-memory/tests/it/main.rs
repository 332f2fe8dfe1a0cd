//! Recall over a real store.

mod recall;
