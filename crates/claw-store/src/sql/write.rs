//! Applies batches.

use serde_json::to_string as json;

use super::{
    columns::{self, place},
    db::{Db, Result, values},
    erase, memories,
};
use crate::{
    Action, Batch, Change, Document, Fate, Id, Inquiry, Job, Outcome, Part, Settled, Step,
    StoreError, Verdict,
};

/// The `closed` of an open question.
pub(super) const OPEN: i64 = i64::MAX;

/// `node` signs the steps and the fates.
pub(super) fn apply<'a>(
    db: &dyn Db,
    changes: impl IntoIterator<Item = &'a Change>,
    node: Option<&str>,
) -> Result<Vec<Settled>> {
    // The events that may now be settled, and those that plainly are not.
    let (mut touched, mut open) = (Vec::new(), Vec::new());
    for change in changes {
        match change {
            Change::Accept(job, steps) => accept(db, job, steps, node)?,
            Change::Trace(id, steps) => {
                let sql =
                    "UPDATE events SET steps = steps || ? WHERE id = ? AND octet_length(steps) < ?";
                db.run(sql, values![lines(steps, node)?, id, Batch::MAX_TRACE_BYTES as u32])?;
            }
            Change::Conclude(id, verdict, steps) => {
                let sql = "UPDATE events SET verdict = ?, steps = steps || ? WHERE id = ?";
                must_find(db.run(sql, values![json(verdict)?, lines(steps, node)?, id])?, *id)?;
                touched.push(*id);
            }
            Change::CountCrashes(id, crashes) => {
                must_find(
                    db.run("UPDATE events SET crashes = ? WHERE id = ?", values![crashes, id])?,
                    *id,
                )?;
            }
            Change::Log(session, position, request, entry) => {
                let values = values![session.as_str(), position, request, json(entry)?];
                db.run("INSERT INTO log VALUES (?, ?, ?, ?)", values)?;
            }
            Change::Advance(session, start, heard) => {
                let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3, 0)
                           ON CONFLICT (key) DO UPDATE SET
                           start = CASE WHEN sessions.start < ?2 THEN ?2 ELSE sessions.start END,
                           heard = CASE WHEN sessions.heard < ?3 THEN ?3 ELSE sessions.heard END";
                db.run(sql, values![session.as_str(), start, heard])?;
            }
            Change::Post(part) => {
                post(db, part, node)?;
                if part.fate.is_open() { &mut open } else { &mut touched }.push(part.key.request);
            }
            Change::Mark(key, fate, at) => {
                let sql = "UPDATE parts SET open = ?, message_id = ?, since = ?, fate = ?, node = ? WHERE request = ? AND id = ?";
                let message_id = fate.message_id().map(|id| id.as_str());
                let values =
                    values![fate.is_open(), message_id, at, json(fate)?, node, key.request, key.id];
                must_find(db.run(sql, values)?, key.id)?;
                open.retain(|id| *id != key.request);
                touched.push(key.request);
            }
            Change::Stop(_, id) => {
                _ = db.run("UPDATE events SET stopped = 1 WHERE id = ?", values![id])?
            }
            Change::EraseSession(session) => {
                db.run("DELETE FROM log WHERE session = ?", values![session.as_str()])?;
                db.run("DELETE FROM sessions WHERE key = ?", values![session.as_str()])?;
            }
            Change::MarkNoted(session, position) => {
                let sql = "INSERT INTO sessions VALUES (?1, 0, 0, ?2) ON CONFLICT (key) DO UPDATE SET noted = ?2";
                db.run(sql, values![session.as_str(), position])?;
            }
            Change::Redact(chat) => erase::redact(db, chat)?,
            Change::Remember(scope, memory) => memories::remember(db, scope, memory)?,
            Change::Forget(scope, conversation) => {
                memories::forget(db, scope, conversation.as_deref())?
            }
            Change::Put(document) => put(db, document)?,
            Change::Delete(key) => {
                _ = db.run("DELETE FROM documents WHERE key = ?", values![key])?
            }
            Change::Count(day, key, amount) => {
                let sql = "INSERT INTO counters VALUES (?1, ?2, ?3) ON CONFLICT (day, key) DO UPDATE SET count = counters.count + ?3";
                db.run(
                    sql,
                    values![day.to_string(), key, u32::try_from(*amount).unwrap_or(u32::MAX)],
                )?;
            }
            Change::Inquire(inquiry) => inquire(db, inquiry)?,
            Change::SetTimer(timer) => {
                let values = values![timer.key, timer.due, json(&timer.data)?];
                let sql = "INSERT INTO timers VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET due = ?2, data = ?3";
                db.run(sql, values)?;
            }
            Change::ClearTimer(key) => {
                _ = db.run("DELETE FROM timers WHERE key = ?", values![key])?
            }
            Change::TakeTimer(key) => {
                must_find(db.run("DELETE FROM timers WHERE key = ?", values![key])?, key)?
            }
        }
    }
    touched.sort_unstable();
    touched.dedup();
    touched
        .into_iter()
        .filter(|id| !open.contains(id))
        .filter_map(|id| settle(db, id).transpose())
        .collect()
}

fn accept(db: &dyn Db, job: &Job, steps: &[Step], node: Option<&str>) -> Result<()> {
    let (event, address) = (&job.event, &job.event.address);
    let received = node.map(|_| Step::new(job.received_at(), Action::Received));
    let values = values![
        job.id,
        event.message_id().as_str(),
        place(&address.account, &address.chat.id),
        if job.followup.is_some() { job.id.to_string() } else { columns::key(event) },
        address.to_string(),
        job.agent.as_ref().map(|agent| agent.as_str()),
        job.session.as_ref().map(|session| session.as_str()),
        job.audible,
        job.crashes,
        job.stopped,
        json(event)?,
        job.followup.as_ref().map(json).transpose()?,
        lines(received.iter().chain(steps), node)?,
    ];
    db.run(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?, ?, ?)",
        values,
    )?;
    if let Some(message) = event.message().filter(|_| job.followup.is_none()) {
        let sql = "INSERT INTO chats VALUES (?1, ?2, ?3, ?4) ON CONFLICT (account, chat) DO UPDATE SET message_id = ?3, at = ?4 WHERE chats.at <= ?4";
        let (account, chat) = (address.account.to_string(), address.chat.to_string());
        db.run(sql, values![account, chat, message.id.as_str(), event.at])?;
    }
    Ok(())
}

fn post(db: &dyn Db, part: &Part, node: Option<&str>) -> Result<()> {
    let values = values![
        part.key.request,
        part.key.id,
        place(&part.address.account, &part.address.chat.id),
        part.address.to_string(),
        part.number,
        part.of,
        part.lasting,
        part.fate.is_open(),
        part.fate.message_id().map(|id| id.as_str()),
        part.since,
        json(&part.fate)?,
        json(&part.draft)?,
        node,
    ];
    db.run("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
}

fn inquire(db: &dyn Db, inquiry: &Inquiry) -> Result<()> {
    let (id, closed) = (inquiry.id(), inquiry.closed.map_or(OPEN, |(at, _)| at.as_millisecond()));
    if inquiry.version == 0 {
        let values = values![
            id,
            inquiry.part.request,
            inquiry.origin.address.to_string(),
            closed,
            json(inquiry)?
        ];
        return db.run("INSERT INTO questions VALUES (?, ?, ?, ?, 1, ?)", values).map(drop);
    }
    let sql = "UPDATE questions SET closed = ?, body = ?, version = version + 1 WHERE id = ? AND version = ?";
    let changed = db.run(sql, values![closed, json(inquiry)?, id, inquiry.version])?;
    must_find(changed, format_args!("version {} of the question {id}", inquiry.version))
}

fn put(db: &dyn Db, Document { key, value, version }: &Document) -> Result<()> {
    if *version == 0 {
        return db
            .run("INSERT INTO documents VALUES (?, 1, ?)", values![key, json(value)?])
            .map(drop);
    }
    let sql = "UPDATE documents SET value = ?, version = version + 1 WHERE key = ? AND version = ?";
    must_find(
        db.run(sql, values![json(value)?, key, version])?,
        format_args!("version {version} of {key}"),
    )
}

/// Brings an event's `outcome` up to date, and returns it if the event has just been settled.
fn settle(db: &dyn Db, id: Id) -> Result<Option<Settled>> {
    let sql = "SELECT verdict, outcome FROM events WHERE id = ?";
    let found = db.one(sql, values![id], |row| {
        Ok((row.optional_json::<Verdict>(0)?, row.optional_text(1)?.is_some()))
    })?;
    let Some((Some(verdict), was_settled)) = found else { return Ok(None) };
    let fates: Vec<Fate> =
        db.all("SELECT fate FROM parts WHERE request = ?", values![id], |row| row.json(0))?;
    let verdict = verdict.given(fates.iter());
    let outcome = (verdict.outcome != Outcome::Pending).then(|| verdict.outcome.as_str());
    if outcome.is_some() || was_settled {
        db.run("UPDATE events SET outcome = ? WHERE id = ?", values![outcome, id])?;
    }
    Ok((outcome.is_some() && !was_settled).then_some(Settled { id, verdict }))
}

fn lines<'a>(steps: impl IntoIterator<Item = &'a Step>, node: Option<&str>) -> Result<String> {
    let line = |step: &Step| match node {
        Some(node) => json(&Step { node: Some(node.into()), ..step.clone() }),
        None => json(step),
    };
    steps.into_iter().map(|step| Ok(line(step)? + "\n")).collect()
}

fn must_find(changed: usize, id: impl std::fmt::Display) -> Result<()> {
    if changed == 0 { Err(StoreError::Conflict(format!("{id} does not exist"))) } else { Ok(()) }
}
