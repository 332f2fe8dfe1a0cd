//! Points problems at the lines that caused them.

use std::{collections::HashMap, fmt};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Problem;

/// The path of a key in the config, such as `agents.list[0].id`.
#[derive(Clone, Default, Eq, Hash, PartialEq)]
pub(super) struct KeyPath(String);

/// The problems found so far, and the line of each key that the file has.
#[derive(Default)]
pub(super) struct Report {
    pub(super) lines: HashMap<KeyPath, usize>,
    pub(super) problems: Vec<Problem>,
    /// Likely mistakes that do not stop a start.
    pub(super) warnings: Vec<Problem>,
}

impl KeyPath {
    pub(super) fn new(dotted: &str) -> Self {
        Self(dotted.to_owned())
    }

    pub(super) fn key(&self, key: &str) -> Self {
        if self.0.is_empty() { Self::new(key) } else { Self(format!("{}.{key}", self.0)) }
    }

    pub(super) fn index(&self, index: usize) -> Self {
        Self(format!("{}[{index}]", self.0))
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() { "the top level" } else { &self.0 })
    }
}

impl Report {
    /// Adds a problem at `place`, or at the nearest section around it that the file has.
    pub(super) fn add(&mut self, place: &KeyPath, message: impl fmt::Display) {
        self.problems.push(self.locate(place, message));
    }

    /// Adds a warning, which is located as [`add`](Self::add) locates a problem.
    pub(super) fn warn(&mut self, place: &KeyPath, message: impl fmt::Display) {
        self.warnings.push(self.locate(place, message));
    }

    fn locate(&self, place: &KeyPath, message: impl fmt::Display) -> Problem {
        let whole = place.0.as_str();
        let line = std::iter::successors(Some(whole), |at| Some(at.rsplit_once(['.', '['])?.0))
            .find_map(|at| self.lines.get(&KeyPath::new(at)).copied());
        Problem::new(line, format!("{place}: {message}"))
    }

    /// Returns where `key` was set. Each of `layers` inherits from those after it, so the first that has the key wins.
    pub(super) fn origin(&self, layers: &[&KeyPath], key: Option<&str>) -> KeyPath {
        let own = layers.first().copied().cloned().unwrap_or_default();
        let Some(key) = key else { return own };
        let mut places = layers.iter().map(|layer| layer.key(key));
        places.find(|place| self.lines.contains_key(place)).unwrap_or_else(|| own.key(key))
    }

    /// Reads a section into its Rust type, which may refuse more than its schema can say.
    pub(super) fn typed<T: DeserializeOwned>(
        &mut self,
        layers: &[&KeyPath],
        section: &Value,
    ) -> Option<T> {
        let error = match T::deserialize(section) {
            Ok(typed) => return Some(typed),
            Err(error) => error.to_string(),
        };
        let key = faulty_key(section, &error, |rest| Some(T::deserialize(rest).err()?.to_string()));
        self.add(&self.origin(layers, key), error);
        None
    }
}

/// Finds the key that `error` is about. Serde does not say, so this looks for the key without which the error goes
/// away.
pub(super) fn faulty_key<'a>(
    section: &'a Value,
    error: &str,
    error_of: impl Fn(Value) -> Option<String>,
) -> Option<&'a str> {
    let section = section.as_object().filter(|_| !error.starts_with("missing field"))?;
    section.keys().map(String::as_str).find(|&key| {
        let mut rest = section.clone();
        rest.remove(key);
        error_of(rest.into()).as_deref() != Some(error)
    })
}
