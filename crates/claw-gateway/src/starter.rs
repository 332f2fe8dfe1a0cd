//! The model that answers when there is neither a config nor a key.

/// What a config calls the model.
pub const NAME: &str = crate::models::STARTER;

/// The warning for anyone who runs the model.
pub const WARNING: &str = "local/starter is a weak stand-in: it has no tools, makes things up and is poor outside \
English. Its first use downloads 726 MB. For a real model, run `claw init`, set a key such as DEEPSEEK_API_KEY, or set \
agents.defaults.model";
