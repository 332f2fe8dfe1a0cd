//! Scores a memory in its context: its neighbours, its episode, its day, and the speakers and times that a query names.

use super::{
    calendar::Calendar,
    floor::Floor,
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

/// The most that a memory can get of the best score in its episode.
const ALL_SHARES: f32 = QUESTION_SHARE + 2.0 * NEIGHBOUR_SHARE + EPISODE_SHARE;
/// Keeps rounding from ruling out a memory that only just reaches a score.
const SLACK: f32 = 0.999;

/// What one search knows about the surroundings of each memory of an index.
pub(super) struct Context<'a> {
    index: &'a Index,
    /// Each memory's score by itself.
    own: &'a [f32],
    /// The best of those in each episode.
    episodes: Vec<f32>,
    /// The most evidence for the query's floor that one memory of each episode has, and how much is enough.
    evidence: Vec<u8>,
    needed_evidence: u8,
    /// What a memory scores for being in a named time.
    base_score: f32,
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
    /// `unit` is the best score by words, which stands for one.
    pub(super) fn new(ranker: &Ranker, matches: &'a Matches<'_>, unit: f32) -> Self {
        let Matches { index, own, evidence, .. } = matches;
        let mut episodes = vec![0.0_f32; index.episode_count as usize];
        let mut episode_evidence = vec![0_u8; episodes.len()];
        for ((episode, own), evidence) in index.episodes.iter().zip(own).zip(evidence) {
            raise(&mut episodes[*episode as usize], *own);
            let most = &mut episode_evidence[*episode as usize];
            *most = (*most).max(*evidence);
        }
        // Words do not decide what is on topic if meaning is searched too.
        let floor = ranker.floor.as_ref().filter(|_| ranker.vector.is_none());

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
        let base_score = unit * PERIOD_BASE_SCORE;
        let nearest = greatest(&nearness);
        let named = ranker.named_speakers(index);
        let speaker_boost = if named.is_empty() { 1.0 } else { SPEAKER_BOOST };
        Self {
            best_day_share: DAY_SHARE * greatest(&days),
            base_score,
            best_base_score: base_score * nearest.floor(),
            best_boost: period_boost(nearest) * speaker_boost,
            index,
            own,
            episodes,
            evidence: episode_evidence,
            needed_evidence: floor.map_or(0, Floor::needed),
            calendar,
            days,
            nearness,
            named,
        }
    }

    /// Returns the first position from `from` on whose [`score`](Self::score) may reach `least`.
    ///
    /// It takes the most that each step of the score could add, which is much quicker than working the score out.
    pub(super) fn next_candidate(&self, from: usize, least: f32) -> Option<usize> {
        let needed = SLACK * least / self.best_boost - self.best_base_score;
        if self.best_base_score > 0.0 && needed <= 0.0 {
            return (from < self.own.len()).then_some(from);
        }
        let needed_in_episode = (needed - self.best_day_share).max(f32::MIN_POSITIVE);
        let mut rest = self.index.episodes[from..].iter().zip(&self.own[from..]);
        let skipped = rest.position(|(episode, own)| {
            own + ALL_SHARES * self.episodes[*episode as usize] >= needed_in_episode
        })?;
        Some(from + skipped)
    }

    pub(super) fn score(&self, position: usize) -> f32 {
        let entry = &self.index.entries[position];
        let mut score = self.score_in_episode(position);
        if let Some(day) = entry.time().map(|time| self.calendar.day(time)) {
            // The day raises a score, but is not enough for a memory to be found.
            if score > 0.0 {
                score += DAY_SHARE * self.days[day];
            }
            score += self.base_score * self.nearness[day].floor();
            score *= period_boost(self.nearness[day]);
        }
        if self.named.binary_search(&entry.speaker).is_ok() {
            score *= SPEAKER_BOOST;
        }
        score
    }

    fn score_in_episode(&self, position: usize) -> f32 {
        let index = self.index;
        let episode = index.episodes[position] as usize;
        if self.evidence[episode] < self.needed_evidence {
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
            + EPISODE_SHARE * self.episodes[episode]
    }
}

/// Returns the greatest of `scores`, of which none is negative.
pub(super) fn greatest(scores: &[f32]) -> f32 {
    let mut best = 0.0;
    scores.iter().for_each(|score| raise(&mut best, *score));
    best
}

fn period_boost(nearness: f32) -> f32 {
    1.0 + (PERIOD_BOOST - 1.0) * nearness
}

fn raise(best: &mut f32, score: f32) {
    // Numbers that are not negative are ordered as their bits are, and integers are quicker to compare.
    *best = f32::from_bits(best.to_bits().max(score.to_bits()));
}
