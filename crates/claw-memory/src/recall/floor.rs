//! The least that a memory must have in common with a message, to be recalled without being asked for.
//!
//! Scores cannot decide that, since they are shares of the best match, however poor that is.

use super::terms::{Kind, STOP_CHARACTERS, Splitter, Term};

/// Words that say nothing about a topic. Where one begins with another, the longer comes first.
const SMALL_TALK: &str = "hi hello hey hiya howdy yo good morning afternoon evening night bye goodbye thanks thank thx \
    please sorry ok okay yes yeah yep nope sure cool nice great lol haha \
    大家好 早上好 上午好 中午好 下午好 晚上好 早安 午安 晚安 早 您好 好久不见 好 哈喽 哈 嗨 喂 嘿 呵 嘻 噢 喔 哇 啦 嘛 \
    谢谢 多谢 感谢 辛苦 再见 拜拜 在不在 收到 明白 知道 没事 不客气 对 行";
/// The evidence that a shared word gives. A shared character gives half of it.
const WORD: u8 = 2;

/// The terms of a message that are evidence of its topic.
pub(super) struct Floor(Vec<Term>);

impl Floor {
    pub(super) fn new(text: &str) -> Self {
        let text = text.to_lowercase();
        let runs = text.split(|c: char| !c.is_alphanumeric()).filter(|run| !is_small_talk(run));
        // A pair such as 的猫 or 什么 is no word, so a stop character ends a run as a space does.
        let pieces = runs.flat_map(|run| run.split(|c| STOP_CHARACTERS.contains(c)));
        let mut splitter = Splitter::default();
        let mut terms: Vec<Term> = pieces.flat_map(|piece| splitter.split(piece)).collect();
        terms.sort_unstable();
        terms.dedup();
        Self(terms)
    }

    /// Returns whether the message has no topic at all.
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the evidence that a memory gives by having `term`.
    pub(super) fn evidence(&self, term: Term) -> u8 {
        match term.kind {
            _ if self.0.binary_search(&term).is_err() => 0,
            Kind::Character => WORD / 2,
            Kind::Word | Kind::Pair => WORD,
        }
    }

    /// Returns how much evidence is enough. A message of one character asks for no more than that character.
    pub(super) fn needed(&self) -> u8 {
        self.0.iter().take(WORD.into()).map(|term| self.evidence(*term)).sum::<u8>().clamp(1, WORD)
    }
}

/// Returns whether a run of letters is one word of small talk, or Chinese that holds nothing else.
fn is_small_talk(mut run: &str) -> bool {
    if run.is_ascii() {
        return SMALL_TALK.split(' ').any(|word| word == run);
    }
    while !run.is_empty() {
        let after_word = SMALL_TALK.split(' ').find_map(|word| run.strip_prefix(word));
        match after_word.or_else(|| run.strip_prefix(|c| STOP_CHARACTERS.contains(c))) {
            Some(rest) => run = rest,
            None => return false,
        }
    }
    true
}
