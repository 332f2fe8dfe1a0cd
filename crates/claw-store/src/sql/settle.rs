//! Works out the outcomes of events, from their verdicts and the fates of their parts.

use std::collections::BTreeMap;

use super::{
    db::{Db, Result, values},
    newer,
};
use crate::{Fate, Id, Outcome, Settled};

/// An event whose handling has ended.
struct Concluded {
    /// Its verdict as it is stored.
    verdict: String,
    was_settled: bool,
    fates: Vec<Fate>,
}

/// Brings up to date the `outcome` of the events that each batch has `touched`.
///
/// It returns for each batch those that are now settled and were not before. An event that several batches have
/// touched counts for the last of them.
pub(super) fn settle(db: &dyn Db, touched: &[Vec<Id>]) -> Result<Vec<Vec<Settled>>> {
    let mut last_batches = BTreeMap::new();
    for (batch, ids) in touched.iter().enumerate() {
        last_batches.extend(ids.iter().map(|id| (*id, batch)));
    }
    let ids: Vec<Id> = last_batches.keys().copied().collect();
    let mut settled = vec![Vec::new(); touched.len()];
    for ((id, batch), event) in last_batches.into_iter().zip(read(db, &ids)?) {
        let Some(Concluded { verdict: stored, was_settled, fates }) = event else { continue };
        let verdict = newer::verdict(&stored)?.given(fates.iter());
        let outcome = match verdict.outcome {
            Outcome::Pending => None,
            // A newer release searches for its records by its own name for the outcome, so that name is stored.
            Outcome::Unknown => Some(newer::outcome_name(&stored)?),
            known => Some(known.as_str().to_owned()),
        };
        if outcome.is_some() || was_settled {
            db.write("UPDATE events SET outcome = ? WHERE id = ?", values![outcome, id])?;
        }
        if outcome.is_some() && !was_settled {
            settled[batch].push(Settled { id, verdict });
        }
    }
    Ok(settled)
}

/// Returns for each id its event, if that has a verdict.
fn read(db: &dyn Db, ids: &[Id]) -> Result<Vec<Option<Concluded>>> {
    let sql =
        "SELECT verdict, outcome, fate, open FROM events LEFT JOIN parts ON request = events.id
               WHERE events.id = ? AND verdict IS NOT NULL";
    let mut events: Vec<Option<Concluded>> = ids.iter().map(|_| None).collect();
    db.each_for(sql, ids, &mut |index, row| {
        let verdict = row.name(0)?;
        let was_settled = row.optional_text(1)?.is_some();
        let event =
            events[index].get_or_insert(Concluded { verdict, was_settled, fates: Vec::new() });
        if let Some(fate) = row.optional_text(2)? {
            event.fates.push(newer::fate(&fate, row.flag(3)?)?);
        }
        Ok(())
    })?;
    Ok(events)
}
