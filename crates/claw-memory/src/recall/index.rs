//! What is kept in memory about one scope: all that ranking needs, and no text.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{
    coverage::Coverage,
    segment::{self, Segment},
    terms::{Kind, Splitter, Term, hash},
    vectors::Vectors,
};
use crate::Memory;

/// A longer pause, in microseconds, ends an episode.
const MAX_PAUSE_MICROS: u64 = 3_600_000_000;

#[derive(Default)]
pub(super) struct Index {
    /// The archive's [`revision`](crate::Page::revision) that this was built from.
    pub(super) revision: u64,
    /// The scope's count of changes when this index last caught up.
    pub(super) seen: Option<u64>,
    pub(super) entries: Vec<Entry>,
    pub(super) coverage: Coverage,
    pub(super) total_length: u64,
    /// The earliest and the latest time.
    pub(super) times: Option<(i64, i64)>,
    /// For each speaker, the terms that a query must have to name them.
    pub(super) speakers: HashMap<u32, Box<[Term]>>,
    pub(super) vectors: Option<Box<Vectors>>,
    segments: Vec<Segment>,
    /// The position of each conversation's last memory.
    latest: HashMap<u64, u32>,
}

/// One memory. Other fields refer to it by its position in [`Index::entries`].
pub(super) struct Entry {
    pub(super) number: u64,
    /// The hash of its conversation, or zero if it has none.
    pub(super) conversation: u64,
    /// The hash of its speaker's name, or zero if it has none.
    pub(super) speaker: u32,
    /// The position of the first memory of its episode: a stretch of one conversation without a long pause.
    pub(super) episode: u32,
    /// How many terms it has.
    pub(super) length: u16,
    /// Whether it holds a question mark.
    pub(super) is_question: bool,
    /// Its time in microseconds, or `i64::MIN` if it has none. An `Option` would make each entry a fifth larger.
    time: i64,
    /// The position of the one before it in its episode, or its own if it is the first.
    previous: u32,
}

impl Index {
    /// Adds at most [`segment::CAPACITY`] memories that follow those which it has.
    pub(super) fn extend(&mut self, memories: &[(u64, Memory)]) {
        if memories.is_empty() {
            return;
        }
        let mut splitter = Splitter::default();
        let terms =
            memories.iter().map(|(number, memory)| self.push(*number, memory, &mut splitter));
        let mut newest = Segment::new(terms.collect());
        // Joining only segments of similar size keeps both their count and the work for each memory logarithmic.
        while let Some(last) = self
            .segments
            .pop_if(|last| last.len < 2 * newest.len && last.len + newest.len <= segment::CAPACITY)
        {
            newest = last.join(&newest);
        }
        self.segments.push(newest);
    }

    pub(super) fn last_number(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.number)
    }

    /// Returns how many memories have `term`.
    pub(super) fn frequency(&self, term: Term) -> usize {
        self.segments.iter().map(|segment| segment.find(term.hash).len()).sum()
    }

    /// Calls `visit` with the position of each memory that has `term`, and how often it does.
    pub(super) fn for_each(&self, term: Term, mut visit: impl FnMut(usize, u16)) {
        let mut first = 0;
        for segment in &self.segments {
            segment.find(term.hash).for_each(|(position, count)| visit(first + position, count));
            first += segment.len;
        }
    }

    /// Returns the position of the memory before the one at `position`, in the same episode.
    pub(super) fn previous(&self, position: usize) -> Option<usize> {
        Some(self.entries[position].previous as usize).filter(|previous| *previous != position)
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>()
            + self.segments.iter().map(Segment::bytes).sum::<usize>()
            + self.vectors.as_deref().map_or(0, Vectors::bytes)
            + self.latest.capacity() * size_of::<(u64, u32)>()
            + self.speakers.capacity() * size_of::<(u32, Box<[Term]>)>()
            + self.speakers.values().map(|name| size_of_val(&**name)).sum::<usize>()
    }

    /// Adds the entry for `memory`, and returns its terms.
    fn push(&mut self, number: u64, memory: &Memory, splitter: &mut Splitter) -> Vec<u32> {
        let mut terms = splitter.split(&memory.text);
        let speaker = memory.speaker.as_deref().map_or(0, |speaker| {
            let key = hash(speaker) as u32;
            let name = splitter.split(speaker);
            terms.extend(&name);
            // People are called by the first word of a spaced name, and by the whole of any other.
            self.speakers.entry(key).or_insert_with(|| match name.first() {
                Some(first) if first.kind == Kind::Word => [*first].into(),
                _ => name.into(),
            });
            key
        });

        let position = self.entries.len() as u32;
        let time = memory.time.map(Timestamp::as_microsecond);
        if let Some(time) = time {
            let (earliest, latest) = self.times.unwrap_or((time, time));
            self.times = Some((earliest.min(time), latest.max(time)));
        }
        let conversation = memory.conversation.as_deref().map(hash);
        let previous =
            conversation.and_then(|key| self.latest.insert(key, position)).filter(|last| {
                let last = self.entries[*last as usize].time();
                last.zip(time).is_none_or(|(last, time)| last.abs_diff(time) <= MAX_PAUSE_MICROS)
            });
        let length = terms.len().try_into().unwrap_or(u16::MAX);
        self.total_length += u64::from(length);
        self.coverage.add(memory.conversation.as_deref().zip(memory.time));
        self.entries.push(Entry {
            number,
            conversation: conversation.unwrap_or(0),
            speaker,
            episode: previous.map_or(position, |previous| self.entries[previous as usize].episode),
            length,
            is_question: memory.text.contains(['?', '？']),
            time: time.unwrap_or(i64::MIN),
            previous: previous.unwrap_or(position),
        });
        terms.iter().map(|term| term.hash).collect()
    }
}

impl Entry {
    /// Returns its time in microseconds, if it has one.
    pub(super) fn time(&self) -> Option<i64> {
        Some(self.time).filter(|time| *time != i64::MIN)
    }
}
