//! Applies batches.

use claw_protocol::Address;
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use serde_json::to_string as json;

use super::{
    columns::{self, place},
    memories,
    read::{all, one},
};
use crate::{
    Batch, Change, Document, Fate, Id, Inquiry, Job, Outcome, Part, Settled, Step, StoreError,
    Verdict,
};

/// The `closed` of an open question.
const OPEN: i64 = i64::MAX;

/// Runs `work` in a transaction that is rolled back unless it succeeds.
pub(super) fn transaction<T>(
    db: &Connection,
    work: impl FnOnce() -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    /// Rolls back on an error and on a panic. SQLite may have done so already, as it does on a full disk.
    struct Rollback<'a>(&'a Connection);

    impl Drop for Rollback<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit()
                && let Err(error) = self.0.execute_batch("ROLLBACK")
            {
                tracing::error!(%error, "could not roll a transaction back");
            }
        }
    }

    let _rollback = Rollback(db);
    run(db, "BEGIN IMMEDIATE", [])?;
    let value = work()?;
    run(db, "COMMIT", [])?;
    Ok(value)
}

pub(super) fn apply(db: &Connection, batch: &Batch) -> Result<Vec<Settled>, StoreError> {
    // The events that may now be settled, and those that plainly are not.
    let (mut touched, mut open) = (Vec::new(), Vec::new());
    for change in batch.changes() {
        match change {
            Change::Accept(job, steps) => accept(db, job, steps)?,
            Change::Trace(id, steps) => {
                let sql =
                    "UPDATE events SET steps = steps || ? WHERE id = ? AND octet_length(steps) < ?";
                run(db, sql, params![lines(steps)?, id.0, Batch::MAX_TRACE_BYTES as u32])?;
            }
            Change::Conclude(id, verdict, steps) => {
                let sql = "UPDATE events SET verdict = ?, steps = steps || ? WHERE id = ?";
                must_find(run(db, sql, params![json(verdict)?, lines(steps)?, id.0])?, *id)?;
                touched.push(*id);
            }
            Change::CountCrashes(id, crashes) => {
                must_find(
                    run(db, "UPDATE events SET crashes = ? WHERE id = ?", params![crashes, id.0])?,
                    *id,
                )?;
            }
            Change::Log(session, position, request, entry) => {
                let values =
                    params![session.as_str(), position.cast_signed(), request.0, json(entry)?];
                run(db, "INSERT INTO log VALUES (?, ?, ?, ?)", values)?;
            }
            Change::Advance(session, start, heard) => {
                let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3, 0)
                           ON CONFLICT DO UPDATE SET start = max(start, ?2), heard = max(heard, ?3)";
                run(db, sql, params![session.as_str(), start.cast_signed(), heard.0])?;
            }
            Change::Post(part) => {
                post(db, part)?;
                if part.fate.is_open() { &mut open } else { &mut touched }.push(part.key.request);
            }
            Change::Mark(key, fate, at) => {
                let sql = "UPDATE parts SET open = ?, message_id = ?, since = ?, fate = ? WHERE request = ? AND id = ?";
                let message_id = fate.message_id().map(|id| id.as_str());
                let values = params![
                    fate.is_open(),
                    message_id,
                    at.as_millisecond(),
                    json(fate)?,
                    key.request.0,
                    key.id.0
                ];
                must_find(run(db, sql, values)?, key.id)?;
                open.retain(|id| *id != key.request);
                touched.push(key.request);
            }
            Change::Stop(_, id) => {
                _ = run(db, "UPDATE events SET stopped = 1 WHERE id = ?", [id.0])?
            }
            Change::EraseSession(session) => {
                run(db, "DELETE FROM log WHERE session = ?", [session.as_str()])?;
                run(db, "DELETE FROM sessions WHERE key = ?", [session.as_str()])?;
            }
            Change::MarkNoted(session, position) => {
                let sql = "INSERT INTO sessions VALUES (?1, 0, 0, ?2) ON CONFLICT DO UPDATE SET noted = ?2";
                run(db, sql, params![session.as_str(), position.cast_signed()])?;
            }
            Change::Redact(chat) => redact(db, chat)?,
            Change::Remember(scope, memory) => memories::remember(db, scope, memory)?,
            Change::Forget(scope, conversation) => {
                memories::forget(db, scope, conversation.as_deref())?
            }
            Change::Put(document) => put(db, document)?,
            Change::Delete(key) => _ = run(db, "DELETE FROM documents WHERE key = ?", [key])?,
            Change::Count(day, key, amount) => {
                let sql = "INSERT INTO counters VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3";
                run(
                    db,
                    sql,
                    params![day.to_string(), key, u32::try_from(*amount).unwrap_or(u32::MAX)],
                )?;
            }
            Change::Inquire(inquiry) => inquire(db, inquiry)?,
            Change::SetTimer(timer) => {
                let values = params![timer.key, timer.due.as_millisecond(), json(&timer.data)?];
                run(db, "INSERT OR REPLACE INTO timers VALUES (?, ?, ?)", values)?;
            }
            Change::ClearTimer(key) => _ = run(db, "DELETE FROM timers WHERE key = ?", [key])?,
            Change::TakeTimer(key) => {
                must_find(run(db, "DELETE FROM timers WHERE key = ?", [key])?, key)?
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

pub(super) fn prune(db: &Connection, before: Timestamp, limit: u32) -> Result<u32, StoreError> {
    transaction(db, || {
        let sql = "DELETE FROM events WHERE id IN (
                       SELECT id FROM events WHERE id < ? AND outcome IS NOT NULL
                       AND id NOT IN (SELECT request FROM questions WHERE closed = ?) ORDER BY id LIMIT ?
                   ) RETURNING id";
        let pruned: Vec<Id> =
            all(db, sql, params![Id::at(before).0, OPEN, limit], |row| Ok(row.get(0)?))?;
        for id in &pruned {
            run(db, "DELETE FROM parts WHERE request = ?", [id.0])?;
        }
        if pruned.len() < limit as usize {
            run(db, "DELETE FROM chats WHERE at < ?", [before.as_millisecond()])?;
            run(db, "DELETE FROM questions WHERE closed < ?", [before.as_millisecond()])?;
            // A day more, since a counter's day is in its owner's zone.
            run(
                db,
                "DELETE FROM counters WHERE day < date(?, 'unixepoch', '-1 day')",
                [before.as_second()],
            )?;
        }
        Ok(pruned.len() as u32)
    })
}

pub(super) fn run(db: &Connection, sql: &str, values: impl Params) -> Result<usize, StoreError> {
    Ok(db.prepare_cached(sql)?.execute(values)?)
}

fn accept(db: &Connection, job: &Job, steps: &[Step]) -> Result<(), StoreError> {
    let (event, address) = (&job.event, &job.event.address);
    let values = params![
        job.id.0,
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
        lines(steps)?,
    ];
    run(
        db,
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?, ?, ?)",
        values,
    )?;
    if let Some(message) = event.message().filter(|_| job.followup.is_none()) {
        let sql = "INSERT INTO chats VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET message_id = ?3, at = ?4 WHERE at <= ?4";
        let (account, chat) = (address.account.to_string(), address.chat.to_string());
        run(db, sql, params![account, chat, message.id.as_str(), event.at.as_millisecond()])?;
    }
    Ok(())
}

fn post(db: &Connection, part: &Part) -> Result<(), StoreError> {
    let values = params![
        part.key.request.0,
        part.key.id.0,
        place(&part.address.account, &part.address.chat.id),
        part.address.to_string(),
        part.number,
        part.of,
        part.lasting,
        part.fate.is_open(),
        part.fate.message_id().map(|id| id.as_str()),
        part.since.as_millisecond(),
        json(&part.fate)?,
        json(&part.draft)?,
    ];
    run(db, "INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
}

fn inquire(db: &Connection, inquiry: &Inquiry) -> Result<(), StoreError> {
    let (id, closed) = (inquiry.id(), inquiry.closed.map_or(OPEN, |(at, _)| at.as_millisecond()));
    if inquiry.version == 0 {
        let values = params![
            id.0,
            inquiry.part.request.0,
            inquiry.origin.address.to_string(),
            closed,
            json(inquiry)?
        ];
        return run(db, "INSERT INTO questions VALUES (?, ?, ?, ?, 1, ?)", values).map(drop);
    }
    let sql = "UPDATE questions SET closed = ?, body = ?, version = version + 1 WHERE id = ? AND version = ?";
    let changed = run(db, sql, params![closed, json(inquiry)?, id.0, inquiry.version])?;
    must_find(changed, format_args!("version {} of the question {id}", inquiry.version))
}

fn put(db: &Connection, Document { key, value, version }: &Document) -> Result<(), StoreError> {
    if *version == 0 {
        return run(db, "INSERT INTO documents VALUES (?, 1, ?)", params![key, json(value)?])
            .map(drop);
    }
    let sql = "UPDATE documents SET value = ?, version = version + 1 WHERE key = ? AND version = ?";
    must_find(
        run(db, sql, params![json(value)?, key, version.cast_signed()])?,
        format_args!("version {version} of {key}"),
    )
}

/// This is rare, so it scans an index where the message path would have to keep one more.
fn redact(db: &Connection, chat: &Address) -> Result<(), StoreError> {
    let mut whole = chat.clone();
    whole.chat.thread = None;
    for sql in [
        "UPDATE parts SET draft = '{\"segments\":[]}' WHERE NOT open AND request IN (
             SELECT id FROM events WHERE place = ?1 AND (address = ?2 OR address GLOB ?2 || '#*'))",
        "DELETE FROM questions WHERE request IN (
             SELECT id FROM events WHERE place = ?1 AND (address = ?2 OR address GLOB ?2 || '#*'))",
        "UPDATE events SET steps = '',
             event = json_remove(json_replace(event, '$.payload.message.segments', json('[]')), '$.payload.message.quote'),
             followup = json_replace(followup, '$.text', '', '$.cause.approved.arguments', '')
         WHERE verdict IS NOT NULL AND id IN (
             SELECT id FROM events WHERE place = ?1 AND (address = ?2 OR address GLOB ?2 || '#*'))",
    ] {
        run(db, sql, [place(&chat.account, &chat.chat.id), whole.to_string()])?;
    }
    Ok(())
}

/// Brings an event's `outcome` up to date, and returns it if the event has just been settled.
fn settle(db: &Connection, id: Id) -> Result<Option<Settled>, StoreError> {
    let sql = "SELECT verdict, outcome IS NOT NULL FROM events WHERE id = ?";
    let found = one(db, sql, [id.0], |row| {
        Ok((columns::optional_json::<Verdict>(row, 0)?, row.get::<_, bool>(1)?))
    })?;
    let Some((Some(verdict), was_settled)) = found else { return Ok(None) };
    let fates: Vec<Fate> =
        all(db, "SELECT fate FROM parts WHERE request = ?", [id.0], |row| columns::json(row, 0))?;
    let verdict = verdict.given(fates.iter());
    let outcome = (verdict.outcome != Outcome::Pending).then(|| verdict.outcome.as_str());
    if outcome.is_some() || was_settled {
        run(db, "UPDATE events SET outcome = ? WHERE id = ?", params![outcome, id.0])?;
    }
    Ok((outcome.is_some() && !was_settled).then_some(Settled { id, verdict }))
}

fn lines(steps: &[Step]) -> Result<String, StoreError> {
    steps.iter().map(|step| Ok(json(step)? + "\n")).collect()
}

fn must_find(changed: usize, id: impl std::fmt::Display) -> Result<(), StoreError> {
    if changed == 0 { Err(StoreError::Conflict(format!("{id} does not exist"))) } else { Ok(()) }
}
