//! Recall over a real store.

mod in_memory;
mod recall;
mod stored_index;
