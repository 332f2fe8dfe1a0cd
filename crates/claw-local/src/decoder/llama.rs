//! The Llama architecture.

use std::path::Path;

use candle_core::{Device, Module as _, Result, Tensor, bail};
use candle_nn::{RmsNorm, ops::softmax_last_dim, rotary_emb::rope};
use serde::Deserialize;
use serde_json::Value;

use super::matrix::Matrix;
use crate::weights::Weights;

const EMBEDDINGS: &str = "model.embed_tokens.weight";

/// What is read of `config.json`.
#[derive(Clone, Deserialize)]
pub(super) struct Architecture {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    vocab_size: usize,
    rms_norm_eps: f64,
    rope_theta: f32,
    pub(super) max_position_embeddings: usize,
    rope_scaling: Option<Value>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
}

pub(super) struct Llama {
    config: Architecture,
    /// The embeddings stay in the file, since a prompt needs few of their rows.
    weights: Weights,
    layers: Vec<Layer>,
    norm: RmsNorm,
    head: Matrix,
}

/// The tokens that the model has read, with each layer's keys and values for them.
#[derive(Default)]
pub(super) struct KvCache {
    tokens: Vec<u32>,
    layers: Vec<(Tensor, Tensor)>,
}

struct Layer {
    attention_norm: RmsNorm,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    mlp_norm: RmsNorm,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

/// The rotary embeddings and the attention mask for the tokens that are being read.
struct Positions {
    cos: Tensor,
    sin: Tensor,
    /// Hides from each token those that come after it.
    mask: Tensor,
}

impl Architecture {
    /// Refuses a model that would load but give nonsense, because it uses a feature that is not implemented.
    pub(super) fn check(&self) -> std::result::Result<(), &'static str> {
        let divides = |part, whole: usize| whole > 0 && whole.is_multiple_of(part);
        if self.model_type != "llama" || self.hidden_act != "silu" {
            Err("only the Llama architecture is supported, as in SmolLM2")
        } else if self.rope_scaling.is_some() || self.attention_bias || self.mlp_bias {
            Err("rope_scaling, attention_bias and mlp_bias are not supported")
        } else if !divides(self.num_attention_heads, self.hidden_size)
            || !divides(self.num_key_value_heads, self.num_attention_heads)
        {
            Err("the numbers of heads do not fit hidden_size")
        } else {
            Ok(())
        }
    }

    fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }
}

impl KvCache {
    /// Keeps only the tokens that `prompt` begins with, and returns how many those are.
    ///
    /// The prompt's last token is never kept, since reading it is what gives the next token's scores.
    pub(super) fn rewind(&mut self, prompt: &[u32]) -> Result<usize> {
        let shared = self.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count();
        let kept = shared.min(prompt.len().saturating_sub(1));
        self.tokens.truncate(kept);
        if kept == 0 {
            self.layers.clear();
        }
        for (keys, values) in &mut self.layers {
            *keys = keys.narrow(1, 0, kept)?;
            *values = values.narrow(1, 0, kept)?;
        }
        Ok(kept)
    }
}

impl Llama {
    pub(super) fn load(path: &Path, config: Architecture) -> Result<Self> {
        let weights = Weights::open(path)?;
        let hidden = config.hidden_size;
        let inner = config.intermediate_size;
        let shared = config.num_key_value_heads * config.head_size();
        let matrix = |name: &str, rows: usize, columns: usize| {
            Matrix::new(&weights.tensor(&format!("{name}.weight"), &[rows, columns])?)
        };
        let norm = |name: &str| {
            let scale = weights.tensor(&format!("{name}.weight"), &[hidden]);
            scale.map(|scale| RmsNorm::new(scale, config.rms_norm_eps))
        };
        let layer = |index| {
            let name = |part| format!("model.layers.{index}.{part}");
            Ok(Layer {
                attention_norm: norm(&name("input_layernorm"))?,
                query: matrix(&name("self_attn.q_proj"), hidden, hidden)?,
                key: matrix(&name("self_attn.k_proj"), shared, hidden)?,
                value: matrix(&name("self_attn.v_proj"), shared, hidden)?,
                output: matrix(&name("self_attn.o_proj"), hidden, hidden)?,
                mlp_norm: norm(&name("post_attention_layernorm"))?,
                gate: matrix(&name("mlp.gate_proj"), inner, hidden)?,
                up: matrix(&name("mlp.up_proj"), inner, hidden)?,
                down: matrix(&name("mlp.down_proj"), hidden, inner)?,
            })
        };
        // The largest matrix comes first, so that its unquantized copy is freed before the rest is loaded.
        let head = if config.tie_word_embeddings { "model.embed_tokens" } else { "lm_head" };
        let head = matrix(head, config.vocab_size, hidden)?;
        let layers = (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        let norm = norm("model.norm")?;
        Ok(Self { config, weights, layers, norm, head })
    }

    /// Reads `tokens` after `cache`, and returns the score of each token that could come next.
    ///
    /// On an error `cache` is left empty.
    pub(super) fn forward(&self, tokens: &[u32], cache: &mut KvCache) -> Result<Vec<f32>> {
        let Some(last) = tokens.len().checked_sub(1) else { bail!("there is nothing to read") };
        let KvCache { tokens: mut seen, layers: earlier } = std::mem::take(cache);
        let positions = self.positions(seen.len(), tokens.len())?;
        let mut states = self.weights.rows(EMBEDDINGS, self.config.hidden_size, tokens)?;
        let mut earlier = earlier.into_iter();
        let mut layers = Vec::new();
        for layer in &self.layers {
            let (attended, keys_and_values) =
                layer.attend(&states, &self.config, &positions, earlier.next())?;
            states = (states + attended)?;
            states = (layer.feed_forward(&states)? + states)?;
            layers.push(keys_and_values);
        }
        let scores = self.head.forward(&self.norm.forward(&states.narrow(0, last, 1)?)?)?;
        seen.extend(tokens);
        *cache = KvCache { tokens: seen, layers };
        scores.squeeze(0)?.to_vec1()
    }

    fn positions(&self, start: usize, count: usize) -> Result<Positions> {
        let pairs = self.config.head_size() / 2;
        let end = start + count;
        let frequency = |pair| self.config.rope_theta.powf(-(pair as f32) / pairs as f32);
        let angles =
            (start..end).flat_map(|at| (0..pairs).map(move |pair| at as f32 * frequency(pair)));
        let angles = Tensor::from_vec(angles.collect(), (count, pairs), &Device::Cpu)?;
        let mask = (start..end).flat_map(|at| {
            (0..end).map(move |other| if other > at { f32::NEG_INFINITY } else { 0.0 })
        });
        let mask = Tensor::from_vec(mask.collect(), (count, end), &Device::Cpu)?;
        Ok(Positions { cos: angles.cos()?, sin: angles.sin()?, mask })
    }
}

impl Layer {
    /// Returns what attention adds to `states`, and the keys and values of all tokens so far.
    fn attend(
        &self,
        states: &Tensor,
        config: &Architecture,
        Positions { cos, sin, mask }: &Positions,
        earlier: Option<(Tensor, Tensor)>,
    ) -> Result<(Tensor, (Tensor, Tensor))> {
        let heads = config.num_attention_heads;
        let groups = config.num_key_value_heads;
        let count = states.dim(0)?;
        let size = config.head_size();
        let states = self.attention_norm.forward(states)?;
        let project = |matrix: &Matrix, heads: usize| {
            matrix.forward(&states)?.reshape((count, heads, size))?.transpose(0, 1)?.contiguous()
        };
        let rotate = |heads: Tensor| rope(&heads.unsqueeze(0)?, cos, sin)?.squeeze(0);
        let queries = (rotate(project(&self.query, heads)?)? / (size as f64).sqrt())?;
        let mut keys = rotate(project(&self.key, groups)?)?;
        let mut values = project(&self.value, groups)?;
        if let Some((earlier_keys, earlier_values)) = earlier {
            keys = Tensor::cat(&[earlier_keys, keys], 1)?;
            values = Tensor::cat(&[earlier_values, values], 1)?;
        }
        // The heads that share keys are stacked as rows, so the keys need no copying.
        let rows = heads / groups * count;
        let total = keys.dim(1)?;
        let scores = queries.reshape((groups, rows, size))?.matmul(&keys.t()?)?;
        let scores = scores.reshape((heads, count, total))?.broadcast_add(mask)?;
        let mixed = softmax_last_dim(&scores)?.reshape((groups, rows, total))?.matmul(&values)?;
        let mixed = mixed.reshape((heads, count, size))?.transpose(0, 1)?.contiguous()?;
        Ok((self.output.forward(&mixed.reshape((count, heads * size))?)?, (keys, values)))
    }

    /// Returns what the layer's feed-forward network adds to `states`.
    fn feed_forward(&self, states: &Tensor) -> Result<Tensor> {
        let states = self.mlp_norm.forward(states)?;
        let gate = self.gate.forward(&states)?.silu()?;
        self.down.forward(&(gate * self.up.forward(&states)?)?)
    }
}
