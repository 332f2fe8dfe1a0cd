//! Scores memories. The scopes of one search are scored as one collection, so their scores can be compared.

use super::{
    Query,
    calendar::Calendar,
    floor::Floor,
    index::{Entry, Index},
    periods::{self, Period},
    terms::{Kind, Splitter, Term, hash},
};

/// BM25's usual constants.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// The weight of a single character, relative to a word or a pair of characters.
const CHARACTER_WEIGHT: f32 = 0.5;
/// The weight of the best cosine, relative to the best match of words.
const MEANING_WEIGHT: f32 = 0.5;
/// The share that a memory gets of each neighbour's score, and of the better score two places away.
const NEIGHBOUR_SHARE: f32 = 0.25;
/// The share that it gets instead if the memory before it is a question.
const QUESTION_SHARE: f32 = 0.5;
/// The share that it gets of the best score in its episode.
const EPISODE_SHARE: f32 = 0.5;
/// The share that it gets of the best score of its day.
const DAY_SHARE: f32 = 0.25;
/// The factor for a memory whose speaker the query names.
const SPEAKER_BOOST: f32 = 1.5;
/// The factor for a memory from a time that the query names.
const PERIOD_BOOST: f32 = 5.0;
/// What such a memory scores without any word in common, as for "what did we do yesterday".
const PERIOD_BASE_SCORE: f32 = 0.1;

/// Ranks memories for one [`Query`]. It owns its data, so that it can move to another thread.
pub(super) struct Ranker {
    pub(super) vector: Option<Vec<i8>>,
    /// The query's terms, sorted and without repeats.
    terms: Vec<Term>,
    periods: Vec<Period>,
    /// The zone's offset, in seconds.
    offset: i32,
    exclude: Option<(u64, i64)>,
    limit: usize,
    floor: Option<Floor>,
    is_for_documents: bool,
}

pub(super) struct Ranked {
    /// Which of the indexes has it.
    pub(super) index: usize,
    pub(super) number: u64,
    pub(super) score: f32,
}

/// How similar one memory's vector is to the query's.
struct Similarity {
    scope_index: usize,
    position: usize,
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
            exclude: query.exclude.map(|(name, from)| (hash(name), from.as_microsecond())),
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
        let mut scores = self.by_words(indexes);
        if let Some(vector) = &self.vector {
            self.add_meaning(vector, indexes, &mut scores);
        }
        let mut ranked = Vec::new();
        for (scope_index, (index, own)) in indexes.iter().zip(scores).enumerate() {
            let scores = if self.is_for_documents { own } else { self.in_context(index, &own) };
            let scored = index.entries.iter().zip(scores);
            let found = scored.filter(|(entry, score)| *score > 0.0 && !self.excludes(entry));
            ranked.extend(found.map(|(entry, score)| Ranked {
                index: scope_index,
                number: entry.number,
                score,
            }));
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
            let document_frequency =
                indexes.iter().map(|index| index.frequency(*term)).sum::<usize>() as f32;
            let idf = ((count - document_frequency + 0.5) / (document_frequency + 0.5)).ln_1p();
            if term.kind == Kind::Character { CHARACTER_WEIGHT * idf } else { idf }
        };
        let weights: Vec<f32> = self.terms.iter().map(weigh).collect();

        let score = |index: &&Index| {
            // Infinite damping gives an excluded memory a score of zero, so that it adds nothing to its neighbours.
            let damp = |entry: &Entry| match self.excludes(entry) {
                true => f32::INFINITY,
                false => K1 * (1.0 - B + B * f32::from(entry.length) * count / length),
            };
            let damping: Vec<f32> = index.entries.iter().map(damp).collect();
            let mut scores = vec![0.0; damping.len()];
            for (term, weight) in self.terms.iter().zip(&weights) {
                index.for_each(*term, |position, times| {
                    scores[position] +=
                        weight * f32::from(times) / (f32::from(times) + damping[position]);
                });
            }
            scores
        };
        let mut scores: Vec<Vec<f32>> = indexes.iter().map(score).collect();
        let best = scores.iter().flatten().copied().fold(f32::MIN_POSITIVE, f32::max);
        scores.iter_mut().flatten().for_each(|score| *score /= best);
        scores
    }

    /// Adds each memory's similarity in meaning to its score.
    ///
    /// Models differ in how alike they find unrelated texts, so a cosine counts by how far it is above the median.
    fn add_meaning(&self, vector: &[i8], indexes: &[&Index], scores: &mut [Vec<f32>]) {
        let mut cosines = Vec::new();
        for (scope_index, index) in indexes.iter().enumerate() {
            let all = index.vectors.iter().flat_map(|vectors| vectors.cosines(vector));
            let included = all.filter(|(position, _)| !self.excludes(&index.entries[*position]));
            cosines.extend(included.map(|(position, cosine)| Similarity {
                scope_index,
                position,
                cosine,
            }));
        }
        let (median, above) = match cosines.len() {
            0 | 1 => (0.0, &mut cosines[..]),
            len => {
                let (_, median, above) = cosines
                    .select_nth_unstable_by((len - 1) / 2, |a, b| a.cosine.total_cmp(&b.cosine));
                (median.cosine, above)
            }
        };
        let range =
            above.iter().map(|similar| similar.cosine - median).fold(f32::MIN_POSITIVE, f32::max);
        for &Similarity { scope_index, position, cosine } in &*above {
            scores[scope_index][position] += MEANING_WEIGHT * (cosine - median).max(0.0) / range;
        }
    }

    /// Adds a share of nearby memories' scores to each memory's `own`, and boosts the speakers and times that the query
    /// names.
    fn in_context(&self, index: &Index, own: &[f32]) -> Vec<f32> {
        let mut scores = own.to_vec();
        let mut two_away = vec![0.0_f32; own.len()];
        let mut episodes = vec![0.0_f32; own.len()];
        let calendar = Calendar::new(index.times, self.offset);
        let mut days = vec![0.0_f32; calendar.len()];
        for (position, entry) in index.entries.iter().enumerate() {
            raise(&mut episodes[entry.episode as usize], own[position]);
            if let Some(time) = entry.time() {
                raise(&mut days[calendar.day(time)], own[position]);
            }
            let Some(previous) = index.previous(position) else { continue };
            let share =
                if index.entries[previous].is_question { QUESTION_SHARE } else { NEIGHBOUR_SHARE };
            scores[position] += share * own[previous];
            scores[previous] += NEIGHBOUR_SHARE * own[position];
            if let Some(earlier) = index.previous(previous) {
                raise(&mut two_away[position], own[earlier]);
                raise(&mut two_away[earlier], own[position]);
            }
        }

        let named = self.named_speakers(index);
        let nearness = calendar.nearness(&self.periods);
        let on_topic = self.episodes_on_topic(index);
        for ((entry, score), two_away) in index.entries.iter().zip(&mut scores).zip(two_away) {
            *score += NEIGHBOUR_SHARE * two_away + EPISODE_SHARE * episodes[entry.episode as usize];
            if on_topic.as_ref().is_some_and(|on_topic| !on_topic[entry.episode as usize]) {
                *score = 0.0;
            }
            if let Some(day) = entry.time().map(|time| calendar.day(time)) {
                // The day raises a score, but is not enough for a memory to be found.
                if *score > 0.0 {
                    *score += DAY_SHARE * days[day];
                }
                *score += PERIOD_BASE_SCORE * nearness[day].floor();
                *score *= 1.0 + (PERIOD_BOOST - 1.0) * nearness[day];
            }
            if named.binary_search(&entry.speaker).is_ok() {
                *score *= SPEAKER_BOOST;
            }
        }
        scores
    }

    /// Returns for each episode whether one of its memories passes the floor, or `None` if words do not decide that.
    fn episodes_on_topic(&self, index: &Index) -> Option<Vec<bool>> {
        let floor = self.floor.as_ref().filter(|_| self.vector.is_none())?;
        let mut on_topic = vec![false; index.entries.len()];
        for entry in floor.passed_by(index).map(|position| &index.entries[position]) {
            on_topic[entry.episode as usize] |= !self.excludes(entry);
        }
        Some(on_topic)
    }

    /// Returns the hashes of the speakers whom the query names, sorted.
    fn named_speakers(&self, index: &Index) -> Vec<u32> {
        let has = |term: &Term| self.terms.binary_search(term).is_ok();
        let named =
            index.speakers.iter().filter(|(_, name)| !name.is_empty() && name.iter().all(has));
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
