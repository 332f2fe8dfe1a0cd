//! What can be wrong with the settings of a tool or a hook.

/// A setting that cannot work.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{key}: {message}")]
#[non_exhaustive]
pub struct SettingsError {
    /// The dotted path of the key within its settings, such as `search.api_key`.
    pub key: &'static str,
    /// What is wrong with it. It never repeats the value.
    pub message: String,
}

impl SettingsError {
    pub(crate) fn new(key: &'static str, message: impl ToString) -> Self {
        Self { key, message: message.to_string() }
    }
}
