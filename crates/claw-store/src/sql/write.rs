//! Applies batches.

use std::collections::BTreeMap;

use claw_protocol::Draft;
use jiff::{SignedDuration, Timestamp, civil::Date};
use serde_json::to_string as json;

use super::{
    columns::{self, place},
    db::{Db, Result, require_row, values},
    erase, memories, newer,
    settle::settle,
    texts, waits,
};
use crate::{
    Action, Batch, Change, Document, Id, Inquiry, Job, Part, PartKey, SessionKey, Settled, Step,
};

/// The value in the `closed` column of a question that is still open.
pub(super) const OPEN: i64 = i64::MAX;
/// How far a platform's clock may be ahead of ours before its times count as wrong.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// The most that one change adds to a counter, so that a provider's absurd figure cannot make it overflow.
const MAX_AMOUNT: u64 = 1 << 44;

/// The amounts that are to be added to counters.
type Counts<'a> = BTreeMap<(Date, &'a str), u64>;

/// Applies the changes of several batches, and returns for each batch the events that it settled.
///
/// `node` is recorded in each step and delivery status.
pub(super) fn apply<'a>(
    db: &dyn Db,
    batches: impl IntoIterator<Item = impl IntoIterator<Item = &'a Change>>,
    node: Option<&str>,
) -> Result<Vec<Vec<Settled>>> {
    let mut counts = Counts::new();
    let mut touched = Vec::new();
    for changes in batches {
        touched.push(apply_batch(db, changes, node, &mut counts)?);
    }
    // Most turns add to the same few counters, so each is written once for all.
    for ((day, key), amount) in counts {
        let sql = "INSERT INTO counters (day, key, count) VALUES (?1, ?2, ?3)
                   ON CONFLICT (day, key) DO UPDATE SET count = counters.count + ?3";
        db.write(sql, values![day.to_string(), key, amount])?;
    }
    settle(db, &touched)
}

/// Applies one batch, and returns the events that it may have settled.
fn apply_batch<'a>(
    db: &dyn Db,
    changes: impl IntoIterator<Item = &'a Change>,
    node: Option<&str>,
    counts: &mut Counts<'a>,
) -> Result<Vec<Id>> {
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
                db.write(
                    sql,
                    values![step_lines(steps, node)?, id, Batch::MAX_TRACE_BYTES as u32],
                )?;
            }
            Change::Conclude(id, verdict, steps) => {
                let sql = "UPDATE events SET verdict = ?, steps = steps || ? WHERE id = ?";
                db.require(sql, values![json(verdict)?, step_lines(steps, node)?, id], id)?;
                touched.push(*id);
            }
            Change::CountCrashes(id, crashes) => {
                db.require("UPDATE events SET crashes = ? WHERE id = ?", values![crashes, id], id)?;
            }
            Change::Log(session, position, request, entry) => {
                if log_end != Some((session, *position)) {
                    refuse_gap(db, session, *position)?;
                }
                log_end = Some((session, position + 1));
                let values = values![session.as_str(), position, request, json(entry)?];
                let sql = "INSERT INTO log (session, position, request, entry) VALUES (?, ?, ?, ?)";
                db.write(sql, values)?;
            }
            Change::Advance(session, start, heard) => {
                let sql = "INSERT INTO sessions (key, start, heard, noted) VALUES (?1, ?2, ?3, 0)
                           ON CONFLICT (key) DO UPDATE SET
                           start = CASE WHEN sessions.start < ?2 THEN ?2 ELSE sessions.start END,
                           heard = CASE WHEN sessions.heard < ?3 THEN ?3 ELSE sessions.heard END";
                db.write(sql, values![session.as_str(), start, heard])?;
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
                db.require(sql, values, &key.id)?;
                open.retain(|id| *id != key.request);
                touched.push(key.request);
            }
            Change::Revise(key, draft) => revise(db, *key, draft)?,
            Change::Amend { request, message } => erase::amend(db, *request, message)?,
            Change::Rewrite { session, position, entry } => {
                let sql = "UPDATE log SET entry = ? WHERE session = ? AND position = ?";
                let values = values![json(entry)?, session.as_str(), position];
                db.require(sql, values, &format_args!("entry {position} of the log of {session}"))?;
            }
            Change::Unremember { scope, id } => memories::unremember(db, scope, id)?,
            Change::Stop(_, id) => {
                db.write("UPDATE events SET stopped = 1 WHERE id = ?", values![id])?;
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
                db.write("DELETE FROM log WHERE session = ?", values![session.as_str()])?;
                db.write("DELETE FROM sessions WHERE key = ?", values![session.as_str()])?;
            }
            Change::MarkNoted(session, position) => {
                let sql = "INSERT INTO sessions (key, start, heard, noted) VALUES (?1, 0, 0, ?2)
                           ON CONFLICT (key) DO UPDATE SET noted = ?2";
                db.write(sql, values![session.as_str(), position])?;
            }
            Change::Redact(chat) => erase::redact(db, chat)?,
            Change::Remember(scope, memory) => memories::remember(db, scope.as_str(), memory)?,
            Change::Forget(scope, conversation) => {
                memories::forget(db, scope, conversation.as_deref())?
            }
            Change::Put(document) => put(db, document)?,
            Change::Delete(key) => {
                db.write("DELETE FROM documents WHERE key = ?", values![key])?;
            }
            Change::Count(day, key, amount) => {
                let sum = counts.entry((*day, key)).or_default();
                *sum = sum.saturating_add(MAX_AMOUNT.min(*amount));
            }
            Change::Inquire(inquiry) => inquire(db, inquiry)?,
            Change::SetTimer(timer) => {
                let values = values![timer.key, timer.due, json(&timer.data)?];
                let sql = "INSERT INTO timers (key, due, data) VALUES (?1, ?2, ?3)
                           ON CONFLICT (key) DO UPDATE SET due = ?2, data = ?3";
                db.write(sql, values)?;
            }
            Change::ClearTimer(key) => {
                db.write("DELETE FROM timers WHERE key = ?", values![key])?;
            }
            Change::TakeTimer(key) => {
                db.require("DELETE FROM timers WHERE key = ?", values![key], key)?;
            }
        }
    }
    touched.retain(|id| !open.contains(id));
    Ok(touched)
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
    db.write(sql, values)?;
    if let Some(message) = event.message().filter(|_| job.followup.is_none()) {
        // An older message does not replace a newer one, unless that one is dated in the future.
        let sql = "INSERT INTO chats (account, chat, message_id, at) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT (account, chat) DO UPDATE SET message_id = ?3, at = ?4
                   WHERE chats.at <= ?4 OR chats.at > ?5";
        let account = address.account.to_string();
        let chat = address.chat.to_string();
        let future = job.received_at().checked_add(MAX_CLOCK_SKEW).unwrap_or(Timestamp::MAX);
        db.write(sql, values![account, chat, message.id.as_str(), event.at, future])?;
    }
    Ok(())
}

/// Fails unless the log has the entry before `position`. A writer that missed an erase would otherwise leave a gap.
fn refuse_gap(db: &dyn Db, session: &SessionKey, position: u64) -> Result<()> {
    let Some(previous) = position.checked_sub(1) else { return Ok(()) };
    let sql = "SELECT position FROM log WHERE session = ? AND position = ?";
    let values = values![session.as_str(), previous];
    db.require(sql, values, &format_args!("entry {previous} of the log of {session}"))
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
    db.write(sql, values)
}

fn revise(db: &dyn Db, key: PartKey, draft: &Draft) -> Result<()> {
    let sql = "SELECT draft FROM parts WHERE request = ? AND id = ?";
    let revised = db.one(sql, values![key.request, key.id], |row| {
        let stored = row.text(0)?;
        let (read, _) = newer::draft(&stored)?;
        newer::rewrite(&stored, &read, draft)
    })?;
    let sql = "UPDATE parts SET draft = ? WHERE request = ? AND id = ?";
    db.require(sql, values![revised, key.request, key.id], &key.id)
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
        return db.write(sql, values);
    }
    let body = db.one("SELECT body FROM questions WHERE id = ?", values![id], |row| {
        let stored = row.text(0)?;
        newer::rewrite(&stored, &newer::inquiry(&stored)?, inquiry)
    })?;
    let sql = "UPDATE questions SET closed = ?, body = ?, version = version + 1 WHERE id = ? AND version = ?";
    let values = values![closed, body, id, inquiry.version];
    db.require(sql, values, &format_args!("version {} of the question {id}", inquiry.version))
}

fn put(db: &dyn Db, Document { key, value, version }: &Document) -> Result<()> {
    if *version == 0 {
        let sql = "INSERT INTO documents (key, version, value) VALUES (?, 1, ?)";
        return db.write(sql, values![key, json(value)?]);
    }
    let sql = "UPDATE documents SET value = ?, version = version + 1 WHERE key = ? AND version = ?";
    db.require(
        sql,
        values![json(value)?, key, version],
        &format_args!("version {version} of {key}"),
    )
}

/// Returns `steps` as they are stored: one JSON object on each line.
fn step_lines<'a>(steps: impl IntoIterator<Item = &'a Step>, node: Option<&str>) -> Result<String> {
    let line = |step: &Step| match node {
        Some(node) => json(&Step { node: Some(node.into()), ..step.clone() }),
        None => json(step),
    };
    steps.into_iter().map(|step| Ok(line(step)? + "\n")).collect()
}
