//! Scores memories. The scopes of one search are scored as one collection, so their scores can be compared.

use super::{
    Query,
    context::{Context, greatest},
    coverage::{Since, since},
    floor::Floor,
    index::Index,
    periods::{self, Period},
    terms::{Kind, Splitter, Term},
};

/// BM25's usual constants.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// The weight of a single character, relative to a word or a pair of characters.
const CHARACTER_WEIGHT: f32 = 0.5;
/// The weight of the best cosine, relative to the best match of words.
const MEANING_WEIGHT: f32 = 0.5;

/// Ranks memories for one [`Query`]. It owns its data, so that it can move to another thread.
pub(super) struct Ranker {
    pub(super) vector: Option<Vec<i8>>,
    /// The query's terms, sorted and without repeats.
    terms: Vec<Term>,
    pub(super) periods: Vec<Period>,
    /// The zone's offset, in seconds.
    pub(super) offset: i32,
    exclude: Option<Since>,
    limit: usize,
    pub(super) floor: Option<Floor>,
    is_for_documents: bool,
}

pub(super) struct Ranked {
    /// Which of the indexes has it.
    pub(super) index: usize,
    pub(super) number: u64,
    pub(super) score: f32,
}

/// How well each memory of one index matches the query by itself.
pub(super) struct Matches<'a> {
    pub(super) index: &'a Index,
    pub(super) own: Vec<f32>,
    /// How much evidence for the query's floor each has.
    pub(super) evidence: Vec<u8>,
    /// The positions of the memories that the query leaves out, sorted. They score zero, and add nothing to neighbours.
    excluded: Vec<usize>,
}

/// The best memories so far.
struct Best {
    ranked: Vec<Ranked>,
    limit: usize,
    /// A memory that scores less than this cannot be among them.
    least: f32,
}

/// How similar one memory's vector is to the query's.
struct Similarity {
    scope_index: u32,
    position: u32,
    cosine: f32,
}

impl Ranker {
    pub(super) fn new(query: &Query<'_>) -> Self {
        let text: String = query.text.chars().take(Query::MAX_CHARS).collect();
        let mut terms = Splitter::default().split(&text);
        terms.sort_unstable();
        terms.dedup();
        Self {
            vector: None,
            terms,
            periods: periods::find_periods(&text, query.zone.to_datetime(query.now).date()),
            offset: query.zone.to_offset(query.now).seconds(),
            exclude: query.exclude.map(since),
            limit: query.limit.min(Query::MAX_LIMIT),
            floor: query.has_floor.then(|| Floor::new(&text)),
            is_for_documents: query.is_for_documents,
        }
    }

    /// Returns whether nothing can pass the query's floor.
    pub(super) fn is_small_talk(&self) -> bool {
        self.floor.as_ref().is_some_and(Floor::is_empty)
    }

    /// Returns the best memories, the best first and the newer of two equals first.
    pub(super) fn rank(&self, indexes: &[&Index]) -> Vec<Ranked> {
        let mut matches = self.by_words(indexes);
        // Scores are shares of the best match of words. Only those of the winners are divided by it, at the end.
        let best_by_words =
            matches.iter().map(|matches| greatest(&matches.own)).fold(0.0, f32::max);
        let unit = if best_by_words > 0.0 { best_by_words } else { 1.0 };
        if let Some(vector) = &self.vector {
            add_meaning(vector, unit, &mut matches);
        }
        let mut best = Best { ranked: Vec::new(), limit: self.limit, least: f32::MIN_POSITIVE };
        for (scope_index, matches) in matches.iter().enumerate() {
            if self.is_for_documents {
                for (position, own) in matches.own.iter().enumerate() {
                    best.consider(scope_index, matches, position, *own);
                }
                continue;
            }
            let context = Context::new(self, matches, unit);
            let mut from = 0;
            while let Some(position) = context.next_candidate(from, best.least) {
                best.consider(scope_index, matches, position, context.score(position));
                from = position + 1;
            }
        }
        best.cut();
        best.ranked.iter_mut().for_each(|ranked| ranked.score /= unit);
        best.ranked
    }

    /// Returns BM25 for each memory of each index.
    fn by_words<'a>(&self, indexes: &[&'a Index]) -> Vec<Matches<'a>> {
        let count = indexes.iter().map(|index| index.entries.len()).sum::<usize>() as f32;
        let length = indexes.iter().map(|index| index.total_length).sum::<u64>().max(1) as f32;
        let damping_per_term = K1 * B * count / length;
        let mut all: Vec<_> = indexes.iter().map(|index| Matches::none(index)).collect();
        for term in &self.terms {
            let found: Vec<_> = indexes.iter().map(|index| index.find(*term)).collect();
            let frequency =
                found.iter().flatten().map(|(_, hits)| hits.len()).sum::<usize>() as f32;
            let idf = ((count - frequency + 0.5) / (frequency + 0.5)).ln_1p();
            let weight = if term.kind == Kind::Character { CHARACTER_WEIGHT * idf } else { idf };
            let evidence = self.floor.as_ref().map_or(0, |floor| floor.evidence(*term));
            for (matches, segments) in all.iter_mut().zip(found) {
                for (first, hits) in segments {
                    let lengths = &matches.index.lengths[first..];
                    let scores = &mut matches.own[first..];
                    let evidences = &mut matches.evidence[first..];
                    for (position, times) in hits {
                        let times = f32::from(times);
                        let damping =
                            K1 * (1.0 - B) + damping_per_term * f32::from(lengths[position]);
                        scores[position] += weight * times / (times + damping);
                        evidences[position] = evidences[position].saturating_add(evidence);
                    }
                }
            }
        }
        if let Some(since) = self.exclude {
            all.iter_mut().for_each(|matches| matches.exclude(since));
        }
        all
    }

    /// Returns the hashes of the speakers whom the query names, sorted.
    pub(super) fn named_speakers(&self, index: &Index) -> Vec<u32> {
        let has = |term: &Term| self.terms.binary_search(term).is_ok();
        let named =
            index.speakers.iter().filter(|(_, name)| !name.is_empty() && name.iter().all(has));
        let mut named: Vec<u32> = named.map(|(speaker, _)| *speaker).collect();
        named.sort_unstable();
        named
    }
}

impl<'a> Matches<'a> {
    fn none(index: &'a Index) -> Self {
        let count = index.entries.len();
        Self { index, own: vec![0.0; count], evidence: vec![0; count], excluded: Vec::new() }
    }

    fn exclude(&mut self, (conversation, from): Since) {
        self.excluded = self.index.positions_in(conversation, from);
        for position in &self.excluded {
            self.own[*position] = 0.0;
            self.evidence[*position] = 0;
        }
    }

    fn excludes(&self, position: usize) -> bool {
        self.excluded.binary_search(&position).is_ok()
    }
}

impl Best {
    fn consider(&mut self, scope_index: usize, matches: &Matches<'_>, position: usize, score: f32) {
        if score >= self.least && !matches.excludes(position) {
            let number = matches.index.entries[position].number;
            self.ranked.push(Ranked { index: scope_index, number, score });
            if self.ranked.len() > 2 * self.limit {
                self.cut();
            }
        }
    }

    /// Sorts the memories, and drops those past the limit.
    fn cut(&mut self) {
        self.ranked.sort_unstable_by(|a, b| {
            b.score.total_cmp(&a.score).then((b.index, b.number).cmp(&(a.index, a.number)))
        });
        if let Some(first_dropped) = self.ranked.get(self.limit) {
            self.least = first_dropped.score;
            self.ranked.truncate(self.limit);
        }
    }
}

/// Adds each memory's similarity in meaning to its score. `unit` is the best score by words.
///
/// Models differ in how alike they find unrelated texts, so a cosine counts by how far it is above the median.
fn add_meaning(vector: &[i8], unit: f32, matches: &mut [Matches<'_>]) {
    let mut cosines = Vec::new();
    for (scope_index, matches) in (0..).zip(&*matches) {
        let all = matches.index.vectors.iter().flat_map(|vectors| vectors.cosines(vector));
        let included = all.filter(|(position, _)| !matches.excludes(*position as usize));
        cosines.extend(included.map(|(position, cosine)| Similarity {
            scope_index,
            position,
            cosine,
        }));
    }
    let (median, above) = match cosines.len() {
        0 | 1 => (0.0, &mut cosines[..]),
        len => {
            let (_, median, above) =
                cosines.select_nth_unstable_by((len - 1) / 2, |a, b| a.cosine.total_cmp(&b.cosine));
            (median.cosine, above)
        }
    };
    let range =
        above.iter().map(|similar| similar.cosine - median).fold(f32::MIN_POSITIVE, f32::max);
    for &Similarity { scope_index, position, cosine } in &*above {
        let own = &mut matches[scope_index as usize].own[position as usize];
        *own += unit * MEANING_WEIGHT * (cosine - median).max(0.0) / range;
    }
}
