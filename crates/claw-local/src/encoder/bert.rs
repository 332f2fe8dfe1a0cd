//! BERT's encoder (<https://arxiv.org/abs/1810.04805>).
//!
//! A batch is one matrix with a row for each token, text after text. Nothing is padded, so nothing is masked, and a
//! text's vector does not depend on its neighbours.

use std::{f32::consts::FRAC_1_SQRT_2, path::Path};

use candle_core::{Module as _, Result, Tensor};
use candle_nn::{LayerNorm, Linear, ops::softmax_last_dim};

use super::{Tokens, config::Architecture};
use crate::weights::Weights;

/// The token embeddings, which are four fifths of a multilingual model. They stay on the disk, and a batch reads the
/// rows that it needs.
const VOCABULARY: &str = "embeddings.word_embeddings.weight";

pub(super) struct Bert {
    weights: Weights,
    width: usize,
    /// What is added to the token at each position, the first segment's embedding included.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    output: Linear,
    output_norm: LayerNorm,
}

impl Bert {
    pub(super) fn load(path: &Path, config: &Architecture) -> Result<Self> {
        let weights = Weights::open(path)?;
        let width = config.hidden_size;
        let count = config.max_position_embeddings;
        let first = config.first_position();
        let positions = weights.tensor("embeddings.position_embeddings.weight", &[count, width])?;
        let segments = weights
            .tensor("embeddings.token_type_embeddings.weight", &[config.type_vocab_size, width])?;
        // A table that cannot be read should fail the load, and not each batch.
        weights.rows(VOCABULARY, width, &[0])?;
        let layers =
            (0..config.num_hidden_layers).map(|number| Layer::new(&weights, config, number));
        Ok(Self {
            width,
            positions: positions
                .narrow(0, first, count - first)?
                .broadcast_add(&segments.get(0)?)?,
            norm: layer_norm(&weights, config, "embeddings")?,
            layers: layers.collect::<Result<_>>()?,
            weights,
        })
    }

    /// Returns for each text a matrix with a row for each of its tokens.
    pub(super) fn forward(&self, batch: &[Tokens]) -> Result<Vec<Tensor>> {
        let lengths: Vec<_> = batch.iter().map(Vec::len).collect();
        let positions = lengths.iter().map(|&length| self.positions.narrow(0, 0, length));
        let positions = Tensor::cat(&positions.collect::<Result<Vec<_>>>()?, 0)?;
        let words = self.weights.rows(VOCABULARY, self.width, &batch.concat())?;

        let mut states = self.norm.forward(&(words + positions)?)?;
        for layer in &self.layers {
            states = layer.forward(&states, &lengths)?;
        }
        let mut start = 0;
        let texts = lengths.iter().map(|&length| {
            start += length;
            states.narrow(0, start - length, length)
        });
        texts.collect()
    }
}

impl Layer {
    fn new(weights: &Weights, config: &Architecture, number: usize) -> Result<Self> {
        let width = config.hidden_size;
        let intermediate = config.intermediate_size;
        let layer = format!("encoder.layer.{number}");
        let linear = |name: &str, from: usize, to: usize| -> Result<Linear> {
            let weight = weights.tensor(&format!("{layer}.{name}.weight"), &[to, from])?;
            Ok(Linear::new(weight, Some(weights.tensor(&format!("{layer}.{name}.bias"), &[to])?)))
        };
        Ok(Self {
            heads: config.num_attention_heads,
            query: linear("attention.self.query", width, width)?,
            key: linear("attention.self.key", width, width)?,
            value: linear("attention.self.value", width, width)?,
            attention_output: linear("attention.output.dense", width, width)?,
            attention_norm: layer_norm(weights, config, &format!("{layer}.attention.output"))?,
            intermediate: linear("intermediate.dense", width, intermediate)?,
            output: linear("output.dense", intermediate, width)?,
            output_norm: layer_norm(weights, config, &format!("{layer}.output"))?,
        })
    }

    fn forward(&self, states: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let attended = self.attention_output.forward(&self.attend(states, lengths)?)?;
        let states = self.attention_norm.forward(&(attended + states)?)?;
        let intermediate = gelu(&self.intermediate.forward(&states)?)?;
        let output = self.output.forward(&intermediate)?;
        self.output_norm.forward(&(output + states)?)
    }

    /// Computes self-attention within each text. Neighbouring texts of equal length are done together.
    fn attend(&self, states: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let width = states.dim(1)?;
        let head_width = width / self.heads;
        let queries = (self.query.forward(states)? / (head_width as f64).sqrt())?;
        let keys = self.key.forward(states)?;
        let values = self.value.forward(states)?;
        let mut start = 0;
        let mut parts = Vec::new();
        for run in lengths.chunk_by(|a, b| a == b) {
            let rows = run.iter().sum();
            let by_head = |all: &Tensor| {
                let shape = (run.len(), rows / run.len(), self.heads, head_width);
                all.narrow(0, start, rows)?.reshape(shape)?.transpose(1, 2)?.contiguous()
            };
            let attention_weights =
                softmax_last_dim(&by_head(&queries)?.matmul(&by_head(&keys)?.t()?)?)?;
            parts.push(
                attention_weights
                    .matmul(&by_head(&values)?)?
                    .transpose(1, 2)?
                    .reshape((rows, width))?,
            );
            start += rows;
        }
        Tensor::cat(&parts, 0)
    }
}

fn layer_norm(weights: &Weights, config: &Architecture, owner: &str) -> Result<LayerNorm> {
    let part =
        |name: &str| weights.tensor(&format!("{owner}.LayerNorm.{name}"), &[config.hidden_size]);
    Ok(LayerNorm::new(part("weight")?, part("bias")?, config.layer_norm_eps))
}

/// The GELU activation, in a loop that the compiler vectorises. candle's own calls `erf` for one number at a time,
/// which costs a quarter of the encoder's time.
fn gelu(input: &Tensor) -> Result<Tensor> {
    /// Abramowitz and Stegun, formula 7.1.28, the highest power first.
    const ERF: [f32; 7] =
        [4.30638e-5, 2.765672e-4, 1.520143e-4, 9.270527e-3, 4.228201e-2, 7.052308e-2, 1.0];
    let mut numbers = input.flatten_all()?.to_vec1::<f32>()?;
    for x in &mut numbers {
        let distance = x.abs() * FRAC_1_SQRT_2;
        let base = ERF.iter().fold(0.0, |sum, factor| sum * distance + factor);
        let tail = 0.5 / base.powi(16);
        *x = x.max(0.0) - x.abs() * tail;
    }
    Tensor::from_vec(numbers, input.shape(), input.device())
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    #[test]
    fn gelu_is_that_of_the_library() -> Result<()> {
        let input = Tensor::arange_step(-100f32, 100.0, 0.01, &Device::Cpu)?;
        let error = (gelu(&input)? - input.gelu_erf()?)?.abs()?.max(0)?.to_scalar::<f32>()?;
        assert!(error < 1e-5, "{error}");
        Ok(())
    }
}
