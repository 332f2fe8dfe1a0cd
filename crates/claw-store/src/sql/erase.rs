//! Deletes old records from the journal, and erases the text of one chat or one message.

use claw_protocol::{Address, Draft, Message, Payload};
use jiff::{Timestamp, tz::Offset};
use serde_json::{Map, Value, to_string as json, to_value};

use super::{
    columns::{end_of, place, whole_chat},
    db::{Access, Db, Result, values},
    newer, texts, waits,
    write::OPEN,
};
use crate::{Cause, Id};

/// Deletes up to `limit` old settled records. Once none is left, it also deletes old chats, questions, counters and
/// texts. The space that this frees is given back.
pub(super) fn prune(db: &dyn Db, before: Timestamp, limit: u32) -> Result<u32> {
    let pruned = db.transaction(Access::Write(&["prune"]), || {
        let sql = "DELETE FROM events WHERE outcome IS NOT NULL AND id IN (
                       SELECT id FROM events WHERE id < ? AND outcome IS NOT NULL
                       AND id NOT IN (SELECT request FROM questions WHERE closed = ?) ORDER BY id LIMIT ?
                   ) RETURNING id";
        let pruned = db.all(sql, values![Id::at(before), OPEN, limit], |row| row.id(0))?;
        for id in &pruned {
            db.run("DELETE FROM parts WHERE request = ?", values![id])?;
        }
        if pruned.len() < limit as usize {
            db.run("DELETE FROM chats WHERE at < ?", values![before])?;
            db.run("DELETE FROM questions WHERE closed < ?", values![before])?;
            // One more day is kept, because a counter's day is in its owner's time zone.
            let day = Offset::UTC.to_datetime(before).date().yesterday().unwrap_or_default();
            db.run("DELETE FROM counters WHERE day < ?", values![day.to_string()])?;
            texts::prune(db, before)?;
            waits::prune(db)?;
        }
        Ok(pruned.len() as u32)
    })?;
    db.release_space(pruned < limit)?;
    Ok(pruned)
}

/// Erases the text of a chat and its threads.
///
/// This is rare, so it scans an existing index. An index of its own would slow down every message.
pub(super) fn redact(db: &dyn Db, chat: &Address) -> Result<()> {
    let whole = whole_chat(chat);
    let place = place(&chat.account, &chat.chat.id);
    let threads = format!("{whole}#");
    let sql =
        "SELECT id FROM events WHERE place = ? AND (address = ? OR address > ? AND address < ?)";
    let ids = db.all(sql, values![place, &whole, threads, end_of(&threads)], |row| row.id(0))?;
    for id in ids {
        let sql = "UPDATE parts SET draft = ? WHERE open = 0 AND request = ?";
        db.run(sql, values![json(&Draft::default())?, id])?;
        let sql = "SELECT event, followup FROM events WHERE id = ? AND verdict IS NOT NULL";
        let found = db.one(sql, values![id], |row| {
            let followup =
                row.optional_text(1)?.map(|text| redacted_followup(&text)).transpose()?;
            Ok((redacted_event(&row.text(0)?)?, followup))
        })?;
        if let Some((event, followup)) = found {
            let sql = "UPDATE events SET steps = '', event = ?, followup = ? WHERE id = ?";
            db.run(sql, values![event, followup, id])?;
        }
    }
    texts::erase_chat(db, chat)?;
    let sql = "DELETE FROM questions WHERE address = ? OR address > ? AND address < ?";
    db.run(sql, values![&whole, threads, end_of(&threads)]).map(drop)
}

/// Replaces the payload of a stored event. The event's other fields stay as they are, known or not.
pub(super) fn amend(db: &dyn Db, id: Id, message: &Message) -> Result<()> {
    let sql = "SELECT event FROM events WHERE id = ?";
    let stored: Option<Map<String, Value>> = db.one(sql, values![id], |row| row.json(0))?;
    let Some(mut event) = stored else { return Ok(()) };
    event.insert("payload".into(), to_value(Payload::Message(message.clone()))?);
    db.run("UPDATE events SET event = ? WHERE id = ?", values![json(&event)?, id]).map(drop)
}

/// Returns a stored event without its text.
///
/// Fields that only a newer release knows are dropped too, since they may hold text. The name of an unknown kind stays.
fn redacted_event(stored: &str) -> Result<String> {
    let (mut event, unknown) = newer::event(stored, "")?;
    match &mut event.payload {
        Payload::Message(message) | Payload::Edit(message) => {
            message.segments.clear();
            message.quote = None;
        }
        Payload::Notice(notice) => notice.text.clear(),
        _ => {}
    }
    let mut erased = to_value(event)?;
    if let Some(name) = unknown {
        erased["payload"] = name.into();
    }
    Ok(erased.to_string())
}

/// Returns a stored followup without its text, and without the arguments of an approved call.
fn redacted_followup(stored: &str) -> Result<String> {
    let mut followup = newer::followup(stored)?;
    followup.text.clear();
    followup.task.askers.clear();
    if let Cause::Approved(call) = &mut followup.cause {
        call.arguments.clear();
    }
    let mut erased = to_value(&followup)?;
    if let Cause::Unknown { name } = followup.cause {
        erased["cause"] = name.into();
    }
    Ok(erased.to_string())
}
