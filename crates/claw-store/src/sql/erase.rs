//! Taking things out of the journal: old records, and one chat's words.

use claw_protocol::{Address, Draft, Payload};
use jiff::{Timestamp, tz::Offset};
use serde_json::{to_string as json, to_value};

use super::{
    columns::{end_of, place},
    db::{Access, Db, Result, values},
    newer,
    write::OPEN,
};
use crate::{Cause, Id};

pub(super) fn prune(db: &dyn Db, before: Timestamp, limit: u32) -> Result<u32> {
    db.transaction(Access::Write(&["prune"]), || {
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
            // A day more, since a counter's day is in its owner's zone.
            let day = Offset::UTC.to_datetime(before).date().yesterday().unwrap_or_default();
            db.run("DELETE FROM counters WHERE day < ?", values![day.to_string()])?;
        }
        Ok(pruned.len() as u32)
    })
}

/// This is rare, so it scans an index where the message path would have to keep one more.
pub(super) fn redact(db: &dyn Db, chat: &Address) -> Result<()> {
    let mut whole = chat.clone();
    whole.chat.thread = None;
    let (place, threads) = (place(&chat.account, &chat.chat.id), format!("{whole}#"));
    let sql =
        "SELECT id FROM events WHERE place = ? AND (address = ? OR address > ? AND address < ?)";
    for id in
        db.all(sql, values![place, whole.to_string(), threads, end_of(&threads)], |row| row.id(0))?
    {
        let sql = "UPDATE parts SET draft = ? WHERE open = 0 AND request = ?";
        db.run(sql, values![json(&Draft::default())?, id])?;
        let sql = "SELECT event, followup FROM events WHERE id = ? AND verdict IS NOT NULL";
        let found = db.one(sql, values![id], |row| {
            let followup = row.optional_text(1)?.map(|text| without_text(&text)).transpose()?;
            Ok((without_words(&row.text(0)?)?, followup))
        })?;
        if let Some((event, followup)) = found {
            let sql = "UPDATE events SET steps = '', event = ?, followup = ? WHERE id = ?";
            db.run(sql, values![event, followup, id])?;
        }
    }
    let sql = "DELETE FROM questions WHERE address = ? OR address > ? AND address < ?";
    db.run(sql, values![whole.to_string(), threads, end_of(&threads)]).map(drop)
}

/// Fields that only a newer release knows may hold words, so they go too. The name of an unknown kind stays.
fn without_words(stored: &str) -> Result<String> {
    let (mut event, unknown) = newer::event(stored, "")?;
    if let Payload::Message(message) = &mut event.payload {
        message.segments.clear();
        message.quote = None;
    }
    let mut erased = to_value(event)?;
    if let Some(name) = unknown {
        erased["payload"] = name.into();
    }
    Ok(erased.to_string())
}

fn without_text(stored: &str) -> Result<String> {
    let mut followup = newer::followup(stored)?;
    followup.text.clear();
    if let Cause::Approved(call) = &mut followup.cause {
        call.arguments.clear();
    }
    let mut erased = to_value(&followup)?;
    if let Cause::Unknown { name } = followup.cause {
        erased["cause"] = name.into();
    }
    Ok(erased.to_string())
}
