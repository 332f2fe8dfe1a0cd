//! Scores a memory in its context: its neighbours, its episode, its day, and the speakers and times that a query names.

use super::{
    calendar::Calendar,
    index::Index,
    rank::{Matches, Ranker},
};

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

/// The most that a memory can get of the best score in its episode, with a little to spare for rounding.
const ALL_SHARES: f32 = QUESTION_SHARE + 2.0 * NEIGHBOUR_SHARE + EPISODE_SHARE + 0.001;

/// What one search knows about the surroundings of each memory of an index.
pub(super) struct Context<'a> {
    index: &'a Index,
    /// Each memory's score by itself.
    own: &'a [f32],
    /// The best of those in each episode, or zero in an episode that is below the query's floor.
    episodes: Vec<f32>,
    calendar: Calendar,
    /// The best of them on each day.
    days: Vec<f32>,
    /// How near each day is to a time that the query names.
    nearness: Vec<f32>,
    /// The hashes of the speakers whom the query names, sorted.
    named: Vec<u32>,
    /// The most that any memory gains from its day, and from being in a named time.
    best_day_share: f32,
    best_base_score: f32,
    /// The greatest factor that any score is multiplied by.
    best_boost: f32,
}

impl<'a> Context<'a> {
    pub(super) fn new(ranker: &Ranker, matches: &'a Matches<'_>) -> Self {
        let Matches { index, own, excluded } = matches;
        let mut episodes = vec![0.0_f32; index.episode_count as usize];
        for (episode, own) in index.episodes.iter().zip(own) {
            raise(&mut episodes[*episode as usize], *own);
        }
        // Words do not decide what is on topic if meaning is searched too.
        if let Some(floor) = ranker.floor.as_ref().filter(|_| ranker.vector.is_none()) {
            for (best, has_passed) in episodes.iter_mut().zip(floor.passed_by(index, excluded)) {
                *best = if has_passed { *best } else { 0.0 };
            }
        }

        let calendar = Calendar::new(index.times, ranker.offset);
        let mut days = vec![0.0_f32; calendar.len()];
        if index.times.is_some() {
            for (entry, own) in index.entries.iter().zip(own) {
                if let Some(time) = entry.time() {
                    raise(&mut days[calendar.day(time)], *own);
                }
            }
        }
        let nearness = calendar.nearness(&ranker.periods);
        let nearest = greatest(&nearness);
        let named = ranker.named_speakers(index);
        let speaker_boost = if named.is_empty() { 1.0 } else { SPEAKER_BOOST };
        Self {
            best_day_share: DAY_SHARE * greatest(&days),
            best_base_score: PERIOD_BASE_SCORE * nearest.floor(),
            best_boost: period_boost(nearest) * speaker_boost,
            index,
            own,
            episodes,
            calendar,
            days,
            nearness,
            named,
        }
    }

    /// Returns a number that [`score`](Self::score) cannot exceed, and which is much quicker to work out.
    pub(super) fn ceiling(&self, position: usize) -> f32 {
        let episode = self.episodes[self.index.episodes[position] as usize];
        let most = self.own[position] + ALL_SHARES * episode + self.best_day_share;
        let most = if episode > 0.0 { most } else { 0.0 };
        (most + self.best_base_score) * self.best_boost
    }

    pub(super) fn score(&self, position: usize) -> f32 {
        let entry = &self.index.entries[position];
        let mut score = self.score_in_episode(position);
        if let Some(day) = entry.time().map(|time| self.calendar.day(time)) {
            // The day raises a score, but is not enough for a memory to be found.
            if score > 0.0 {
                score += DAY_SHARE * self.days[day];
            }
            score += PERIOD_BASE_SCORE * self.nearness[day].floor();
            score *= period_boost(self.nearness[day]);
        }
        if self.named.binary_search(&entry.speaker).is_ok() {
            score *= SPEAKER_BOOST;
        }
        score
    }

    fn score_in_episode(&self, position: usize) -> f32 {
        let index = self.index;
        let episode = self.episodes[index.episodes[position] as usize];
        if episode <= 0.0 {
            return 0.0;
        }
        let own = |position: Option<usize>| position.map_or(0.0, |position| self.own[position]);
        let previous = index.previous(position);
        let next = index.next(position);
        let is_answer = previous.is_some_and(|previous| index.entries[previous].is_question);
        let previous_share = if is_answer { QUESTION_SHARE } else { NEIGHBOUR_SHARE };
        let two_before = own(previous.and_then(|previous| index.previous(previous)));
        let two_after = own(next.and_then(|next| index.next(next)));
        self.own[position]
            + previous_share * own(previous)
            + NEIGHBOUR_SHARE * (own(next) + two_before.max(two_after))
            + EPISODE_SHARE * episode
    }
}

/// Returns the greatest of `scores`, of which none is negative.
pub(super) fn greatest(scores: &[f32]) -> f32 {
    // Such numbers are ordered as their bits are, and integers can be compared many at a time.
    f32::from_bits(scores.iter().map(|score| score.to_bits()).fold(0, u32::max))
}

fn period_boost(nearness: f32) -> f32 {
    1.0 + (PERIOD_BOOST - 1.0) * nearness
}

fn raise(best: &mut f32, score: f32) {
    *best = best.max(score);
}
