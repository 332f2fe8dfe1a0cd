//! Small pieces of state that need no table of their own.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::StoreError;

/// A named JSON value, such as a pairing request.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// Its name. Documents of one kind share a prefix.
    pub key: String,
    /// What it holds.
    pub value: Value,
    /// How often it has been written; zero for one that is new.
    pub version: u64,
}

impl Document {
    /// Returns a document that holds `value`. `version` is the version that it replaces, or zero if `key` is new.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreError::Unreadable`] if `value` cannot be written as JSON.
    pub fn new(key: String, value: &impl Serialize, version: u64) -> Result<Self, StoreError> {
        Ok(Self { key, value: serde_json::to_value(value)?, version })
    }

    /// Reads the value.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreError::Unreadable`] if the value is not a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        T::deserialize(&self.value)
            .map_err(|error| StoreError::Unreadable(format!("{}: {error}", self.key)))
    }
}
