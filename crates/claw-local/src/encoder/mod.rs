//! Turns texts into vectors. Everything here blocks.

mod bert;
mod config;
mod tokenizer;
mod unigram;

use std::path::Path;

use claw_memory::Purpose;

use self::{
    bert::Bert,
    config::{EncoderConfig, Pooling},
    tokenizer::Tokenizer,
};
use crate::LocalError;

/// The most bytes of a text that are looked at. The model's limit in tokens nearly always comes first.
pub const MAX_TEXT_BYTES: usize = 8 << 10;
/// The most tokens in a batch of several texts, which bounds both its memory and a query's wait behind it.
const BATCH_TOKENS: usize = 512;

/// One text's token ids.
pub(crate) type Tokens = Vec<u32>;

pub(crate) struct Encoder {
    config: EncoderConfig,
    tokenizer: Tokenizer,
    bert: Bert,
}

/// Groups texts of similar length into batches. Each batch comes with the indexes that its texts had in `texts`.
pub(crate) fn batches(texts: Vec<Tokens>) -> Vec<(Vec<usize>, Vec<Tokens>)> {
    let mut texts: Vec<_> = texts.into_iter().enumerate().collect();
    texts.sort_by_key(|(_, tokens)| tokens.len());
    let mut batches: Vec<(Vec<_>, Vec<_>)> = Vec::new();
    for (index, tokens) in texts {
        match batches.last_mut() {
            Some((indexes, batch)) if (batch.len() + 1) * tokens.len() <= BATCH_TOKENS => {
                indexes.push(index);
                batch.push(tokens);
            }
            _ => batches.push((vec![index], vec![tokens])),
        }
    }
    batches
}

impl Encoder {
    pub(crate) fn load(folder: &Path) -> Result<Self, LocalError> {
        let config = EncoderConfig::read(folder)?;
        let tokenizer = Tokenizer::load(&folder.join("tokenizer.json"), config.max_tokens)?;
        let path = folder.join("model.safetensors");
        let bert = Bert::load(&path, &config.architecture)
            .map_err(|error| LocalError::file(&path, error))?;
        Ok(Self { config, tokenizer, bert })
    }

    /// Returns `text` as the model wants to see it.
    pub(crate) fn input(&self, text: &str, purpose: Purpose) -> String {
        let prefix = match purpose {
            Purpose::Query => &self.config.query_prefix,
            Purpose::Memory => &self.config.memory_prefix,
        };
        let (text, _) = text.split_at(text.floor_char_boundary(MAX_TEXT_BYTES));
        let input = format!("{prefix}{}", text.trim());
        if self.config.lower_case { input.to_lowercase() } else { input }
    }

    pub(crate) fn tokenize(&self, inputs: &[String]) -> Result<Vec<Tokens>, LocalError> {
        inputs.iter().map(|input| self.tokenizer.encode(input)).collect()
    }

    /// Returns a vector of length one for each text.
    pub(crate) fn encode(&self, batch: &[Tokens]) -> Result<Vec<Vec<f32>>, LocalError> {
        let pool = |states: candle_core::Tensor| match self.config.pooling {
            Pooling::Mean => states.mean(0)?.to_vec1(),
            Pooling::First => states.get(0)?.to_vec1(),
        };
        let states = self.bert.forward(batch).map_err(LocalError::inference)?;
        states
            .into_iter()
            .map(|text| normalize(pool(text).map_err(LocalError::inference)?))
            .collect()
    }
}

fn normalize(vector: Vec<f32>) -> Result<Vec<f32>, LocalError> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    if !length.is_normal() {
        return Err(LocalError::inference("a vector has no direction; the weights may be damaged"));
    }
    Ok(vector.into_iter().map(|x| x / length).collect())
}
