//! Taking things out of the journal: old records, and one chat's words.

use claw_protocol::{Address, Draft, Event, Payload};
use jiff::{Timestamp, tz::Offset};
use serde_json::to_string as json;

use super::{
    columns::{end_of, place},
    db::{Access, Db, Result, values},
    write::OPEN,
};
use crate::{Cause, Followup, Id};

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
        let found = db.one(sql, values![id], |row| Ok((row.json(0)?, row.optional_json(1)?)))?;
        if let Some((event, followup)) = found {
            let followup = followup.map(|it| json(&without_text(it))).transpose()?;
            let sql = "UPDATE events SET steps = '', event = ?, followup = ? WHERE id = ?";
            db.run(sql, values![json(&without_words(event))?, followup, id])?;
        }
    }
    let sql = "DELETE FROM questions WHERE address = ? OR address > ? AND address < ?";
    db.run(sql, values![whole.to_string(), threads, end_of(&threads)]).map(drop)
}

fn without_words(mut event: Event) -> Event {
    if let Payload::Message(message) = &mut event.payload {
        (message.segments, message.quote) = (Vec::new(), None);
    }
    event
}

fn without_text(mut followup: Followup) -> Followup {
    followup.text.clear();
    if let Cause::Approved(call) = &mut followup.cause {
        call.arguments.clear();
    }
    followup
}
