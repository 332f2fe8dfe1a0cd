//! Generates payloads with one unexpected field each, to test that an adapter does not lose the message because of it.

use serde_json::{Value, json};

/// A string that no platform uses as a type or a keyword.
const NEW_WORD: &str = "new_kind";

/// A payload in which one field was removed or replaced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OddField {
    /// The field, as a JSON pointer.
    pub path: String,
    /// The whole payload.
    pub payload: Value,
}

/// Returns copies of `payload` that each have one field changed.
///
/// Each field, at every depth, is in turn missing, null, of each other type, a word that no platform knows, and a
/// random value that depends on `seed`.
pub fn odd_fields(payload: &Value, seed: u64) -> Vec<OddField> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut copies = Vec::new();
    for path in paths(payload, "") {
        let fixed = json!([null, true, 0, -1.5, "", NEW_WORD, [], [null, 7], {}, { "a": [] }]);
        let mut values = fixed.as_array().cloned().unwrap_or_default();
        values.push(rng.i64(..).into());
        values.push(json!({ "a": rng.char(..), "b": [rng.f64()] }));
        for value in values {
            let mut payload = payload.clone();
            if let Some(field) = payload.pointer_mut(&path) {
                *field = value;
            }
            copies.push(OddField { path: path.clone(), payload });
        }

        let mut payload = payload.clone();
        if let Some((parent, key)) = path.rsplit_once('/')
            && let Some(Value::Object(fields)) = payload.pointer_mut(parent)
        {
            fields.remove(key);
            copies.push(OddField { path, payload });
        }
    }
    copies
}

impl OddField {
    /// Returns whether the odd field is one of `paths`, or holds one of them.
    pub fn touches(&self, paths: &[&str]) -> bool {
        let mut rests = paths.iter().filter_map(|path| path.strip_prefix(&self.path));
        rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Checks that `heard` contains every word of the payload that starts with `kept`. A sample uses that prefix to
    /// mark the words that must reach the model.
    ///
    /// # Panics
    ///
    /// Panics if such a word is missing.
    #[track_caller]
    pub fn assert_kept(&self, heard: &str) {
        let paths = paths(&self.payload, "");
        let texts = paths.iter().filter_map(|path| self.payload.pointer(path)?.as_str());
        let words = texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
        for word in words.filter(|word| word.starts_with("kept")) {
            assert!(
                heard.contains(word),
                "an odd {} cost `{word}`\npayload: {}\nheard: {heard}",
                self.path,
                self.payload
            );
        }
    }

    /// Returns whether the field at `path` was given the word that no platform knows.
    pub fn is_new_word(&self, path: &str) -> bool {
        self.payload.pointer(path).is_some_and(|value| value == NEW_WORD)
    }
}

/// Returns the JSON pointer of every value nested in `value`.
fn paths(value: &Value, prefix: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    let mut all = Vec::new();
    for (key, child) in children {
        let path = format!("{prefix}/{key}");
        all.extend(paths(child, &path));
        all.push(path);
    }
    all
}
