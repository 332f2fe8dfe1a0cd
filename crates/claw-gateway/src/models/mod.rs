//! Makes the models that a config can name besides its providers' chat models. Nothing here knows the config.

mod chat;
pub(crate) mod embeddings;

pub(crate) use self::chat::{STARTER, starter};

/// Looks up an environment variable.
type Env<'a> = &'a dyn Fn(&str) -> Option<String>;
