//! SentencePiece's unigram model (<https://arxiv.org/abs/1804.10959>) over a sorted list.
//!
//! The one in `tokenizers` keeps a hash map for each byte of each piece, and so takes more memory for a multilingual
//! vocabulary than the network does. This one gives the same tokens.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tokenizers::{Model, Result, Token, models::unigram::UnigramTrainer};

/// How much less likely than the rarest piece an unknown character is, as in SentencePiece.
const UNKNOWN_PENALTY: f64 = 10.0;

#[derive(Deserialize)]
#[serde(from = "Stored")]
pub(super) struct Unigram {
    /// In the order of their texts.
    pieces: Vec<Piece>,
    unknown: u32,
    unknown_score: f64,
}

#[derive(Deserialize)]
struct Stored {
    unk_id: u32,
    vocab: Vec<(Box<str>, f64)>,
}

struct Piece {
    text: Box<str>,
    score: f64,
    id: u32,
}

/// The last token of the likeliest tokenization up to some offset in a text.
#[derive(Clone, Copy)]
struct Step {
    start: usize,
    id: u32,
    score: f64,
}

impl Unigram {
    /// Returns the pieces that `text` begins with.
    fn prefixes<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = &'a Piece> {
        let mut range = self.pieces.as_slice();
        let narrowed = text.iter().enumerate().map_while(move |(at, byte)| {
            let from = range.partition_point(|piece| piece.text.as_bytes().get(at) < Some(byte));
            let to = range.partition_point(|piece| piece.text.as_bytes().get(at) <= Some(byte));
            range = &range[from..to];
            range.first().map(|shortest| (shortest.text.len() == at + 1).then_some(shortest))
        });
        narrowed.flatten()
    }

    /// Returns the best step to each byte offset (Viterbi).
    fn steps(&self, text: &str) -> Vec<Option<Step>> {
        let mut best: Vec<Option<Step>> = vec![None; text.len() + 1];
        for (start, character) in text.char_indices() {
            let so_far = best[start].map_or(0.0, |step| step.score);
            let mut offer = |length: usize, id, score: f64| {
                let slot = &mut best[start + length];
                let score = so_far + score;
                if slot.is_none_or(|step| score > step.score) {
                    *slot = Some(Step { start, id, score });
                }
            };
            let mut known = false;
            for piece in self.prefixes(&text.as_bytes()[start..]) {
                known |= piece.text.len() == character.len_utf8();
                offer(piece.text.len(), piece.id, piece.score);
            }
            if !known {
                offer(character.len_utf8(), self.unknown, self.unknown_score);
            }
        }
        best
    }
}

impl From<Stored> for Unigram {
    fn from(stored: Stored) -> Self {
        let pieces = stored.vocab.into_iter().zip(0..);
        let mut pieces: Vec<_> =
            pieces.map(|((text, score), id)| Piece { text, score, id }).collect();
        // Of two equal pieces, the later counts.
        pieces.sort_unstable_by(|a, b| a.text.cmp(&b.text).then(b.id.cmp(&a.id)));
        let rarest = pieces.iter().map(|piece| piece.score).fold(f64::INFINITY, f64::min);
        Self { pieces, unknown: stored.unk_id, unknown_score: rarest - UNKNOWN_PENALTY }
    }
}

impl Model for Unigram {
    type Trainer = UnigramTrainer;

    fn tokenize(&self, text: &str) -> Result<Vec<Token>> {
        let steps = self.steps(text);
        let mut end = text.len();
        let mut tokens = Vec::<Token>::new();
        while let Some(Step { start, id, .. }) = steps[end] {
            // A run of unknown characters is one token.
            if let Some(next) = tokens.pop_if(|next| id == self.unknown && next.id == id) {
                end = next.offsets.1;
            }
            tokens.push(Token::new(
                id,
                text.get(start..end).unwrap_or_default().into(),
                (start, end),
            ));
            end = start;
        }
        tokens.reverse();
        Ok(tokens)
    }

    fn token_to_id(&self, token: &str) -> Option<u32> {
        self.prefixes(token.as_bytes()).find(|piece| *piece.text == *token).map(|piece| piece.id)
    }

    fn id_to_token(&self, id: u32) -> Option<String> {
        self.pieces.iter().find(|piece| piece.id == id).map(|piece| piece.text.to_string())
    }

    fn get_vocab(&self) -> HashMap<String, u32> {
        self.pieces.iter().rev().map(|piece| (piece.text.to_string(), piece.id)).collect()
    }

    fn get_vocab_size(&self) -> usize {
        self.pieces.len()
    }

    fn save(&self, _: &Path, _: Option<&str>) -> Result<Vec<PathBuf>> {
        Err("this model is only read".into())
    }

    fn get_trainer(&self) -> UnigramTrainer {
        UnigramTrainer::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tokens_are_those_of_the_library() {
        let mut random = fastrand::Rng::with_seed(7);
        let word = |random: &mut fastrand::Rng, letters: &str, most: usize| -> String {
            let letters: Vec<_> = letters.chars().collect();
            (0..random.usize(1..=most)).map(|_| *random.choice(&letters).unwrap()).collect()
        };
        for _ in 0..50 {
            // Whole scores make ties, and so few letters make duplicates.
            let mut vocab = vec![("<unk>".to_owned(), 0.0)];
            vocab.extend(
                (0..30).map(|_| (word(&mut random, "abé雨雪", 3), -f64::from(random.u8(1..6)))),
            );
            let json = serde_json::json!({ "unk_id": 0, "vocab": vocab });
            let ours: Unigram = serde_json::from_value(json).unwrap();
            let theirs = tokenizers::models::unigram::Unigram::from(vocab, Some(0), false).unwrap();

            assert_eq!(ours.get_vocab(), theirs.get_vocab());
            for _ in 0..40 {
                let text = word(&mut random, "abé雨雪z🙂", 12);
                assert_eq!(
                    ours.tokenize(&text).unwrap(),
                    theirs.tokenize(&text).unwrap(),
                    "{text}"
                );
                assert_eq!(ours.token_to_id(&text), theirs.token_to_id(&text), "{text}");
            }
        }
    }
}
