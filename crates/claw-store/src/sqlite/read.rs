//! Queries.

use claw_protocol::{AccountId, Address, Event, MessageId, MessageRef, adapter::LastSeen};
use jiff::{Timestamp, civil::Date};
use rusqlite::{Connection, Params, Row, params};

use super::columns::{self, MESSAGE, count, json, optional_json, optional_text, place, text, time};
use crate::{
    Document, Filter, Id, Inquiry, Job, Listing, Logged, OpenJob, Part, PartKey, Record, Session,
    SessionKey, StoreError, Timer,
};

type Result<T> = std::result::Result<T, StoreError>;

macro_rules! jobs {
    ($rest:literal) => {
        concat!(
            "SELECT id, event, agent, session, audible, crashes, verdict, steps, followup, stopped FROM events ",
            $rest
        )
    };
}

macro_rules! parts {
    ($rest:literal) => {
        concat!(
            "SELECT request, id, address, draft, number, count, lasting, fate, since FROM parts ",
            $rest
        )
    };
}

pub(super) fn find_event(db: &Connection, event: &Event) -> Result<Option<Id>> {
    let place = place(&event.address.account, &event.address.chat.id);
    let values = params![event.message_id().as_str(), place, columns::key(event)];
    one(db, "SELECT id FROM events WHERE message_id = ? AND place = ? AND key = ?", values, |row| {
        Ok(row.get(0)?)
    })
}

pub(super) fn record(db: &Connection, id: Id) -> Result<Option<Record>> {
    one(db, jobs!("WHERE id = ?"), [id.0], |row| to_record(db, row))
}

pub(super) fn records_of(db: &Connection, id: &MessageId) -> Result<Vec<Record>> {
    all(db, jobs!("WHERE message_id = ? ORDER BY id DESC LIMIT 200"), [id.as_str()], |row| {
        to_record(db, row)
    })
    .map(reversed)
}

pub(super) fn journal(db: &Connection, filter: &Filter, limit: u32) -> Result<Listing> {
    let before = filter.before.map_or(i64::MAX, |id| id.0);
    let sql = "SELECT id FROM events WHERE id < ? ORDER BY id DESC LIMIT 1 OFFSET ?";
    let oldest: Option<Id> =
        one(db, sql, params![before, Filter::MAX_SCANNED - 1], |row| Ok(row.get(0)?))?;
    let sql = jobs!(
        "WHERE id < ?1 AND id >= ?2 AND (?3 IS NULL OR instr(place, ?3) = 1) AND (?4 IS NULL OR agent = ?4)
         AND (?5 IS NULL OR coalesce(outcome, 'pending') = ?5)
         AND (?6 IS NULL OR instr(lower(event || coalesce(followup, '')), ?6)) ORDER BY id DESC LIMIT ?7"
    );
    let values = params![
        before,
        oldest.unwrap_or_default().0,
        filter.account.as_ref().map(|account| format!("{account}:")),
        filter.agent.as_ref().map(|agent| agent.as_str()),
        filter.outcome.map(|outcome| outcome.as_str()),
        filter.needle(),
        limit
    ];
    Ok(Listing::new(all(db, sql, values, |row| to_record(db, row))?, limit, oldest))
}

pub(super) fn received(db: &Connection, message: &MessageRef) -> Result<Option<Job>> {
    let sql = jobs!(
        "WHERE message_id = ? AND place = ? AND substr(key, 1, 1) = ? ORDER BY id DESC LIMIT 1"
    );
    one(
        db,
        sql,
        params![message.id.as_str(), place(&message.account, &message.chat), MESSAGE],
        to_job,
    )
}

pub(super) fn open_jobs(db: &Connection) -> Result<Vec<OpenJob>> {
    let sql = "SELECT id, session, address FROM events WHERE verdict IS NULL AND session IS NOT NULL ORDER BY id";
    all(db, sql, [], |row| {
        Ok(OpenJob {
            id: row.get(0)?,
            session: text(row, 1)?.into(),
            address: text(row, 2)?.parse()?,
        })
    })
}

pub(super) fn overheard(
    db: &Connection,
    address: &Address,
    session: &SessionKey,
    (after, before): (Id, Id),
    limit: u32,
) -> Result<Vec<Job>> {
    let sql = jobs!(
        "WHERE audible AND address = ? AND id > ? AND id < ? AND session IS NOT ? ORDER BY id DESC LIMIT ?"
    );
    all(db, sql, params![address.to_string(), after.0, before.0, session.as_str(), limit], to_job)
        .map(reversed)
}

pub(super) fn recent_chats(
    db: &Connection,
    account: &AccountId,
    since: Timestamp,
    limit: usize,
) -> Result<Vec<LastSeen>> {
    let sql = "SELECT chat, message_id, at FROM chats WHERE account = ? AND at >= ? ORDER BY at DESC LIMIT ?";
    let values = params![
        account.to_string(),
        since.as_millisecond(),
        i64::try_from(limit).unwrap_or(i64::MAX)
    ];
    all(db, sql, values, |row| {
        Ok(LastSeen {
            chat: text(row, 0)?.parse()?,
            message_id: text(row, 1)?.into(),
            at: time(row, 2)?,
        })
    })
}

pub(super) fn session(db: &Connection, key: &SessionKey) -> Result<Session> {
    let sql = "SELECT start, heard, noted FROM sessions WHERE key = ?";
    let (start, heard, noted) =
        one(db, sql, [key.as_str()], |row| Ok((count(row, 0)?, row.get(1)?, count(row, 2)?)))?
            .unwrap_or_default();
    Ok(Session { window: log(db, key, start, u32::MAX)?, start, heard, noted })
}

pub(super) fn log(
    db: &Connection,
    key: &SessionKey,
    start: u64,
    limit: u32,
) -> Result<Vec<Logged>> {
    let sql = "SELECT position, request, entry FROM log WHERE session = ? AND position >= ? ORDER BY position LIMIT ?";
    let mut expected = start..;
    all(db, sql, params![key.as_str(), start.cast_signed(), limit], |row| match count(row, 0)? {
        position if Some(position) == expected.next() => {
            Ok(Logged { request: row.get(1)?, entry: json(row, 2)? })
        }
        position => Err(StoreError::Unreadable(format!(
            "the log of {key} has a gap before entry {position}"
        ))),
    })
}

pub(super) fn part(db: &Connection, key: PartKey) -> Result<Option<Part>> {
    one(db, parts!("WHERE request = ? AND id = ?"), [key.request.0, key.id.0], to_part)
}

pub(super) fn parts_sent_as(db: &Connection, id: &MessageId) -> Result<Vec<Part>> {
    all(db, parts!("WHERE message_id = ? ORDER BY id DESC LIMIT 200"), [id.as_str()], to_part)
        .map(reversed)
}

pub(super) fn sent(db: &Connection, message: &MessageRef) -> Result<Option<Part>> {
    let sql = parts!("WHERE message_id = ? AND place = ? ORDER BY id DESC LIMIT 1");
    one(db, sql, params![message.id.as_str(), place(&message.account, &message.chat)], to_part)
}

pub(super) fn open_parts(db: &Connection) -> Result<Vec<(PartKey, Address)>> {
    all(
        db,
        "SELECT request, id, address FROM parts INDEXED BY parts_open WHERE open ORDER BY id",
        [],
        |row| Ok((PartKey { request: row.get(0)?, id: row.get(1)? }, text(row, 2)?.parse()?)),
    )
}

pub(super) fn inquiry(db: &Connection, id: Id) -> Result<Option<Inquiry>> {
    one(db, "SELECT body, version FROM questions WHERE id = ?", [id.0], to_inquiry)
}

pub(super) fn inquiries(
    db: &Connection,
    chats: &[Address],
    since: Timestamp,
) -> Result<Vec<Inquiry>> {
    let sql = "SELECT body, version FROM questions WHERE address = ? AND closed > ?";
    let mut found = Vec::new();
    for chat in chats {
        found.extend(all(db, sql, params![chat.to_string(), since.as_millisecond()], to_inquiry)?);
    }
    found.sort_by_key(Inquiry::id);
    Ok(found)
}

pub(super) fn open_inquiries(db: &Connection, limit: u32) -> Result<Vec<Inquiry>> {
    let sql = "SELECT body, version FROM questions WHERE closed = ? ORDER BY id LIMIT ?";
    all(db, sql, params![i64::MAX, limit], to_inquiry)
}

pub(super) fn timers(db: &Connection, prefix: &str, limit: u32) -> Result<Vec<Timer>> {
    let sql = "SELECT key, due, data FROM timers WHERE substr(key, 1, length(?1)) = ?1 ORDER BY due LIMIT ?2";
    all(db, sql, params![prefix, limit], |row| {
        Ok(Timer { key: row.get(0)?, due: time(row, 1)?, data: json(row, 2)? })
    })
}

pub(super) fn sessions(db: &Connection, prefix: &str) -> Result<Vec<SessionKey>> {
    let sql =
        "SELECT DISTINCT session FROM log WHERE session >= ? AND session < ? ORDER BY session";
    all(db, sql, [prefix, &format!("{prefix}{}", char::MAX)], |row| Ok(text(row, 0)?.into()))
}

pub(super) fn last_message(db: &Connection, address: &Address) -> Result<Option<MessageId>> {
    let sql = "SELECT message_id FROM chats WHERE account = ? AND chat = ?";
    one(db, sql, [address.account.to_string(), address.chat.to_string()], |row| {
        Ok(text(row, 0)?.into())
    })
}

pub(super) fn document(db: &Connection, key: &str) -> Result<Option<Document>> {
    one(db, "SELECT key, value, version FROM documents WHERE key = ?", [key], to_document)
}

pub(super) fn documents(db: &Connection, prefix: &str, limit: u32) -> Result<Vec<Document>> {
    let sql =
        "SELECT key, value, version FROM documents WHERE key >= ? AND key < ? ORDER BY key LIMIT ?";
    all(db, sql, params![prefix, format!("{prefix}{}", char::MAX), limit], to_document)
}

pub(super) fn counts(db: &Connection, day: Date, keys: &[String]) -> Result<Vec<u64>> {
    let (sql, day) = ("SELECT count FROM counters WHERE day = ? AND key = ?", day.to_string());
    keys.iter()
        .map(|key| Ok(one(db, sql, [&day, key], |row| count(row, 0))?.unwrap_or(0)))
        .collect()
}

pub(super) fn counters(db: &Connection, day: Date, prefix: &str) -> Result<Vec<(String, u64)>> {
    let sql = "SELECT key, count FROM counters WHERE day = ? AND key >= ? AND key < ? ORDER BY key";
    let values = params![day.to_string(), prefix, format!("{prefix}{}", char::MAX)];
    all(db, sql, values, |row| Ok((row.get(0)?, count(row, 1)?)))
}

pub(super) fn newest_id(db: &Connection) -> Result<Id> {
    // Only open parts are ordered against new ones, and they have an index.
    let sql = "SELECT max(coalesce((SELECT max(id) FROM events), 0), coalesce((SELECT max(id) FROM parts WHERE open), 0))";
    Ok(one(db, sql, [], |row| Ok(row.get(0)?))?.unwrap_or_default())
}

pub(super) fn all<T>(
    db: &Connection,
    sql: &str,
    values: impl Params,
    read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(values, read)?.collect()
}

pub(super) fn one<T>(
    db: &Connection,
    sql: &str,
    values: impl Params,
    read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Option<T>> {
    db.prepare_cached(sql)?.query_and_then(values, read)?.next().transpose()
}

fn to_job(row: &Row<'_>) -> Result<Job> {
    Ok(Job {
        id: row.get(0)?,
        event: json(row, 1)?,
        followup: optional_json(row, 8)?,
        agent: optional_text(row, 2)?.map(Into::into),
        session: optional_text(row, 3)?.map(Into::into),
        audible: row.get(4)?,
        crashes: row.get(5)?,
        stopped: row.get(9)?,
    })
}

fn to_record(db: &Connection, row: &Row<'_>) -> Result<Record> {
    let job = to_job(row)?;
    let steps =
        text(row, 7)?.lines().map(serde_json::from_str).collect::<serde_json::Result<_>>()?;
    let parts = all(db, parts!("WHERE request = ? ORDER BY id"), [job.id.0], to_part)?;
    Ok(Record::new(job, optional_json(row, 6)?, steps, parts))
}

fn to_part(row: &Row<'_>) -> Result<Part> {
    Ok(Part {
        key: PartKey { request: row.get(0)?, id: row.get(1)? },
        address: text(row, 2)?.parse()?,
        draft: json(row, 3)?,
        number: row.get(4)?,
        of: row.get(5)?,
        lasting: row.get(6)?,
        fate: json(row, 7)?,
        since: time(row, 8)?,
    })
}

fn to_inquiry(row: &Row<'_>) -> Result<Inquiry> {
    Ok(Inquiry { version: row.get(1)?, ..json(row, 0)? })
}

fn to_document(row: &Row<'_>) -> Result<Document> {
    Ok(Document { key: row.get(0)?, value: json(row, 1)?, version: count(row, 2)? })
}

fn reversed<T>(mut rows: Vec<T>) -> Vec<T> {
    rows.reverse();
    rows
}
