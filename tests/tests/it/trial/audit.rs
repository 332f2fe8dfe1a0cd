//! Holds the ledger and the store against the gateway's promises.

use std::{collections::BTreeMap, fmt};

use claw_store::{Cause, Filter, Outcome, Record, Store};

use super::{
    ledger::{Entries, Said, Tag},
    platform::Platform,
};

/// The most faults of one kind that are shown.
const SHOWN: usize = 5;

/// Each promise, with how many things it was checked on and those that broke it.
pub(super) struct Audit(Vec<(&'static str, usize, Vec<String>)>);

/// The records of messages, by their chat and their id.
struct Messages<'a>(BTreeMap<(&'a str, &'a str), Vec<&'a Record>>);

/// Returns whether every event has its outcome.
pub(super) async fn is_settled(store: &dyn Store) -> bool {
    store.open_jobs().await.unwrap().is_empty() && store.open_parts().await.unwrap().is_empty()
}

/// Reads every record, or those with `outcome`.
pub(super) async fn journal(store: &dyn Store, outcome: Option<Outcome>) -> Vec<Record> {
    let (mut records, mut filter) = (Vec::new(), Filter::default());
    filter.outcome = outcome;
    loop {
        let page = store.journal(&filter, 500).await.unwrap();
        records.extend(page.records);
        let Some(next) = page.next else { return records };
        filter.before = Some(next);
    }
}

impl Audit {
    /// `settled` has every line in which a gateway announced an outcome.
    pub(super) fn of(entries: &Entries, journal: &[Record], settled: &[String]) -> Self {
        let (mut audit, messages) = (Self(Vec::new()), Messages::of(journal));
        audit.messages(entries, &messages);
        audit.records(journal, settled);
        audit.decisions(entries, journal);
        let beats = entries.beats.iter().enumerate();
        audit.check("beats that overlap", beats, |(number, beat)| {
            let earlier = entries.beats[..number].iter().position(|it| it.end > beat.start)?;
            Some(format!("{earlier} and {number}"))
        });
        audit
    }

    /// A promise that nothing was checked on has not been kept.
    pub(super) fn is_clean(&self) -> bool {
        self.0.iter().all(|(_, checked, faults)| *checked > 0 && faults.is_empty())
    }

    fn messages(&mut self, entries: &Entries, messages: &Messages<'_>) {
        let Entries { said, answered, strays, garbled, .. } = entries;
        let named = |(tag, said): (&Tag, &Said)| format!("{tag}, id {}", said.id);
        self.check("messages lost", said, |(tag, said)| {
            (said.answers.is_empty() && !messages.is_unconfirmed(tag, said))
                .then(|| named((tag, said)))
        });
        self.check("messages answered twice", said, |it| {
            (it.1.answers.len() > 1).then(|| named(it))
        });
        let mut newest = BTreeMap::new();
        self.check("answers out of order", answered, |tag| {
            let before = newest.insert(tag.chat, tag).filter(|before| *before > tag)?;
            Some(format!("{tag} after {before}"))
        });
        self.0.push((
            "posts that nothing called for",
            answered.len() + strays.len(),
            strays.clone(),
        ));
        self.0.push(("conversations garbled", said.len(), garbled.clone()));
        self.check("messages recorded wrongly", said, |(tag, said)| {
            let found = messages.outcomes(tag, said);
            let due = if said.asks { Outcome::Silent } else { Outcome::Replied };
            (found != [due] && !messages.is_unconfirmed(tag, said))
                .then(|| format!("{tag}: {found:?}"))
        });
    }

    fn records(&mut self, journal: &[Record], settled: &[String]) {
        let announced = group(settled, |line| {
            line.split_whitespace().find_map(|word| word.strip_prefix("request=")).unwrap()
        });
        self.check("events without one outcome", journal, |record| {
            // A gateway that is killed may not get to announce what it has stored.
            let (id, verdict) = (record.job.id.to_string(), record.outcome());
            let times = announced.get(&*id).map_or(0, Vec::len);
            let is_wrong = verdict.outcome == Outcome::Pending || times > 1;
            is_wrong.then(|| format!("{id}: {verdict}, announced {times} times"))
        });
    }

    /// One reaction counted, one turn was told of it, and the chat heard of that reaction's choice once.
    fn decisions(&mut self, entries: &Entries, journal: &[Record]) {
        let turns = journal.iter().filter(|record| record.job.cause() == Some(&Cause::Decision));
        let turns = group(turns, |record| record.job.event.message_id().to_string());
        let parts = journal.iter().flat_map(|record| &record.parts);
        let asked: BTreeMap<_, _> = parts
            .filter_map(|it| {
                Some(((&it.address, it.fate.message_id()?), Tag::find(&it.draft.text())?))
            })
            .collect();
        let votes = journal.iter().filter(|record| record.outcome().outcome == Outcome::Decided);
        let votes = group(votes, |record| {
            asked.get(&(&record.job.event.address, record.job.event.message_id())).copied()
        });
        let questions = entries.said.iter().filter(|(_, said)| said.asks);
        self.check("decisions not made once", questions, |(tag, said)| {
            let turns = outcomes(turns.get(&said.id.to_string()));
            let votes = votes.get(&Some(*tag)).into_iter().flatten();
            let votes: Vec<_> =
                votes.filter_map(|it| Some(it.job.event.reaction()?.emoji.to_string())).collect();
            let is_once = matches!((&votes[..], &said.decisions[..]), ([vote], [told])
                if vote.contains(super::model::YES) == told.contains("yes"));
            let is_wrong = !is_once || turns != [Outcome::Replied];
            is_wrong.then(|| format!("{tag}: {votes:?}, {turns:?}, {:?}", said.decisions))
        });
    }

    fn check<T>(
        &mut self,
        name: &'static str,
        things: impl IntoIterator<Item = T>,
        fault: impl FnMut(T) -> Option<String>,
    ) {
        let results: Vec<_> = things.into_iter().map(fault).collect();
        self.0.push((name, results.len(), results.into_iter().flatten().collect()));
    }
}

impl<'a> Messages<'a> {
    fn of(journal: &'a [Record]) -> Self {
        let is_message =
            |it: &&Record| it.job.followup.is_none() && it.job.event.message().is_some();
        Self(group(journal.iter().filter(is_message), |Record { job, .. }| {
            (job.event.address.chat.id.as_str(), job.event.message_id().as_str())
        }))
    }

    fn outcomes(&self, tag: &Tag, said: &Said) -> Vec<Outcome> {
        outcomes(self.0.get(&(&tag.chat.to_string(), &said.id.to_string())))
    }

    /// That is a right outcome only on a platform that cannot be asked what became of a send.
    fn is_unconfirmed(&self, tag: &Tag, said: &Said) -> bool {
        Platform::of(tag.chat) == Platform::Telegram
            && self.outcomes(tag, said) == [Outcome::Unconfirmed]
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, checked, faults) in &self.0 {
            writeln!(f, "{name:<30}{:>6} of {checked}", faults.len())?;
            faults.iter().take(SHOWN).try_for_each(|fault| writeln!(f, "    {fault}"))?;
        }
        Ok(())
    }
}

fn group<T: Copy, K: Ord>(
    things: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    things.into_iter().for_each(|thing| groups.entry(key(thing)).or_default().push(thing));
    groups
}

fn outcomes(records: Option<&Vec<&Record>>) -> Vec<Outcome> {
    records.into_iter().flatten().map(|record| record.outcome().outcome).collect()
}
