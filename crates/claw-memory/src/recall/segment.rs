//! An inverted index over a run of memories, in three flat arrays.

use serde::{Deserialize, Serialize};

/// The most memories in one segment, so that a posting fits two bytes.
pub(super) const CAPACITY: usize = 1 << (16 - COUNT_BITS);
/// A term that occurs more than seven times counts as seven, where BM25 has all but stopped rising.
const COUNT_BITS: u32 = 3;
const MAX_COUNT: u16 = (1 << COUNT_BITS) - 1;

/// An immutable part of an index. It takes eight bytes for each distinct term, and two for each memory that has it.
#[derive(Deserialize, Serialize)]
pub(super) struct Segment {
    /// How many memories it covers.
    pub(super) len: usize,
    terms: Box<[u32]>,
    /// Where the postings of each term start, and then where the last ones end.
    starts: Box<[u32]>,
    /// Each has a memory's position in the segment in its high bits, and the term's count in its low bits.
    postings: Box<[u16]>,
}

impl Segment {
    /// Indexes the terms of at most [`CAPACITY`] memories.
    pub(super) fn new(memories: Vec<Vec<u32>>) -> Self {
        let len = memories.len();
        let mut entries = Vec::new();
        for (position, mut terms) in (0..).zip(memories) {
            terms.sort_unstable();
            for same in terms.chunk_by(u32::eq) {
                let count = same.len().min(MAX_COUNT.into()) as u16;
                entries.push((same[0], position << COUNT_BITS | count));
            }
        }
        entries.sort_unstable();
        Self::pack(len, &entries)
    }

    /// Returns one segment for this one and the `next`, which together cover at most [`CAPACITY`] memories.
    pub(super) fn join(&self, next: &Self) -> Self {
        let shift = (self.len as u16) << COUNT_BITS;
        let moved = next.entries().map(|(term, posting)| (term, posting + shift));
        let mut entries: Vec<_> = self.entries().chain(moved).collect();
        // The stable sort finds the two runs and merges them.
        entries.sort();
        Self::pack(self.len + next.len, &entries)
    }

    /// Returns the position of each memory that has `term`, and how often it does.
    pub(super) fn find(&self, term: u32) -> impl ExactSizeIterator<Item = (usize, u16)> {
        let postings = self.terms.binary_search(&term).map_or(&[][..], |at| self.postings_at(at));
        postings.iter().map(|posting| (usize::from(posting >> COUNT_BITS), posting & MAX_COUNT))
    }

    /// Returns whether all that it refers to exists. A segment that was read from a store is checked with this.
    pub(super) fn is_sound(&self) -> bool {
        let last_posting = self.postings.iter().max();
        self.len <= CAPACITY
            && self.starts.len() == self.terms.len() + 1
            && self.starts.is_sorted()
            && self.starts.last().is_some_and(|end| *end as usize == self.postings.len())
            && last_posting.is_none_or(|posting| usize::from(posting >> COUNT_BITS) < self.len)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + 8 * self.terms.len() + 2 * self.postings.len()
    }

    fn pack(len: usize, entries: &[(u32, u16)]) -> Self {
        let mut terms = Vec::new();
        let mut starts = vec![0];
        let mut end = 0;
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            end += same.len() as u32;
            terms.push(same[0].0);
            starts.push(end);
        }
        let postings = entries.iter().map(|(_, posting)| *posting).collect();
        Self { len, terms: terms.into(), starts: starts.into(), postings }
    }

    fn entries(&self) -> impl Iterator<Item = (u32, u16)> {
        let terms = self.terms.iter().enumerate();
        terms.flat_map(|(at, term)| self.postings_at(at).iter().map(|posting| (*term, *posting)))
    }

    fn postings_at(&self, at: usize) -> &[u16] {
        &self.postings[self.starts[at] as usize..self.starts[at + 1] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_joined_segment_is_exact_up_to_its_capacity() {
        let terms = |position: usize| vec![(position % 5) as u32; position % 11];
        let first = Segment::new((0..5000).map(terms).collect());
        let joined = first.join(&Segment::new((5000..CAPACITY).map(terms).collect()));
        for term in 0..6 {
            let positions = (0..CAPACITY).filter(|position| terms(*position).contains(&term));
            let expected =
                positions.map(|position| (position, terms(position).len().min(7) as u16));
            assert!(joined.find(term).eq(expected), "{term}");
        }
    }
}
