//! What ranking needs to know of a run of memories, without their text. An index is made of these, and stored as these.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    segment::Segment,
    terms::{Kind, Splitter, Term, hash},
};
use crate::{IndexBlock, Memory, MemoryError};

/// The first byte of a stored block. Raise it when the layout or the splitting of text changes: a block of another
/// version is made again from its memories.
const VERSION: u8 = 1;

#[derive(Deserialize, Serialize)]
pub(super) struct Block {
    pub(super) facts: Vec<Facts>,
    /// For each speaker, the terms that a query must have to name them.
    pub(super) speakers: BTreeMap<u32, Box<[Term]>>,
    pub(super) segment: Segment,
}

/// What is known of one memory, besides its terms.
#[derive(Deserialize, Serialize)]
pub(super) struct Facts {
    pub(super) number: u64,
    /// The hash of its conversation.
    pub(super) conversation: Option<u64>,
    /// The hash of its speaker's name, or zero if it has none.
    pub(super) speaker: u32,
    /// How many terms it has.
    pub(super) length: u16,
    /// Whether it holds a question mark.
    pub(super) is_question: bool,
    /// Its time in microseconds.
    pub(super) time: Option<i64>,
}

impl Block {
    /// Indexes at most [`IndexBlock::SPAN`] memories.
    pub(super) fn new(memories: &[(u64, Memory)]) -> Self {
        let mut splitter = Splitter::default();
        let mut facts = Vec::new();
        let mut speakers = BTreeMap::new();
        let mut hashes = Vec::new();
        for (number, memory) in memories {
            let mut terms = splitter.split(&memory.text);
            let speaker = memory.speaker.as_deref().map_or(0, |speaker| {
                let key = hash(speaker) as u32;
                let name = splitter.split(speaker);
                terms.extend(&name);
                speakers.entry(key).or_insert_with(|| called_by(name));
                key
            });
            facts.push(Facts {
                number: *number,
                conversation: memory.conversation.as_deref().map(hash),
                speaker,
                length: terms.len().try_into().unwrap_or(u16::MAX),
                is_question: memory.text.contains(['?', '？']),
                time: memory.time.map(Timestamp::as_microsecond),
            });
            hashes.push(terms.iter().map(|term| term.hash).collect());
        }
        Self { facts, speakers, segment: Segment::new(hashes) }
    }

    /// Returns the form in which this is stored as the block `number`.
    pub(super) fn encode(&self, number: u64) -> Result<IndexBlock, MemoryError> {
        let bytes = postcard::to_extend(self, vec![VERSION]).map_err(|error| {
            MemoryError::Archive(format!("an index cannot be written: {error}"))
        })?;
        Ok(IndexBlock::new(number, self.facts.len() as u64, bytes))
    }

    /// Reads a stored block. It returns `None` for one that is damaged, or of another version.
    pub(super) fn decode(stored: &IndexBlock) -> Option<Self> {
        let block: Self = postcard::from_bytes(stored.bytes.strip_prefix(&[VERSION])?).ok()?;
        let range = IndexBlock::range(stored.number);
        let is_sound = |facts: &Facts| {
            range.contains(&facts.number)
                && facts.time.is_none_or(|time| Timestamp::from_microsecond(time).is_ok())
        };
        let is_whole = !block.facts.is_empty()
            && block.facts.len() as u64 == stored.memories
            && block.facts.len() == block.segment.len
            && block.facts.is_sorted_by(|a, b| a.number < b.number)
            && block.facts.iter().all(is_sound)
            && block.segment.is_sound();
        is_whole.then_some(block)
    }
}

/// People are called by the first word of a spaced name, and by the whole of any other.
fn called_by(name: Vec<Term>) -> Box<[Term]> {
    match name.first() {
        Some(first) if first.kind == Kind::Word => [*first].into(),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;
    use crate::{
        Query,
        recall::{index::Index, rank::Ranker},
    };

    const TEXT: &str =
        "She bought ２ Cafés' paintings, and is running? 我们下周申请调休 こんにちは";

    fn sample() -> IndexBlock {
        let said = Memory::new("1", TEXT).with_speaker("Mei Lin").with_conversation("chat");
        let memories = [(1, said.with_time(Timestamp::UNIX_EPOCH)), (3, Memory::from("调休"))];
        Block::new(&memories).encode(0).unwrap()
    }

    /// If this fails, stored blocks no longer match the terms of queries. Raise `VERSION`, and then update the hash.
    #[test]
    fn the_stored_form_is_that_of_its_version() {
        assert_eq!(
            (VERSION, hash(&format!("{:?}", sample().bytes))),
            (1, 13_593_391_644_726_118_802)
        );
    }

    #[test]
    fn a_damaged_block_is_refused_or_can_be_searched() {
        let mut random = fastrand::Rng::with_seed(1);
        let zone = TimeZone::UTC;
        let query = Query::new(&[], TEXT, Timestamp::UNIX_EPOCH, &zone).with_has_floor(true);
        let ranker = Ranker::new(&query);
        let sample = sample();
        let mut refused = 0;
        for _ in 0..5000 {
            let mut stored = sample.clone();
            let at = random.usize(..stored.bytes.len());
            stored.bytes[at] = random.u8(..);
            let Some(block) = Block::decode(&stored) else {
                refused += 1;
                continue;
            };
            let mut index = Index::default();
            index.add(block);
            assert!(ranker.rank(&[&index]).len() <= 2);
        }
        assert!((1..5000).contains(&refused));
    }
}
