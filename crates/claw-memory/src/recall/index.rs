//! What is kept in memory about one scope: all that ranking needs, and no text.

use std::{collections::HashMap, iter::successors};

use super::{
    block::{Block, Facts},
    coverage::Coverage,
    segment::{self, Segment},
    terms::Term,
    vectors::Vectors,
};

/// A longer pause, in microseconds, ends an episode.
const MAX_PAUSE_MICROS: u64 = 3_600_000_000;

/// A memory's *position* is its place in `entries`, `lengths` and `episodes`. Every search reads the last two from end
/// to end, which is why they stand apart.
#[derive(Default)]
pub(super) struct Index {
    /// The archive's [`revision`](crate::Page::revision) that this was built from.
    pub(super) revision: u64,
    /// The scope's count of changes when this index last caught up.
    pub(super) seen: Option<u64>,
    /// The number of the block that the newest memories belong to, unless that is known to be stored.
    pub(super) unstored_block: Option<u64>,
    pub(super) entries: Vec<Entry>,
    /// How many terms each memory has.
    pub(super) lengths: Vec<u16>,
    /// The number of each memory's episode: a stretch of one conversation without a long pause.
    pub(super) episodes: Vec<u32>,
    pub(super) episode_count: u32,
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

/// One memory.
pub(super) struct Entry {
    pub(super) number: u64,
    /// The hash of its speaker's name, or zero if it has none.
    pub(super) speaker: u32,
    /// Whether it holds a question mark.
    pub(super) is_question: bool,
    /// Its time in microseconds, or `i64::MIN` if it has none. An `Option` would make each entry a quarter larger.
    time: i64,
    /// The positions of the memories before and after it in its conversation. Its own position stands for none.
    previous: u32,
    next: u32,
}

impl Index {
    /// Adds memories that follow those which it has.
    pub(super) fn add(&mut self, block: Block) {
        if block.facts.is_empty() {
            return;
        }
        block.facts.iter().for_each(|facts| self.push(facts));
        self.speakers.extend(block.speakers);
        let mut newest = block.segment;
        // Joining only segments of similar size keeps both their count and the work for each memory logarithmic. Whole
        // blocks are left as they are, so that loading them costs next to nothing.
        while let Some(last) = self.segments.pop_if(|last| {
            last.len < 2 * newest.len && last.len + newest.len <= segment::CAPACITY / 2
        }) {
            newest = last.join(&newest);
        }
        self.segments.push(newest);
    }

    pub(super) fn last_number(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.number)
    }

    /// Looks `term` up in each segment. It returns the position of that segment's first memory, and what it has found.
    pub(super) fn find(
        &self,
        term: Term,
    ) -> Vec<(usize, impl ExactSizeIterator<Item = (usize, u16)>)> {
        let mut end = 0;
        let found = self.segments.iter().map(|segment| {
            end += segment.len;
            (end - segment.len, segment.find(term.hash))
        });
        found.collect()
    }

    /// Returns the position of the memory before the one at `position`, in the same episode.
    pub(super) fn previous(&self, position: usize) -> Option<usize> {
        self.neighbour(position, self.entries[position].previous as usize)
    }

    /// Returns the position of the memory after the one at `position`, in the same episode.
    pub(super) fn next(&self, position: usize) -> Option<usize> {
        self.neighbour(position, self.entries[position].next as usize)
    }

    /// Returns the positions of the memories of `conversation` from the time `from` on, sorted.
    pub(super) fn positions_in(&self, conversation: u64, from: i64) -> Vec<usize> {
        let last = self.latest.get(&conversation).map(|last| *last as usize);
        let earlier = |position: &usize| {
            Some(self.entries[*position].previous as usize).filter(|previous| previous != position)
        };
        let mut positions: Vec<_> = successors(last, earlier)
            .filter(|position| self.entries[*position].time() >= Some(from))
            .collect();
        positions.reverse();
        positions
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries.capacity() * (size_of::<Entry>() + size_of::<u16>() + size_of::<u32>())
            + self.segments.iter().map(Segment::bytes).sum::<usize>()
            + self.vectors.as_deref().map_or(0, Vectors::bytes)
            + self.latest.capacity() * size_of::<(u64, u32)>()
            + self.speakers.capacity() * size_of::<(u32, Box<[Term]>)>()
            + self.speakers.values().map(|name| size_of_val(&**name)).sum::<usize>()
    }

    fn neighbour(&self, position: usize, other: usize) -> Option<usize> {
        (other != position && self.episodes[other] == self.episodes[position]).then_some(other)
    }

    fn push(&mut self, facts: &Facts) {
        let &Facts { number, conversation, speaker, length, is_question, time } = facts;
        let position = self.entries.len() as u32;
        if let Some(time) = time {
            let (earliest, latest) = self.times.unwrap_or((time, time));
            self.times = Some((earliest.min(time), latest.max(time)));
        }
        let previous = conversation.and_then(|key| self.latest.insert(key, position));
        let mut episode = self.episode_count;
        if let Some(previous) = previous {
            let entry = &mut self.entries[previous as usize];
            entry.next = position;
            let pause = entry.time().zip(time).map(|(last, time)| last.abs_diff(time));
            if pause.is_none_or(|pause| pause <= MAX_PAUSE_MICROS) {
                episode = self.episodes[previous as usize];
            }
        }
        self.episode_count = self.episode_count.max(episode + 1);
        self.total_length += u64::from(length);
        self.coverage.add(conversation.zip(time));
        self.lengths.push(length);
        self.episodes.push(episode);
        self.entries.push(Entry {
            number,
            speaker,
            is_question,
            time: time.unwrap_or(i64::MIN),
            previous: previous.unwrap_or(position),
            next: position,
        });
    }
}

impl Entry {
    /// Returns its time in microseconds, if it has one.
    pub(super) fn time(&self) -> Option<i64> {
        Some(self.time).filter(|time| *time != i64::MIN)
    }
}
