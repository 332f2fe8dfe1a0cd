//! Search by meaning. A vector is kept as one signed byte for each dimension.

use super::index::Entry;
use crate::{Embedder, Memory, MemoryError, Purpose};

/// The most bytes of a text that are embedded. They fit a model of 512 tokens, in Chinese too.
const MAX_TEXT_BYTES: usize = 1400;
/// The longest vector. The product of two then fits 32 bits.
const MAX_DIMENSIONS: usize = 16_384;

/// One model's vectors for one scope.
#[derive(Default)]
pub(super) struct Vectors {
    pub(super) model: String,
    /// As [`Index::seen`](super::index::Index::seen).
    pub(super) seen: Option<u64>,
    /// The number of the last memory whose vector was read.
    pub(super) last_number: u64,
    /// The position of each vector's memory, and the vector's norm.
    rows: Vec<(u32, f32)>,
    values: Vec<i8>,
}

impl Vectors {
    pub(super) fn new(model: &str) -> Self {
        Self { model: model.into(), ..Self::default() }
    }

    /// Adds the vectors of memories among `entries`.
    pub(super) fn extend(
        &mut self,
        entries: &[Entry],
        vectors: &[(u64, Vec<i8>)],
    ) -> Result<(), MemoryError> {
        for (number, vector) in vectors {
            if let Ok(position) = entries.binary_search_by_key(number, |entry| entry.number) {
                self.check(vector)?;
                self.rows.push((position as u32, norm(vector)));
                // Doubling would waste tens of megabytes in a large scope.
                if self.values.capacity() - self.values.len() < vector.len() {
                    self.values.reserve_exact(vector.len() + self.values.len() / 8);
                }
                self.values.extend(vector);
                self.last_number = *number;
            }
        }
        Ok(())
    }

    /// Fails if `vector` cannot be compared with these.
    pub(super) fn check(&self, vector: &[i8]) -> Result<(), MemoryError> {
        match self.values.len().checked_div(self.rows.len()) {
            Some(stored) if stored != vector.len() => Err(MemoryError::Embedder(format!(
                "{} has made vectors of both {stored} and {} dimensions; a changed model needs a new name",
                self.model,
                vector.len()
            ))),
            _ => Ok(()),
        }
    }

    /// Returns each memory's position and its cosine with `query`, which has passed [`check`](Self::check).
    pub(super) fn cosines(&self, query: &[i8]) -> impl Iterator<Item = (u32, f32)> {
        let length = norm(query);
        let rows = self.rows.iter().zip(self.values.chunks_exact(query.len()));
        rows.map(move |((position, norm), row)| (*position, dot(query, row) / (length * norm)))
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + 8 * self.rows.capacity() + self.values.capacity()
    }
}

/// Returns what is embedded for `memory`. It is never empty, which some endpoints refuse.
pub(super) fn passage(memory: &Memory) -> String {
    if memory.text.trim().is_empty() { "-".into() } else { memory.text.clone() }
}

/// Returns one vector for each of `texts`, after checking their number, lengths and values.
pub(super) async fn embed(
    embedder: &dyn Embedder,
    mut texts: Vec<String>,
    purpose: Purpose,
) -> Result<Vec<Vec<i8>>, MemoryError> {
    texts.iter_mut().for_each(|text| text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES)));
    let vectors = embedder.embed(&texts, purpose).await?;
    let dimensions = vectors.first().map_or(0, Vec::len);
    let fault = if vectors.len() != texts.len() {
        format!("{} vectors for {} texts", vectors.len(), texts.len())
    } else if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
        format!("a vector of {dimensions} dimensions, where 1 to {MAX_DIMENSIONS} are allowed")
    } else if vectors.iter().any(|vector| vector.len() != dimensions) {
        "vectors of different lengths".into()
    } else if !vectors.iter().flatten().all(|value| value.is_finite()) {
        "a value that is not a number".into()
    } else {
        return Ok(vectors.iter().map(|vector| quantize(vector)).collect());
    };
    Err(MemoryError::Embedder(format!("{} returned {fault}", embedder.name())))
}

/// A cosine ignores scale, so each vector is stretched to fill the range of a byte.
fn quantize(vector: &[f32]) -> Vec<i8> {
    let peak = vector.iter().fold(f32::MIN_POSITIVE, |peak, value| peak.max(value.abs()));
    vector.iter().map(|value| (value / peak * 127.0).round() as i8).collect()
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    a.iter().zip(b).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>() as f32
}

/// Returns the vector's length, but at least one, so that a vector of zeros is similar to nothing.
fn norm(vector: &[i8]) -> f32 {
    dot(vector, vector).sqrt().max(1.0)
}
