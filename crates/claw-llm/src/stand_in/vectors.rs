//! Embeddings that need no model.

use std::hash::{DefaultHasher, Hash as _, Hasher as _};

use serde_json::json;

use super::{Received, Reply};

const DIMENSIONS: usize = 64;

/// Returns a stand-in's embedding of `text`: a count of its words, so that texts which share words are alike.
pub fn vector(text: &str) -> Vec<f32> {
    let mut vector = vec![0.0; DIMENSIONS];
    for word in text.split_whitespace() {
        let mut hasher = DefaultHasher::new();
        word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase().hash(&mut hasher);
        vector[hasher.finish() as usize % DIMENSIONS] += 1.0;
    }
    vector
}

/// Returns the vectors in reverse order, to check that a client sorts them by `index`.
pub(super) fn reply(request: &Received) -> Reply {
    let inputs = request.inputs().into_iter().enumerate().rev();
    let data: Vec<_> = inputs
        .map(|(index, text)| json!({ "object": "embedding", "index": index, "embedding": vector(text) }))
        .collect();
    let usage = json!({ "prompt_tokens": data.len(), "total_tokens": data.len() });
    let body =
        json!({ "object": "list", "model": request.body["model"], "data": data, "usage": usage });
    Reply::raw(200, [body.to_string()]).header("content-type", "application/json")
}
