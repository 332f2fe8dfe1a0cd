//! Applies batches.

use claw_protocol::Draft;
use jiff::{SignedDuration, Timestamp};
use serde_json::to_string as json;

use super::{
    columns::{self, place},
    db::{Db, Result, values},
    erase, memories, newer, texts, waits,
};
use crate::{
    Action, Batch, Change, Document, Id, Inquiry, Job, Outcome, Part, PartKey, SessionKey, Settled,
    Step, StoreError,
};

/// The value in the `closed` column of a question that is still open.
pub(super) const OPEN: i64 = i64::MAX;
/// How far a platform's clock may be ahead of ours before its times count as wrong.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// The most that one change adds to a counter, so that a provider's absurd figure cannot make it overflow.
const MAX_AMOUNT: u64 = 1 << 44;

/// Applies `changes`, and returns the events that they settled. `node` is recorded in each step and delivery status.
pub(super) fn apply<'a>(
    db: &dyn Db,
    changes: impl IntoIterator<Item = &'a Change>,
    node: Option<&str>,
) -> Result<Vec<Settled>> {
    // The events that these changes may have settled.
    let mut touched = Vec::new();
    // The events that cannot be settled, because these changes gave them an open part.
    let mut open = Vec::new();
    // The session and position that follow the entry which was written last.
    let mut log_end = None;
    for change in changes {
        match change {
            Change::Accept(job, steps) => accept(db, job, steps, node)?,
            Change::Trace(id, steps) => {
                let sql =
                    "UPDATE events SET steps = steps || ? WHERE id = ? AND octet_length(steps) < ?";
                db.run(sql, values![step_lines(steps, node)?, id, Batch::MAX_TRACE_BYTES as u32])?;
            }
            Change::Conclude(id, verdict, steps) => {
                let sql = "UPDATE events SET verdict = ?, steps = steps || ? WHERE id = ?";
                let changed = db.run(sql, values![json(verdict)?, step_lines(steps, node)?, id])?;
                require_row(changed, *id)?;
                touched.push(*id);
            }
            Change::CountCrashes(id, crashes) => {
                let changed =
                    db.run("UPDATE events SET crashes = ? WHERE id = ?", values![crashes, id])?;
                require_row(changed, *id)?;
            }
            Change::Log(session, position, request, entry) => {
                if log_end != Some((session, *position)) {
                    refuse_gap(db, session, *position)?;
                }
                log_end = Some((session, position + 1));
                let values = values![session.as_str(), position, request, json(entry)?];
                let sql = "INSERT INTO log (session, position, request, entry) VALUES (?, ?, ?, ?)";
                db.run(sql, values)?;
            }
            Change::Advance(session, start, heard) => {
                let sql = "INSERT INTO sessions (key, start, heard, noted) VALUES (?1, ?2, ?3, 0)
                           ON CONFLICT (key) DO UPDATE SET
                           start = CASE WHEN sessions.start < ?2 THEN ?2 ELSE sessions.start END,
                           heard = CASE WHEN sessions.heard < ?3 THEN ?3 ELSE sessions.heard END";
                db.run(sql, values![session.as_str(), start, heard])?;
            }
            Change::Post(part) => {
                post(db, part, node)?;
                if part.fate.is_open() {
                    open.push(part.key.request);
                } else {
                    touched.push(part.key.request);
                }
            }
            Change::Mark(key, fate, at) => {
                let sql = "UPDATE parts SET open = ?, message_id = ?, since = ?, fate = ?, node = ? WHERE request = ? AND id = ?";
                let message_id = fate.message_id().map(|id| id.as_str());
                let values =
                    values![fate.is_open(), message_id, at, json(fate)?, node, key.request, key.id];
                require_row(db.run(sql, values)?, key.id)?;
                open.retain(|id| *id != key.request);
                touched.push(key.request);
            }
            Change::Revise(key, draft) => revise(db, *key, draft)?,
            Change::Amend { request, message } => erase::amend(db, *request, message)?,
            Change::Rewrite { session, position, entry } => {
                let sql = "UPDATE log SET entry = ? WHERE session = ? AND position = ?";
                let changed = db.run(sql, values![json(entry)?, session.as_str(), position])?;
                require_row(changed, format_args!("entry {position} of the log of {session}"))?;
            }
            Change::Unremember { scope, id } => memories::unremember(db, scope, id)?,
            Change::Stop(_, id) => {
                db.run("UPDATE events SET stopped = 1 WHERE id = ?", values![id])?;
                waits::resume(db, *id)?;
            }
            Change::Suspend { wait, steps } => {
                let suspended = waits::suspend(db, wait, &step_lines(steps, node)?)?;
                require_row(suspended, format_args!("the open job {}", wait.request))?;
            }
            Change::Resume { request, .. } => {
                require_row(
                    waits::resume(db, *request)?,
                    format_args!("the suspended job {request}"),
                )?;
            }
            Change::Retry { request, steps } => {
                let retried = waits::retry(db, *request, &step_lines(steps, node)?)?;
                require_row(retried, format_args!("the failed job {request}"))?;
            }
            Change::KeepText { text } => texts::keep(db, text)?,
            Change::EraseTexts { chat, request, mark } => texts::erase(db, chat, *request, mark)?,
            Change::EraseSession(session) => {
                log_end = None;
                db.run("DELETE FROM log WHERE session = ?", values![session.as_str()])?;
                db.run("DELETE FROM sessions WHERE key = ?", values![session.as_str()])?;
            }
            Change::MarkNoted(session, position) => {
                let sql = "INSERT INTO sessions (key, start, heard, noted) VALUES (?1, 0, 0, ?2)
                           ON CONFLICT (key) DO UPDATE SET noted = ?2";
                db.run(sql, values![session.as_str(), position])?;
            }
            Change::Redact(chat) => erase::redact(db, chat)?,
            Change::Remember(scope, memory) => memories::remember(db, scope, memory)?,
            Change::Forget(scope, conversation) => {
                memories::forget(db, scope, conversation.as_deref())?
            }
            Change::Put(document) => put(db, document)?,
            Change::Delete(key) => {
                db.run("DELETE FROM documents WHERE key = ?", values![key])?;
            }
            Change::Count(day, key, amount) => {
                let sql = "INSERT INTO counters (day, key, count) VALUES (?1, ?2, ?3)
                           ON CONFLICT (day, key) DO UPDATE SET count = counters.count + ?3";
                db.run(sql, values![day.to_string(), key, amount.min(&MAX_AMOUNT)])?;
            }
            Change::Inquire(inquiry) => inquire(db, inquiry)?,
            Change::SetTimer(timer) => {
                let values = values![timer.key, timer.due, json(&timer.data)?];
                let sql = "INSERT INTO timers (key, due, data) VALUES (?1, ?2, ?3)
                           ON CONFLICT (key) DO UPDATE SET due = ?2, data = ?3";
                db.run(sql, values)?;
            }
            Change::ClearTimer(key) => {
                db.run("DELETE FROM timers WHERE key = ?", values![key])?;
            }
            Change::TakeTimer(key) => {
                let deleted = db.run("DELETE FROM timers WHERE key = ?", values![key])?;
                require_row(deleted, key)?;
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
    let event = &job.event;
    let address = &job.event.address;
    // The `received` step is stored only if it adds to what the id holds: the node's name, or a different time.
    let says_more = node.is_some() || job.received_at() != job.id.time();
    let received = says_more.then(|| Step::new(job.received_at(), Action::Received));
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
        step_lines(received.iter().chain(steps), node)?,
    ];
    let sql = "INSERT INTO events
               (id, message_id, place, key, address, agent, session, audible, crashes, stopped, event, followup, steps)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    db.run(sql, values)?;
    if let Some(message) = event.message().filter(|_| job.followup.is_none()) {
        // An older message does not replace a newer one, unless that one is dated in the future.
        let sql = "INSERT INTO chats (account, chat, message_id, at) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT (account, chat) DO UPDATE SET message_id = ?3, at = ?4
                   WHERE chats.at <= ?4 OR chats.at > ?5";
        let account = address.account.to_string();
        let chat = address.chat.to_string();
        let future = job.received_at().checked_add(MAX_CLOCK_SKEW).unwrap_or(Timestamp::MAX);
        db.run(sql, values![account, chat, message.id.as_str(), event.at, future])?;
    }
    Ok(())
}

/// Fails unless the log has the entry before `position`. A writer that missed an erase would otherwise leave a gap.
fn refuse_gap(db: &dyn Db, session: &SessionKey, position: u64) -> Result<()> {
    let Some(previous) = position.checked_sub(1) else { return Ok(()) };
    let sql = "SELECT position FROM log WHERE session = ? AND position = ?";
    let found = db.all(sql, values![session.as_str(), previous], |_| Ok(()))?;
    require_row(found.len(), format_args!("entry {previous} of the log of {session}"))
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
    let sql = "INSERT INTO parts
               (request, id, place, address, number, count, lasting, open, message_id, since, fate, draft, node)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    db.run(sql, values).map(drop)
}

fn revise(db: &dyn Db, key: PartKey, draft: &Draft) -> Result<()> {
    let sql = "SELECT draft FROM parts WHERE request = ? AND id = ?";
    let revised = db.one(sql, values![key.request, key.id], |row| {
        let stored = row.text(0)?;
        let (read, _) = newer::draft(&stored)?;
        newer::rewrite(&stored, &read, draft)
    })?;
    let sql = "UPDATE parts SET draft = ? WHERE request = ? AND id = ?";
    require_row(db.run(sql, values![revised, key.request, key.id])?, key.id)
}

fn inquire(db: &dyn Db, inquiry: &Inquiry) -> Result<()> {
    let id = inquiry.id();
    let closed = inquiry.closed.map_or(OPEN, |(at, _)| at.as_millisecond());
    if inquiry.version == 0 {
        let values = values![
            id,
            inquiry.part.request,
            inquiry.origin.address.to_string(),
            closed,
            json(inquiry)?
        ];
        let sql = "INSERT INTO questions (id, request, address, closed, version, body) VALUES (?, ?, ?, ?, 1, ?)";
        return db.run(sql, values).map(drop);
    }
    let body = db.one("SELECT body FROM questions WHERE id = ?", values![id], |row| {
        let stored = row.text(0)?;
        newer::rewrite(&stored, &newer::inquiry(&stored)?, inquiry)
    })?;
    let sql = "UPDATE questions SET closed = ?, body = ?, version = version + 1 WHERE id = ? AND version = ?";
    let changed = db.run(sql, values![closed, body, id, inquiry.version])?;
    require_row(changed, format_args!("version {} of the question {id}", inquiry.version))
}

fn put(db: &dyn Db, Document { key, value, version }: &Document) -> Result<()> {
    if *version == 0 {
        let sql = "INSERT INTO documents (key, version, value) VALUES (?, 1, ?)";
        return db.run(sql, values![key, json(value)?]).map(drop);
    }
    let sql = "UPDATE documents SET value = ?, version = version + 1 WHERE key = ? AND version = ?";
    let changed = db.run(sql, values![json(value)?, key, version])?;
    require_row(changed, format_args!("version {version} of {key}"))
}

/// Brings an event's `outcome` up to date, and returns it if the event has just been settled.
fn settle(db: &dyn Db, id: Id) -> Result<Option<Settled>> {
    let sql = "SELECT verdict, outcome FROM events WHERE id = ?";
    let found = db.one(sql, values![id], |row| {
        Ok((row.optional_name::<String>(0)?, row.optional_text(1)?.is_some()))
    })?;
    let Some((Some(stored), was_settled)) = found else { return Ok(None) };
    let fates = db.all("SELECT fate, open FROM parts WHERE request = ?", values![id], |row| {
        newer::fate(&row.text(0)?, row.flag(1)?)
    })?;
    let verdict = newer::verdict(&stored)?.given(fates.iter());
    let outcome = match verdict.outcome {
        Outcome::Pending => None,
        // A newer release searches for its records by its own name for the outcome, so that name is stored.
        Outcome::Unknown => Some(newer::outcome_name(&stored)?),
        known => Some(known.as_str().to_owned()),
    };
    if outcome.is_some() || was_settled {
        db.run("UPDATE events SET outcome = ? WHERE id = ?", values![outcome, id])?;
    }
    Ok((outcome.is_some() && !was_settled).then_some(Settled { id, verdict }))
}

/// Returns `steps` as they are stored: one JSON object on each line.
fn step_lines<'a>(steps: impl IntoIterator<Item = &'a Step>, node: Option<&str>) -> Result<String> {
    let line = |step: &Step| match node {
        Some(node) => json(&Step { node: Some(node.into()), ..step.clone() }),
        None => json(step),
    };
    steps.into_iter().map(|step| Ok(line(step)? + "\n")).collect()
}

/// Returns a conflict if a statement that had to find the row `id` changed no row.
fn require_row(changed: usize, id: impl std::fmt::Display) -> Result<()> {
    if changed == 0 { Err(StoreError::Conflict(format!("{id} does not exist"))) } else { Ok(()) }
}
