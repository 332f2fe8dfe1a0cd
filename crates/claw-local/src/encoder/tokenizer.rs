//! Turns a text into token ids, as `tokenizer.json` says.

use std::{fs, path::Path};

use serde::{Deserialize, de::DeserializeOwned};
use tokenizers::{
    DecoderWrapper, Model, ModelWrapper, NormalizerWrapper, PostProcessorWrapper,
    PreTokenizerWrapper, TokenizerImpl, TruncationParams,
};

use super::{Tokens, unigram::Unigram};
use crate::LocalError;

pub(super) enum Tokenizer {
    Unigram(Pipeline<Unigram>),
    Other(Pipeline<ModelWrapper>),
}

type Pipeline<M> = Box<
    TokenizerImpl<M, NormalizerWrapper, PreTokenizerWrapper, PostProcessorWrapper, DecoderWrapper>,
>;

/// The part of `tokenizer.json` that says which kind of tokenizer it holds.
#[derive(Deserialize)]
struct FileHeader {
    model: ModelKind,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModelKind {
    r#type: String,
    byte_fallback: bool,
}

impl Tokenizer {
    pub(super) fn load(path: &Path, max_tokens: usize) -> Result<Self, LocalError> {
        let load = || -> tokenizers::Result<Self> {
            let json = fs::read(path)?;
            let FileHeader { model } = serde_json::from_slice(&json)?;
            Ok(if model.r#type == "Unigram" && !model.byte_fallback {
                Self::Unigram(pipeline(&json, max_tokens)?)
            } else {
                Self::Other(pipeline(&json, max_tokens)?)
            })
        };
        load().map_err(|error| LocalError::file(path, error))
    }

    pub(super) fn encode(&self, text: &str) -> Result<Tokens, LocalError> {
        let encoding = match self {
            Self::Unigram(pipeline) => pipeline.encode_fast(text, true),
            Self::Other(pipeline) => pipeline.encode_fast(text, true),
        };
        match encoding.map_err(LocalError::inference)?.get_ids() {
            [] => Err(LocalError::inference("the tokenizer made no tokens of a text")),
            ids => Ok(ids.to_vec()),
        }
    }
}

fn pipeline<M: DeserializeOwned + Model>(
    json: &[u8],
    max_length: usize,
) -> tokenizers::Result<Pipeline<M>> {
    let mut pipeline: Pipeline<M> = serde_json::from_slice(json)?;
    let truncation = TruncationParams { max_length, ..TruncationParams::default() };
    pipeline.with_padding(None).with_truncation(Some(truncation))?;
    Ok(pipeline)
}
