//! Checks the gateway's promises against the ledger and the store.

use std::{collections::BTreeMap, fmt};

use claw_store::{Cause, Filter, Outcome, Record, Store};

use super::{
    ledger::{Entries, Tag, UserMessage},
    model::YES,
    platform::Platform,
};

/// The most violations of one check that are shown.
const MAX_SHOWN: usize = 5;

/// The results of all checks of one trial.
pub(super) struct Audit {
    checks: Vec<Check>,
}

struct Check {
    /// What must not happen.
    name: &'static str,
    /// How many things were examined.
    examined: usize,
    violations: Vec<String>,
}

/// The journal's records of users' messages, by their chat and their id.
struct MessageRecords<'a>(BTreeMap<(&'a str, &'a str), Vec<&'a Record>>);

/// Returns whether every event has its outcome.
pub(super) async fn is_settled(store: &dyn Store) -> bool {
    store.open_jobs().await.unwrap().is_empty() && store.open_parts().await.unwrap().is_empty()
}

/// Reads every record, or those with `outcome`.
pub(super) async fn read_journal(store: &dyn Store, outcome: Option<Outcome>) -> Vec<Record> {
    let mut records = Vec::new();
    let mut filter = Filter::default();
    filter.outcome = outcome;
    loop {
        let page = store.journal(&filter, 500).await.unwrap();
        records.extend(page.records);
        let Some(next) = page.next else { return records };
        filter.before = Some(next);
    }
}

impl Audit {
    /// Runs the checks that all trials share. `settled_lines` has every log line that announced an outcome.
    pub(super) fn of(entries: &Entries, journal: &[Record], settled_lines: &[String]) -> Self {
        let mut audit = Self { checks: Vec::new() };
        audit.check_messages(entries, &MessageRecords::of(journal));
        audit.check_outcomes(journal, settled_lines);
        audit.check_decisions(entries, journal);
        audit.check_beats(entries);
        audit
    }

    /// Returns whether every check passed. One that had nothing to examine has not passed.
    pub(super) fn is_clean(&self) -> bool {
        self.checks.iter().all(|check| check.examined > 0 && check.violations.is_empty())
    }

    /// Adds a check of all `items`. `violation` describes what is wrong with one of them, if anything is.
    pub(super) fn check<T>(
        &mut self,
        name: &'static str,
        items: impl IntoIterator<Item = T>,
        violation: impl FnMut(T) -> Option<String>,
    ) {
        let results: Vec<_> = items.into_iter().map(violation).collect();
        let examined = results.len();
        let violations = results.into_iter().flatten().collect();
        self.checks.push(Check { name, examined, violations });
    }

    fn check_messages(&mut self, entries: &Entries, records: &MessageRecords<'_>) {
        let Entries { messages, answered, unexpected_posts, garbled, .. } = entries;
        self.check("messages lost", messages, |(tag, message)| {
            let is_lost = message.answers.is_empty() && !records.is_unconfirmed(tag, message);
            is_lost.then(|| format!("{tag}, id {}", message.id))
        });
        self.check("messages answered twice", messages, |(tag, message)| {
            (message.answers.len() > 1).then(|| format!("{tag}, id {}", message.id))
        });
        let mut last_answered = BTreeMap::new();
        self.check("answers out of order", answered, |tag| {
            let previous = last_answered.insert(tag.chat, tag)?;
            (previous > tag).then(|| format!("{tag} after {previous}"))
        });
        self.checks.push(Check {
            name: "posts that nothing called for",
            examined: answered.len() + unexpected_posts.len(),
            violations: unexpected_posts.clone(),
        });
        self.checks.push(Check {
            name: "conversations garbled",
            examined: messages.len(),
            violations: garbled.clone(),
        });
        self.check("messages recorded wrongly", messages, |(tag, message)| {
            let found = records.outcomes(tag, message);
            let expected = if message.wants_question { Outcome::Silent } else { Outcome::Replied };
            let is_wrong = found != [expected] && !records.is_unconfirmed(tag, message);
            is_wrong.then(|| format!("{tag}: {found:?}"))
        });
    }

    fn check_outcomes(&mut self, journal: &[Record], settled_lines: &[String]) {
        let announcements = group_by(settled_lines, |line| {
            line.split_whitespace().find_map(|word| word.strip_prefix("request=")).unwrap()
        });
        self.check("events without one outcome", journal, |record| {
            let id = record.job.id.to_string();
            let verdict = record.outcome();
            // Zero times is fine, since a gateway can be killed between storing an outcome and logging it.
            let times = announcements.get(&*id).map_or(0, Vec::len);
            let is_wrong = verdict.outcome == Outcome::Pending || times > 1;
            is_wrong.then(|| format!("{id}: {verdict}, announced {times} times"))
        });
    }

    /// For each question, one reaction must count, one turn must be told of it, and the chat must hear of that
    /// reaction's choice once.
    fn check_decisions(&mut self, entries: &Entries, journal: &[Record]) {
        let turns = journal.iter().filter(|record| record.job.cause() == Some(&Cause::Decision));
        let turns = group_by(turns, |record| record.job.event.message_id().to_string());

        let mut tags_of_posts = BTreeMap::new();
        for part in journal.iter().flat_map(|record| &record.parts) {
            if let (Some(id), Some(tag)) = (part.fate.message_id(), Tag::find(&part.draft.text())) {
                tags_of_posts.insert((&part.address, id), tag);
            }
        }
        let votes = journal.iter().filter(|record| record.outcome().outcome == Outcome::Decided);
        let votes = group_by(votes, |record| {
            let event = &record.job.event;
            tags_of_posts.get(&(&event.address, event.message_id())).copied()
        });

        let questions = entries.messages.iter().filter(|(_, message)| message.wants_question);
        self.check("decisions not made once", questions, |(tag, message)| {
            let turns = outcomes(turns.get(&message.id.to_string()));
            let votes = votes.get(&Some(*tag)).into_iter().flatten();
            let reactions = votes.filter_map(|vote| vote.job.event.reaction());
            let emojis: Vec<_> = reactions.map(|reaction| reaction.emoji.to_string()).collect();
            let is_decided_once = match (&emojis[..], &message.decisions[..]) {
                ([emoji], [decision]) => emoji.contains(YES) == decision.contains("yes"),
                _ => false,
            };
            let is_wrong = !is_decided_once || turns != [Outcome::Replied];
            is_wrong.then(|| format!("{tag}: {emojis:?}, {turns:?}, {:?}", message.decisions))
        });
    }

    fn check_beats(&mut self, entries: &Entries) {
        self.check("beats that overlap", entries.beats.iter().enumerate(), |(number, beat)| {
            let mut earlier_beats = entries.beats[..number].iter();
            let overlapping = earlier_beats.position(|earlier| earlier.end > beat.start)?;
            Some(format!("{overlapping} and {number}"))
        });
    }
}

impl<'a> MessageRecords<'a> {
    fn of(journal: &'a [Record]) -> Self {
        let is_message = |record: &&Record| {
            record.job.followup.is_none() && record.job.event.message().is_some()
        };
        Self(group_by(journal.iter().filter(is_message), |Record { job, .. }| {
            (job.event.address.chat.id.as_str(), job.event.message_id().as_str())
        }))
    }

    fn outcomes(&self, tag: &Tag, message: &UserMessage) -> Vec<Outcome> {
        outcomes(self.0.get(&(&tag.chat.to_string(), &message.id.to_string())))
    }

    /// `unconfirmed` is an acceptable outcome only on a platform that cannot be asked what became of a send.
    fn is_unconfirmed(&self, tag: &Tag, message: &UserMessage) -> bool {
        Platform::of(tag.chat) == Platform::Telegram
            && self.outcomes(tag, message) == [Outcome::Unconfirmed]
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Check { name, examined, violations } in &self.checks {
            writeln!(f, "{name:<36}{:>6} of {examined}", violations.len())?;
            for violation in violations.iter().take(MAX_SHOWN) {
                writeln!(f, "    {violation}")?;
            }
        }
        Ok(())
    }
}

fn group_by<T: Copy, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(key(item)).or_default().push(item);
    }
    groups
}

fn outcomes(records: Option<&Vec<&Record>>) -> Vec<Outcome> {
    records.into_iter().flatten().map(|record| record.outcome().outcome).collect()
}
