//! Between a conversation and its tokens, in the ChatML form.

use std::{fs, path::Path};

use serde::Deserialize;
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::LocalError;

/// One message: its role and its words.
pub(crate) type Said = (&'static str, String);

pub(super) struct Template {
    /// It knows no special tokens, so no text can become one.
    words: Tokenizer,
    start: u32,
    end: u32,
    special: Vec<u32>,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
}

impl Template {
    pub(super) fn load(path: &Path) -> Result<Self, LocalError> {
        let load = || -> tokenizers::Result<Self> {
            let mut json: serde_json::Map<_, _> = serde_json::from_slice(&fs::read(path)?)?;
            let added = json.insert("added_tokens".into(), Value::Array(Vec::new()));
            let added: Vec<Added> =
                added.map(serde_json::from_value).transpose()?.unwrap_or_default();
            let id = |name| {
                let found = added.iter().find(|token| token.content == name);
                found
                    .map(|token| token.id)
                    .ok_or(format!("there is no {name}, so this is no ChatML model"))
            };
            let mut words = Tokenizer::from_bytes(serde_json::to_vec(&json)?)?;
            words.with_padding(None).with_truncation(None)?;
            let special = added.iter().map(|token| token.id).collect();
            Ok(Self { words, start: id("<|im_start|>")?, end: id("<|im_end|>")?, special })
        };
        load().map_err(|error| LocalError::file(path, error))
    }

    /// Returns the tokens of `messages`, up to where the answer begins.
    pub(super) fn prompt(&self, messages: &[Said]) -> Result<Vec<u32>, LocalError> {
        let (mut tokens, line_break) = (Vec::new(), self.encode("\n")?);
        for (role, text) in messages {
            tokens.push(self.start);
            tokens.extend(self.encode(&format!("{role}\n{text}"))?);
            tokens.push(self.end);
            tokens.extend(&line_break);
        }
        tokens.push(self.start);
        tokens.extend(self.encode("assistant\n")?);
        Ok(tokens)
    }

    /// Returns whether `token` ends an answer, as every special one does.
    pub(super) fn ends(&self, token: u32) -> bool {
        self.special.contains(&token)
    }

    /// Returns the text of `tokens`, less a last character of which only some bytes have come.
    pub(super) fn decode(&self, tokens: &[u32]) -> Result<String, LocalError> {
        let text = self.words.decode(tokens, false).map_err(LocalError::inference)?;
        Ok(text.trim_end_matches(char::REPLACEMENT_CHARACTER).to_owned())
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>, LocalError> {
        let encoding = self.words.encode_fast(text, false).map_err(LocalError::inference)?;
        Ok(encoding.get_ids().to_vec())
    }
}
