//! Scores memories. The scopes of one search are scored as one collection, so their scores compare.

use super::{
    Query,
    calendar::Calendar,
    index::{Entry, Index},
    periods::{self, Period},
    terms::{Kind, Splitter, Term, hash},
};

/// BM25's usual constants.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// The weight of a single character, beside a word or a pair.
const CHARACTER: f32 = 0.5;
/// The weight of the best cosine, beside the best match of words.
const MEANING: f32 = 0.5;
/// What a memory borrows from each neighbour, and from the better of the two beyond them.
const NEIGHBOUR: f32 = 0.25;
/// What it borrows instead from a question that it follows.
const QUESTION: f32 = 0.5;
/// What it borrows from the best of its episode.
const EPISODE: f32 = 0.5;
/// What it borrows from the best of its day.
const DAY: f32 = 0.25;
/// The factor for a memory whose speaker the query names.
const SPEAKER: f32 = 1.5;
/// The factor for a memory from a time that the query names.
const PERIOD: f32 = 5.0;
/// What such a memory scores without any word in common, as for "what did we do yesterday".
const PERIOD_ALONE: f32 = 0.1;

/// A [`Query`] as ranking needs it, free to move to another thread.
pub(super) struct Question {
    pub(super) vector: Option<Vec<i8>>,
    /// Sorted, and each once.
    terms: Vec<Term>,
    periods: Vec<Period>,
    /// The zone's offset, in seconds.
    offset: i32,
    exclude: Option<(u64, i64)>,
    limit: usize,
}

pub(super) struct Ranked {
    /// Which of the indexes has it.
    pub(super) index: usize,
    pub(super) number: u64,
    pub(super) score: f32,
}

impl Question {
    pub(super) fn new(query: &Query<'_>) -> Self {
        let text: String = query.text.chars().take(Query::MAX_CHARS).collect();
        let mut terms = Splitter::default().split(&text);
        terms.sort_unstable();
        terms.dedup();
        Self {
            vector: None,
            terms,
            periods: periods::named(&text, query.zone.to_datetime(query.now).date()),
            offset: query.zone.to_offset(query.now).seconds(),
            exclude: query.exclude.map(|(name, from)| (hash(name), from.as_microsecond())),
            limit: query.limit.min(Query::MAX_LIMIT),
        }
    }

    /// Returns the best memories, the best first and the newer of two equals first.
    pub(super) fn rank(&self, indexes: &[&Index]) -> Vec<Ranked> {
        let mut scores = self.by_words(indexes);
        if let Some(vector) = &self.vector {
            self.add_meaning(vector, indexes, &mut scores);
        }
        let mut ranked = Vec::new();
        for (which, (index, own)) in indexes.iter().zip(&scores).enumerate() {
            let scored = index.entries.iter().zip(self.in_context(index, own));
            let found = scored.filter(|(entry, score)| *score > 0.0 && !self.excludes(entry));
            ranked.extend(found.map(|(e, score)| Ranked { index: which, number: e.number, score }));
        }
        let order = |a: &Ranked, b: &Ranked| {
            b.score.total_cmp(&a.score).then((b.index, b.number).cmp(&(a.index, a.number)))
        };
        if ranked.len() > self.limit {
            ranked.select_nth_unstable_by(self.limit, order);
            ranked.truncate(self.limit);
        }
        ranked.sort_unstable_by(order);
        ranked
    }

    /// Returns BM25 for each memory of each index, as a share of the best.
    fn by_words(&self, indexes: &[&Index]) -> Vec<Vec<f32>> {
        let count = indexes.iter().map(|index| index.entries.len()).sum::<usize>() as f32;
        let length = indexes.iter().map(|index| index.total_length).sum::<u64>().max(1) as f32;
        let weigh = |term: &Term| {
            let having = indexes.iter().map(|index| index.frequency(*term)).sum::<usize>() as f32;
            let rarity = ((count - having + 0.5) / (having + 0.5)).ln_1p();
            if term.kind == Kind::Character { CHARACTER * rarity } else { rarity }
        };
        let weights: Vec<f32> = self.terms.iter().map(weigh).collect();

        let score = |index: &&Index| {
            // An excluded memory is damped to nothing, so that it lends nothing to its neighbours.
            let damp = |entry: &Entry| match self.excludes(entry) {
                true => f32::INFINITY,
                false => K1 * (1.0 - B + B * f32::from(entry.length) * count / length),
            };
            let damping: Vec<f32> = index.entries.iter().map(damp).collect();
            let mut scores = vec![0.0; damping.len()];
            for (term, weight) in self.terms.iter().zip(&weights) {
                index.for_each(*term, |place, times| {
                    scores[place] +=
                        weight * f32::from(times) / (f32::from(times) + damping[place]);
                });
            }
            scores
        };
        let mut scores: Vec<Vec<f32>> = indexes.iter().map(score).collect();
        let best = scores.iter().flatten().copied().fold(f32::MIN_POSITIVE, f32::max);
        scores.iter_mut().flatten().for_each(|score| *score /= best);
        scores
    }

    /// Models differ in how alike they find unrelated texts, so a cosine counts by how far it is above the median.
    fn add_meaning(&self, vector: &[i8], indexes: &[&Index], scores: &mut [Vec<f32>]) {
        let mut cosines = Vec::new();
        for (which, index) in indexes.iter().enumerate() {
            let all = index.vectors.iter().flat_map(|vectors| vectors.cosines(vector));
            let open = all.filter(|(place, _)| !self.excludes(&index.entries[*place]));
            cosines.extend(open.map(|(place, cosine)| (which, place, cosine)));
        }
        let (median, above) = match cosines.len() {
            0 | 1 => (0.0, &mut cosines[..]),
            len => {
                let (_, median, above) =
                    cosines.select_nth_unstable_by((len - 1) / 2, |a, b| a.2.total_cmp(&b.2));
                (median.2, above)
            }
        };
        let range = above.iter().map(|c| c.2 - median).fold(f32::MIN_POSITIVE, f32::max);
        for &(which, place, cosine) in &*above {
            scores[which][place] += MEANING * (cosine - median).max(0.0) / range;
        }
    }

    /// Adds to each memory's `own` score what it borrows from those around it, and weighs who said it and when.
    fn in_context(&self, index: &Index, own: &[f32]) -> Vec<f32> {
        let mut scores = own.to_vec();
        let (mut two_away, mut episodes) = (vec![0.0_f32; own.len()], vec![0.0_f32; own.len()]);
        let calendar = Calendar::new(index.times, self.offset);
        let mut days = vec![0.0_f32; calendar.len()];
        for (place, entry) in index.entries.iter().enumerate() {
            raise(&mut episodes[entry.episode as usize], own[place]);
            if let Some(time) = entry.time() {
                raise(&mut days[calendar.day(time)], own[place]);
            }
            let Some(previous) = index.previous(place) else { continue };
            let share = if index.entries[previous].asks { QUESTION } else { NEIGHBOUR };
            scores[place] += share * own[previous];
            scores[previous] += NEIGHBOUR * own[place];
            if let Some(earlier) = index.previous(previous) {
                raise(&mut two_away[place], own[earlier]);
                raise(&mut two_away[earlier], own[place]);
            }
        }

        let (named, nearness) = (self.named_speakers(index), calendar.nearness(&self.periods));
        for ((entry, score), two_away) in index.entries.iter().zip(&mut scores).zip(two_away) {
            *score += NEIGHBOUR * two_away + EPISODE * episodes[entry.episode as usize];
            if let Some(day) = entry.time().map(|time| calendar.day(time)) {
                // To share a day with a match is too little to be found by.
                if *score > 0.0 {
                    *score += DAY * days[day];
                }
                *score += PERIOD_ALONE * nearness[day].floor();
                *score *= 1.0 + (PERIOD - 1.0) * nearness[day];
            }
            if named.binary_search(&entry.speaker).is_ok() {
                *score *= SPEAKER;
            }
        }
        scores
    }

    /// Sorted.
    fn named_speakers(&self, index: &Index) -> Vec<u32> {
        let has = |term: &Term| self.terms.binary_search(term).is_ok();
        let named = index.speakers.iter().filter(|(_, n)| !n.is_empty() && n.iter().all(has));
        let mut named: Vec<u32> = named.map(|(speaker, _)| *speaker).collect();
        named.sort_unstable();
        named
    }

    fn excludes(&self, entry: &Entry) -> bool {
        self.exclude.is_some_and(|(conversation, from)| {
            entry.conversation == conversation && entry.time() >= Some(from)
        })
    }
}

fn raise(best: &mut f32, score: f32) {
    *best = best.max(score);
}
