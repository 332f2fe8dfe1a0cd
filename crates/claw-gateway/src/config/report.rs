//! Points problems at the lines that caused them.

use std::{collections::HashMap, fmt};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Problem;

/// A place in the config, such as `agents.list[0].id`.
#[derive(Clone, Default, Eq, Hash, PartialEq)]
pub(super) struct Place(String);

/// The problems so far, and the line of each place that the file has.
#[derive(Default)]
pub(super) struct Report {
    pub(super) lines: HashMap<Place, usize>,
    pub(super) problems: Vec<Problem>,
    /// What is surely not meant, but keeps nothing from starting.
    pub(super) warnings: Vec<Problem>,
}

impl Place {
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

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() { "the top level" } else { &self.0 })
    }
}

impl Report {
    /// Adds a problem at `place`, or at the nearest section around it that the file has.
    pub(super) fn add(&mut self, place: &Place, message: impl fmt::Display) {
        self.problems.push(self.locate(place, message));
    }

    /// Adds a warning as [`add`](Self::add) does a problem.
    pub(super) fn warn(&mut self, place: &Place, message: impl fmt::Display) {
        self.warnings.push(self.locate(place, message));
    }

    fn locate(&self, place: &Place, message: impl fmt::Display) -> Problem {
        let whole = place.0.as_str();
        let line = std::iter::successors(Some(whole), |at| Some(at.rsplit_once(['.', '['])?.0))
            .find_map(|at| self.lines.get(&Place::new(at)).copied());
        Problem::new(line, format!("{place}: {message}"))
    }

    /// Returns where `key` was set, among sections that inherit from those after them.
    pub(super) fn origin(&self, layers: &[&Place], key: Option<&str>) -> Place {
        let own = layers.first().copied().cloned().unwrap_or_default();
        let Some(key) = key else { return own };
        let mut places = layers.iter().map(|layer| layer.key(key));
        places.find(|place| self.lines.contains_key(place)).unwrap_or_else(|| own.key(key))
    }

    /// Reads a section into its Rust type, which may refuse more than its schema can say.
    pub(super) fn typed<T: DeserializeOwned>(
        &mut self,
        layers: &[&Place],
        section: &Value,
    ) -> Option<T> {
        let error = match T::deserialize(section) {
            Ok(typed) => return Some(typed),
            Err(error) => error.to_string(),
        };
        let key = culprit(section, &error, |rest| Some(T::deserialize(rest).err()?.to_string()));
        self.add(&self.origin(layers, key), error);
        None
    }
}

/// Finds the key that serde's `error` is about, which serde does not say: the one without which the error goes away.
pub(super) fn culprit<'a>(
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
