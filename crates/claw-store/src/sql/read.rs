//! The queries that read the store. Most are documented by the [`Store`](crate::Store) method of the same name.

use std::sync::Arc;

use claw_protocol::{AccountId, Address, Event, MessageId, MessageRef, adapter::LastSeen};
use jiff::{Timestamp, civil::Date};

use super::{
    columns::{self, MESSAGE, end_of, place},
    db::{AsValue, Result, Row, values},
    newer,
    reader::Reader,
};
use crate::{
    Cause, Document, Filter, Id, Inquiry, Job, Listing, Logged, OpenJob, Part, PartKey, Record,
    Session, SessionKey, StoreError, Timer, id::SLOTS,
};

/// Builds a query for the columns that [`to_job`] and [`records`] read.
macro_rules! jobs {
    ($rest:literal) => {
        concat!(
            "SELECT id, event, agent, session, audible, crashes, verdict, steps, followup, stopped, message_id FROM events ",
            $rest
        )
    };
}

/// Builds a query for the columns that [`to_part`] reads.
macro_rules! parts {
    ($rest:literal) => {
        concat!(
            "SELECT request, id, address, draft, number, count, lasting, fate, since, node, open FROM parts ",
            $rest
        )
    };
}

pub(super) async fn find_events(db: &dyn Reader, events: &[Arc<Event>]) -> Result<Vec<Option<Id>>> {
    let sql = "SELECT id FROM events WHERE message_id = ? AND place = ? AND key = ?";
    let mut found = Vec::new();
    for event in events {
        let place = place(&event.address.account, &event.address.chat.id);
        let values = values![event.message_id().as_str(), place, columns::key(event)];
        found.push(db.one(sql, values, |row| row.id(0)).await?);
    }
    Ok(found)
}

pub(super) async fn record(db: &dyn Reader, id: Id) -> Result<Option<Record>> {
    Ok(records(db, jobs!("WHERE id = ?"), values![id]).await?.pop())
}

pub(super) async fn records_of(db: &dyn Reader, id: &MessageId) -> Result<Vec<Record>> {
    records(db, jobs!("WHERE message_id = ? ORDER BY id DESC LIMIT 200"), values![id.as_str()])
        .await
        .map(reversed)
}

pub(super) async fn journal(db: &dyn Reader, filter: &Filter, limit: u32) -> Result<Listing> {
    let before = filter.before.unwrap_or(Id(i64::MAX));
    let sql = "SELECT id FROM events WHERE id < ? ORDER BY id DESC LIMIT 1 OFFSET ?";
    let oldest: Option<Id> =
        db.one(sql, values![before, Filter::MAX_SCANNED - 1], |row| row.id(0)).await?;
    let sql = jobs!(
        "WHERE id < ?1 AND id >= ?2 AND (?3 IS NULL OR substr(place, 1, length(?3)) = ?3) AND (?4 IS NULL OR agent = ?4)
         AND (?5 IS NULL OR coalesce(outcome, 'pending') = ?5)
         AND (?8 IS NULL OR address = ?8 OR address > ?9 AND address < ?10)
         AND (?6 IS NULL OR instr(lower(event || coalesce(followup, '')), ?6) > 0
              OR EXISTS (SELECT 1 FROM parts WHERE request = events.id AND instr(lower(draft), ?6) > 0))
         ORDER BY id DESC LIMIT ?7"
    );
    let chat = filter.chat.as_ref().map(columns::whole_chat);
    let threads = chat.as_ref().map(|chat| format!("{chat}#"));
    let values = values![
        before,
        oldest.unwrap_or_default(),
        filter.account.as_ref().map(|account| format!("{account}:")),
        filter.agent.as_ref().map(|agent| agent.as_str()),
        filter.outcome.map(|outcome| outcome.as_str()),
        filter.search_text(),
        limit,
        chat,
        threads,
        threads.as_deref().map(end_of)
    ];
    Ok(Listing::new(records(db, sql, values).await?, limit, oldest))
}

pub(super) async fn received(db: &dyn Reader, message: &MessageRef) -> Result<Option<Job>> {
    let sql = jobs!(
        "WHERE message_id = ? AND place = ? AND substr(key, 1, 1) = ? ORDER BY id DESC LIMIT 1"
    );
    db.one(
        sql,
        values![message.id.as_str(), place(&message.account, &message.chat), MESSAGE],
        to_job,
    )
    .await
}

pub(super) async fn open_jobs(db: &dyn Reader, limit: u32) -> Result<Vec<OpenJob>> {
    let sql = "SELECT id, session, address, stopped FROM events WHERE verdict IS NULL AND session IS NOT NULL
               ORDER BY id LIMIT ?";
    db.all(sql, values![limit], |row| {
        Ok(OpenJob {
            id: row.id(0)?,
            stopped: row.flag(3)?,
            session: row.name(1)?,
            address: row.text(2)?.parse()?,
        })
    })
    .await
}

pub(super) async fn heard_elsewhere(
    db: &dyn Reader,
    slot: u8,
    after: Id,
    limit: u32,
) -> Result<Vec<Job>> {
    let sql =
        jobs!("WHERE id > ? AND id % ? <> ? AND substr(key, 1, 1) = ? ORDER BY id DESC LIMIT ?");
    db.all(sql, values![after, SLOTS, slot, MESSAGE, limit], to_job).await.map(reversed)
}

pub(super) async fn overheard(
    db: &dyn Reader,
    address: &Address,
    session: &SessionKey,
    (after, before): (Id, Id),
    limit: u32,
) -> Result<Vec<Job>> {
    let sql = jobs!(
        "WHERE audible = 1 AND address = ? AND id > ? AND id < ? AND session IS DISTINCT FROM ? ORDER BY id DESC LIMIT ?"
    );
    db.all(sql, values![address.to_string(), after, before, session.as_str(), limit], to_job)
        .await
        .map(reversed)
}

pub(super) async fn recent_chats(
    db: &dyn Reader,
    account: &AccountId,
    since: Timestamp,
    limit: usize,
) -> Result<Vec<LastSeen>> {
    let sql = "SELECT chat, message_id, at FROM chats WHERE account = ? AND at >= ? ORDER BY at DESC LIMIT ?";
    let values = values![account.to_string(), since, limit as u64];
    db.all(sql, values, |row| {
        Ok(LastSeen::new(row.text(0)?.parse()?, row.name::<MessageId>(1)?, row.time(2)?))
    })
    .await
}

pub(super) async fn session(db: &dyn Reader, key: &SessionKey) -> Result<Session> {
    let sql = "SELECT start, heard, noted FROM sessions WHERE key = ?";
    let stored = db
        .one(sql, values![key.as_str()], |row| Ok((row.number(0)?, row.id(1)?, row.number(2)?)))
        .await?;
    let (start, heard, noted) = stored.unwrap_or_default();
    let window = log(db, key, start, u32::MAX).await?;
    let mut session = Session { window, start, heard, noted, undelivered: Vec::new() };
    let requests = session.last_requests();
    if !requests.is_empty() {
        let sql =
            parts!("WHERE request IN (?, ?, ?) AND open = 0 AND message_id IS NULL ORDER BY id");
        let request = |index: usize| requests.get(index).copied().unwrap_or_default();
        session.undelivered =
            db.all(sql, values![request(0), request(1), request(2)], to_part).await?;
        session.undelivered.retain(|part| part.fate.is_undelivered());
    }
    Ok(session)
}

pub(super) async fn log(
    db: &dyn Reader,
    key: &SessionKey,
    start: u64,
    limit: u32,
) -> Result<Vec<Logged>> {
    let sql = "SELECT position, request, entry FROM log WHERE session = ? AND position >= ? ORDER BY position LIMIT ?";
    let mut expected = start..;
    db.all(sql, values![key.as_str(), start, limit], |row| {
        let position: u64 = row.number(0)?;
        if Some(position) != expected.next() {
            return Err(StoreError::Unreadable(format!(
                "the log of {key} has a gap before entry {position}"
            )));
        }
        Ok(Logged { request: row.id(1)?, entry: row.json(2)? })
    })
    .await
}

pub(super) async fn part(db: &dyn Reader, key: PartKey) -> Result<Option<Part>> {
    db.one(parts!("WHERE request = ? AND id = ?"), values![key.request, key.id], to_part).await
}

pub(super) async fn parts_sent_as(db: &dyn Reader, id: &MessageId) -> Result<Vec<Part>> {
    db.all(parts!("WHERE message_id = ? ORDER BY id DESC LIMIT 200"), values![id.as_str()], to_part)
        .await
        .map(reversed)
}

pub(super) async fn sent(db: &dyn Reader, message: &MessageRef) -> Result<Option<Part>> {
    let sql = parts!("WHERE message_id = ? AND place = ? ORDER BY id DESC LIMIT 1");
    db.one(sql, values![message.id.as_str(), place(&message.account, &message.chat)], to_part).await
}

pub(super) async fn open_parts(db: &dyn Reader) -> Result<Vec<(PartKey, Address)>> {
    db.all(
        "SELECT request, id, address FROM parts INDEXED BY parts_open WHERE open = 1 ORDER BY id",
        values![],
        |row| Ok((PartKey { request: row.id(0)?, id: row.id(1)? }, row.text(2)?.parse()?)),
    )
    .await
}

pub(super) async fn inquiry(db: &dyn Reader, id: Id) -> Result<Option<Inquiry>> {
    db.one("SELECT body, version FROM questions WHERE id = ?", values![id], to_inquiry).await
}

pub(super) async fn inquiries(
    db: &dyn Reader,
    chats: &[Address],
    since: Timestamp,
) -> Result<Vec<Inquiry>> {
    let sql = "SELECT body, version FROM questions WHERE address = ? AND closed > ?";
    let mut found = Vec::new();
    for chat in chats {
        found.extend(readable_inquiries(db, sql, values![chat.to_string(), since]).await?);
    }
    found.sort_by_key(Inquiry::id);
    Ok(found)
}

pub(super) async fn open_inquiries(db: &dyn Reader, limit: u32) -> Result<Vec<Inquiry>> {
    let sql = "SELECT body, version FROM questions WHERE closed = ? ORDER BY id LIMIT ?";
    readable_inquiries(db, sql, values![i64::MAX, limit]).await
}

/// Runs a query for questions, and skips those that cannot be read.
///
/// Every message is checked against its chat's questions, so one unreadable question must not fail the whole list.
async fn readable_inquiries(
    db: &dyn Reader,
    sql: &str,
    values: &[&dyn AsValue],
) -> Result<Vec<Inquiry>> {
    let rows = db
        .all(sql, values, |row| {
            let inquiry = to_inquiry(row).inspect_err(|error| {
            tracing::warn!(%error, "a question cannot be read, so this node takes no answer to it");
        });
            Ok(inquiry.ok())
        })
        .await?;
    Ok(rows.into_iter().flatten().collect())
}

pub(super) async fn timers(db: &dyn Reader, prefix: &str, limit: u32) -> Result<Vec<Timer>> {
    let sql = "SELECT key, due, data FROM timers WHERE substr(key, 1, length(?1)) = ?1 ORDER BY due LIMIT ?2";
    db.all(sql, values![prefix, limit], |row| {
        Ok(Timer { key: row.name(0)?, due: row.time(1)?, data: row.json(2)? })
    })
    .await
}

pub(super) async fn sessions(db: &dyn Reader, prefix: &str) -> Result<Vec<SessionKey>> {
    let sql =
        "SELECT DISTINCT session FROM log WHERE session >= ? AND session < ? ORDER BY session";
    db.all(sql, values![prefix, end_of(prefix)], |row| row.name(0)).await
}

pub(super) async fn last_message(db: &dyn Reader, address: &Address) -> Result<Option<MessageId>> {
    let sql = "SELECT message_id FROM chats WHERE account = ? AND chat = ?";
    db.one(sql, values![address.account.to_string(), address.chat.to_string()], |row| row.name(0))
        .await
}

pub(super) async fn document(db: &dyn Reader, key: &str) -> Result<Option<Document>> {
    db.one("SELECT key, value, version FROM documents WHERE key = ?", values![key], to_document)
        .await
}

pub(super) async fn documents(db: &dyn Reader, prefix: &str, limit: u32) -> Result<Vec<Document>> {
    let sql =
        "SELECT key, value, version FROM documents WHERE key >= ? AND key < ? ORDER BY key LIMIT ?";
    db.all(sql, values![prefix, end_of(prefix), limit], to_document).await
}

pub(super) async fn counts(db: &dyn Reader, day: Date, keys: &[String]) -> Result<Vec<u64>> {
    let sql = "SELECT count FROM counters WHERE day = ? AND key = ?";
    let day = day.to_string();
    let mut counts = Vec::new();
    for key in keys {
        counts.push(db.one(sql, values![&day, key], |row| row.number(0)).await?.unwrap_or(0));
    }
    Ok(counts)
}

pub(super) async fn counters(
    db: &dyn Reader,
    day: Date,
    prefix: &str,
) -> Result<Vec<(String, u64)>> {
    let sql = "SELECT key, count FROM counters WHERE day = ? AND key >= ? AND key < ? ORDER BY key";
    let values = values![day.to_string(), prefix, end_of(prefix)];
    db.all(sql, values, |row| Ok((row.name(0)?, row.number(1)?))).await
}

pub(super) async fn newest_id(db: &dyn Reader) -> Result<Id> {
    // New ids need to sort only after the parts that are still open, and those have an index.
    let sql = "SELECT coalesce(max(id), 0) FROM (SELECT max(id) AS id FROM events UNION ALL SELECT max(id) FROM parts WHERE open = 1) AS ids";
    Ok(db.one(sql, values![], |row| row.id(0)).await?.unwrap_or_default())
}

fn to_job(row: &dyn Row) -> Result<Job> {
    let (event, unknown_event) = newer::event(&row.text(1)?, &row.text(10)?)?;
    let followup = row.optional_text(8)?.map(|text| newer::followup(&text)).transpose()?;
    let unknown = match followup.as_ref().map(|followup| &followup.cause) {
        Some(Cause::Unknown { name }) => Some(name.clone()),
        _ => unknown_event,
    };
    let id = row.id(0)?;
    Ok(Job {
        id,
        received_at: received_at(&row.text(7)?)?.unwrap_or(id.time()),
        event: event.into(),
        followup,
        unknown,
        agent: row.optional_name(2)?,
        session: row.optional_name(3)?,
        audible: row.flag(4)?,
        crashes: row.number(5)?,
        stopped: row.flag(9)?,
    })
}

/// Returns the time of the step `received`. If that step was stored, it is the first of `steps`.
fn received_at(steps: &str) -> Result<Option<Timestamp>> {
    let first = steps.lines().next().filter(|line| line.contains(r#""step":"received""#));
    Ok(first.map(newer::step).transpose()?.map(|step| step.at))
}

/// Runs a query that was built with `jobs!`, and loads the parts of each record.
async fn records(db: &dyn Reader, sql: &str, values: &[&dyn AsValue]) -> Result<Vec<Record>> {
    let mut records = db
        .all(sql, values, |row| {
            let steps = row.text(7)?.lines().map(newer::step).collect::<Result<_>>()?;
            let verdict = row.optional_text(6)?.map(|text| newer::verdict(&text)).transpose()?;
            Ok(Record::new(to_job(row)?, verdict, steps, Vec::new()))
        })
        .await?;
    for record in &mut records {
        record.parts = db
            .all(parts!("WHERE request = ? ORDER BY id"), values![record.job.id], to_part)
            .await?;
    }
    Ok(records)
}

fn to_part(row: &dyn Row) -> Result<Part> {
    let (draft, unknown) = newer::draft(&row.text(3)?)?;
    Ok(Part {
        key: PartKey { request: row.id(0)?, id: row.id(1)? },
        address: row.text(2)?.parse()?,
        draft,
        unknown,
        number: row.number(4)?,
        of: row.number(5)?,
        lasting: row.flag(6)?,
        fate: newer::fate(&row.text(7)?, row.flag(10)?)?,
        since: row.time(8)?,
        node: row.optional_name(9)?,
    })
}

fn to_inquiry(row: &dyn Row) -> Result<Inquiry> {
    Ok(Inquiry { version: row.number(1)?, ..newer::inquiry(&row.text(0)?)? })
}

fn to_document(row: &dyn Row) -> Result<Document> {
    Ok(Document { key: row.name(0)?, value: row.json(1)?, version: row.number(2)? })
}

fn reversed<T>(mut rows: Vec<T>) -> Vec<T> {
    rows.reverse();
    rows
}
