//! Converts a conversation to tokens in the ChatML form, and tokens back to text.

use std::{fs, path::Path};

use serde::Deserialize;
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::LocalError;

/// One message: its role and its text.
pub(crate) type ChatMessage = (&'static str, String);

pub(super) struct Template {
    /// Its special tokens are removed, so that no text from a chat can become one.
    tokenizer: Tokenizer,
    start: u32,
    end: u32,
    special: Vec<u32>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
}

impl Template {
    pub(super) fn load(path: &Path) -> Result<Self, LocalError> {
        let load = || -> tokenizers::Result<Self> {
            let mut json: serde_json::Map<_, _> = serde_json::from_slice(&fs::read(path)?)?;
            let added = json.insert("added_tokens".into(), Value::Array(Vec::new()));
            let added: Vec<AddedToken> =
                added.map(serde_json::from_value).transpose()?.unwrap_or_default();
            let id = |name| {
                let found = added.iter().find(|token| token.content == name);
                found
                    .map(|token| token.id)
                    .ok_or(format!("there is no {name}, so this is no ChatML model"))
            };
            let mut tokenizer = Tokenizer::from_bytes(serde_json::to_vec(&json)?)?;
            tokenizer.with_padding(None).with_truncation(None)?;
            let special = added.iter().map(|token| token.id).collect();
            Ok(Self { tokenizer, start: id("<|im_start|>")?, end: id("<|im_end|>")?, special })
        };
        load().map_err(|error| LocalError::file(path, error))
    }

    /// Returns the tokens of `messages`, up to where the answer begins.
    pub(super) fn prompt(&self, messages: &[ChatMessage]) -> Result<Vec<u32>, LocalError> {
        let line_break = self.encode("\n")?;
        let mut tokens = Vec::new();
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
    pub(super) fn is_end(&self, token: u32) -> bool {
        self.special.contains(&token)
    }

    /// Returns the text of `tokens`, without a last character whose bytes are incomplete.
    pub(super) fn decode(&self, tokens: &[u32]) -> Result<String, LocalError> {
        let text = self.tokenizer.decode(tokens, false).map_err(LocalError::inference)?;
        Ok(text.trim_end_matches(char::REPLACEMENT_CHARACTER).to_owned())
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>, LocalError> {
        let encoding = self.tokenizer.encode_fast(text, false).map_err(LocalError::inference)?;
        Ok(encoding.get_ids().to_vec())
    }
}
