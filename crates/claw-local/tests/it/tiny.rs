//! A BERT of two layers, eight wide, with random weights.

use candle_core::{Device, Tensor};
use serde_json::{Value, json};

use crate::hub::Files;

const WORDS: [&str; 10] =
    ["[UNK]", "[CLS]", "[SEP]", "rain", "snow", "sun", "ask", "tell", "雨", "雪"];

pub(crate) fn files() -> Files {
    let pooling = json!({ "pooling_mode_mean_tokens": true, "pooling_mode_cls_token": false });
    Files::from([
        ("config.json", config().to_string().into()),
        ("tokenizer.json", tokenizer().to_string().into()),
        ("1_Pooling/config.json", pooling.to_string().into()),
        ("model.safetensors", weights()),
    ])
}

pub(crate) fn config() -> Value {
    json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": 8, "intermediate_size": 12,
        "layer_norm_eps": 1e-12, "max_position_embeddings": 16, "num_attention_heads": 2,
        "num_hidden_layers": 2, "type_vocab_size": 2,
    })
}

fn tokenizer() -> Value {
    json!({
        "normalizer": { "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": { "type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2] },
        "model": {
            "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": WORDS.into_iter().zip(0..).collect::<Value>(),
        },
    })
}

fn weights() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut tensors = Vec::new();
    let mut add = |name: String, shape: &[usize]| {
        let numbers = (0..shape.iter().product()).map(|_: usize| f32::from(random.i8(..)) / 128.0);
        tensors.push((name, Tensor::from_vec(numbers.collect(), shape, &Device::Cpu).unwrap()));
    };
    for (table, rows) in [("word", WORDS.len()), ("position", 16), ("token_type", 2)] {
        add(format!("embeddings.{table}_embeddings.weight"), &[rows, 8]);
    }
    let mut module = |name: String, shape: &[usize]| {
        add(format!("{name}.weight"), shape);
        add(format!("{name}.bias"), &shape[..1]);
    };
    module("embeddings.LayerNorm".into(), &[8]);
    for layer in 0..2 {
        for (name, shape) in [
            ("attention.self.query", &[8, 8][..]),
            ("attention.self.key", &[8, 8]),
            ("attention.self.value", &[8, 8]),
            ("attention.output.dense", &[8, 8]),
            ("attention.output.LayerNorm", &[8]),
            ("intermediate.dense", &[12, 8]),
            ("output.dense", &[8, 12]),
            ("output.LayerNorm", &[8]),
        ] {
            module(format!("encoder.layer.{layer}.{name}"), shape);
        }
    }
    safetensors::serialize(tensors, None).unwrap()
}
