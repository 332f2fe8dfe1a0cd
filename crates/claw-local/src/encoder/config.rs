//! What a sentence-transformers folder says about how its model is run.

use std::{collections::BTreeMap, fs, path::Path};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::LocalError;

/// The most tokens that any model is given, since attention's memory grows with their square.
const MAX_TOKENS: usize = 512;
/// Room for a model's special tokens and some text.
const MIN_TOKENS: usize = 8;

pub(super) struct EncoderConfig {
    pub architecture: Architecture,
    pub max_tokens: usize,
    pub lower_case: bool,
    pub pooling: Pooling,
    pub query_prefix: String,
    pub memory_prefix: String,
}

pub(super) enum Pooling {
    Mean,
    First,
}

/// `config.json`.
#[derive(Deserialize)]
pub(super) struct Architecture {
    model_type: String,
    hidden_act: String,
    position_embedding_type: Option<String>,
    pad_token_id: Option<u16>,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub layer_norm_eps: f64,
    pub max_position_embeddings: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub type_vocab_size: usize,
}

/// An entry of `modules.json`.
#[derive(Deserialize)]
struct Module {
    path: String,
    r#type: String,
}

/// `sentence_bert_config.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Limits {
    max_seq_length: Option<usize>,
    do_lower_case: bool,
}

/// `config_sentence_transformers.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Prompts {
    prompts: BTreeMap<String, String>,
    default_prompt_name: Option<String>,
}

impl EncoderConfig {
    pub(super) fn read(folder: &Path) -> Result<Self, LocalError> {
        let path = folder.join("config.json");
        if !path.is_file() {
            let needed =
                "a model's folder must hold config.json, tokenizer.json and model.safetensors";
            return Err(LocalError::file(folder, needed));
        }
        let architecture: Architecture = json(&path)?;
        architecture.check().map_err(|why| LocalError::file(&path, why))?;

        let limits: Limits = json_or_default(&folder.join("sentence_bert_config.json"))?;
        let positions =
            architecture.max_position_embeddings.saturating_sub(architecture.first_position());
        let max_tokens = limits.max_seq_length.unwrap_or(MAX_TOKENS).min(positions).min(MAX_TOKENS);
        if max_tokens < MIN_TOKENS {
            return Err(LocalError::file(
                folder,
                format!("the model takes only {max_tokens} tokens"),
            ));
        }
        let prompts: Prompts = json_or_default(&folder.join("config_sentence_transformers.json"))?;
        Ok(Self {
            architecture,
            max_tokens,
            lower_case: limits.do_lower_case,
            pooling: Pooling::read(folder)?,
            query_prefix: prompts.first_of(&["query"]),
            memory_prefix: prompts.first_of(&["document", "passage", "corpus"]),
        })
    }
}

impl Architecture {
    /// RoBERTa counts positions from after its padding token.
    pub(super) fn first_position(&self) -> usize {
        if self.model_type == "bert" { 0 } else { usize::from(self.pad_token_id.unwrap_or(1)) + 1 }
    }

    fn check(&self) -> Result<(), String> {
        let positions = self.position_embedding_type.as_deref().unwrap_or("absolute");
        let choices: [(_, &str, &[&str]); 3] = [
            ("model_type", &self.model_type, &["bert", "roberta", "xlm-roberta"]),
            ("hidden_act", &self.hidden_act, &["gelu"]),
            ("position_embedding_type", positions, &["absolute"]),
        ];
        if let Some((key, value, known)) =
            choices.iter().find(|(_, value, known)| !known.contains(value))
        {
            return Err(format!("`{key}` is `{value}`, and must be {}", known.join(" or ")));
        }
        if self.hidden_size == 0 || !self.hidden_size.is_multiple_of(self.num_attention_heads) {
            return Err("`hidden_size` must be a multiple of `num_attention_heads`".into());
        }
        Ok(())
    }
}

impl Pooling {
    /// Reads the pooling mode. An unknown module is refused, since skipping it would silently give wrong vectors.
    fn read(folder: &Path) -> Result<Self, LocalError> {
        let list = folder.join("modules.json");
        let mut path = folder.join("1_Pooling");
        for module in json_or_default::<Vec<Module>>(&list)? {
            match module.r#type.rsplit('.').next() {
                Some("Transformer" | "Normalize") => {}
                Some("Pooling") => path = folder.join(module.path),
                _ => {
                    return Err(LocalError::file(
                        &list,
                        format!("`{}` is not supported", module.r#type),
                    ));
                }
            }
        }
        let path = path.join("config.json");
        let config: BTreeMap<String, Value> = json_or_default(&path)?;
        if config.get("include_prompt") == Some(&Value::Bool(false)) {
            return Err(LocalError::file(&path, "`include_prompt: false` is not supported"));
        }
        let modes = config.iter().filter_map(|(key, value)| match value {
            Value::Bool(on) => key.strip_prefix("pooling_mode_").filter(|_| *on),
            _ => (key == "pooling_mode").then(|| value.as_str().unwrap_or("several modes")),
        });
        match modes.collect::<Vec<_>>().as_slice() {
            [] | ["mean" | "mean_tokens"] => Ok(Self::Mean),
            ["cls" | "cls_token"] => Ok(Self::First),
            other => Err(LocalError::file(
                &path,
                format!("pooling is by {}, and must be by mean or CLS token", other.join(" and ")),
            )),
        }
    }
}

impl Prompts {
    fn first_of(&self, names: &[&str]) -> String {
        let names = names.iter().copied().chain(self.default_prompt_name.as_deref());
        let mut prompts = names.filter_map(|name| self.prompts.get(name));
        prompts.find(|prompt| !prompt.is_empty()).cloned().unwrap_or_default()
    }
}

fn json<T: DeserializeOwned>(path: &Path) -> Result<T, LocalError> {
    let bytes = fs::read(path).map_err(|error| LocalError::file(path, error))?;
    serde_json::from_slice(&bytes).map_err(|error| LocalError::file(path, error))
}

fn json_or_default<T: Default + DeserializeOwned>(path: &Path) -> Result<T, LocalError> {
    if path.exists() { json(path) } else { Ok(T::default()) }
}
