//! Picks the next token from the scores of all tokens.

use std::collections::BTreeSet;

/// How much less a token scores if it is among the last [`RECENT`] of the answer. Small models loop without it.
const REPETITION_PENALTY: f32 = 1.15;
const RECENT: usize = 64;

/// Returns the token that follows `answer`, or `None` if a score is NaN. At temperature 0 it is the one that scores
/// highest.
pub(super) fn pick(mut scores: Vec<f32>, answer: &[u32], temperature: f32) -> Option<u32> {
    if scores.iter().any(|score| score.is_nan()) {
        return None;
    }
    for &token in answer.iter().rev().take(RECENT).collect::<BTreeSet<_>>() {
        let score = scores.get_mut(token as usize)?;
        *score = (*score / REPETITION_PENALTY).min(*score * REPETITION_PENALTY);
    }
    if temperature > 0.0 {
        // The best score under Gumbel noise is a draw from the softmax.
        scores.iter_mut().for_each(|score| *score -= temperature * (-fastrand::f32().ln()).ln());
    }
    (0..).zip(scores).max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(token, _)| token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recent_token_loses_a_close_race_once_however_often_it_came() {
        assert_eq!(pick(vec![10.0, 9.5], &[], 0.0), Some(0));
        assert_eq!(pick(vec![10.0, 9.5], &[0], 0.0), Some(1));
        assert_eq!(pick(vec![-9.5, -10.0], &[0], 0.0), Some(1));
        assert_eq!(pick(vec![10.0, 8.0], &[0, 0, 0], 0.0), Some(0));
        assert_eq!(pick(vec![1.0, f32::NAN], &[], 0.0), None);
    }

    #[test]
    fn a_temperature_draws_by_the_softmax() {
        fastrand::seed(7);
        let draws = (0..4000).filter(|_| pick(vec![0.0, 3_f32.ln()], &[], 1.0) == Some(1));
        assert!((2850..3150).contains(&draws.count()));
    }
}
