//! Shortens a turn that does not fit the model's window even alone.

use std::borrow::Cow;

use claw_protocol::transcript::Entry;

use super::text_mut;
use crate::{
    text::cut,
    turn::estimate::{text_tokens, tokens},
};

pub(super) const ROUNDS_CUT: &str =
    "\n[Your earliest tool calls for this message were cut to save room.]";
/// How many bytes of an old tool result are kept when the turn does not fit.
const SHORT_RESULT_BYTES: usize = 200;

/// Shortens one turn until it fits in `budget` tokens.
///
/// It cuts old tool results first, then drops whole old rounds, then drops reasoning, and last cuts the longest texts.
pub(super) fn shorten_turn(mut turn: Vec<Entry>, budget: usize) -> Vec<Entry> {
    let rounds = |turn: &[Entry]| {
        (0..turn.len())
            .filter(|index| matches!(turn[*index], Entry::Assistant(_)))
            .collect::<Vec<_>>()
    };
    for index in 0..rounds(&turn).pop().unwrap_or(0) {
        if matches!(turn[index], Entry::Tool(_)) && tokens(&turn) > budget {
            shorten(&mut turn[index], SHORT_RESULT_BYTES);
        }
    }
    let whole = turn.len();
    let budget = budget.saturating_sub(text_tokens(ROUNDS_CUT));
    while let [first, second, ..] = rounds(&turn)[..]
        && tokens(&turn) > budget
    {
        let dropped: Vec<Entry> = turn.drain(first..second).collect();
        // What the sender has said between the rounds is part of the question.
        for entry in dropped {
            if let (Entry::User(said), Some(Entry::User(question))) = (entry, turn.first_mut()) {
                question.text = format!("{}\n{}", question.text, said.text);
                question.pictures.extend(said.pictures);
            }
        }
    }
    if turn.len() < whole
        && let Some(Entry::User(question)) = turn.first_mut()
    {
        question.text.push_str(ROUNDS_CUT);
    }
    if tokens(&turn) > budget {
        for entry in &mut turn {
            if let Entry::Assistant(answer) = entry {
                answer.replay = None;
            }
        }
    }
    let mut limit = turn.iter().map(|entry| entry.text().len()).max().unwrap_or(0);
    loop {
        let mut shorter = turn.clone();
        shorter.iter_mut().for_each(|entry| shorten(entry, limit));
        if tokens(&shorter) <= budget || limit <= SHORT_RESULT_BYTES {
            return shorter;
        }
        limit -= limit / 5;
    }
}

fn shorten(entry: &mut Entry, limit: usize) {
    let text = text_mut(entry);
    if let Cow::Owned(shorter) = cut(text, limit) {
        *text = shorter;
    }
}
