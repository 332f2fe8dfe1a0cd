//! Suspends, resumes and lists the jobs that wait. [`Batch`](crate::Batch) and [`Store`](crate::Store) document these.

use serde_json::to_string as json;

use super::{
    columns::{end_of, whole_chat},
    db::{Db, Result, Row, values},
    reader::Reader,
};
use crate::{Id, Outcome, Wait, WaitFilter};

/// Builds a query for the columns that [`to_wait`] reads.
macro_rules! waits {
    ($rest:literal) => {
        concat!("SELECT request, session, address, cause, since, resumed FROM waits ", $rest)
    };
}

/// Returns how many jobs were suspended, which is none if the job is not open.
pub(super) fn suspend(db: &dyn Db, wait: &Wait, steps: &str) -> Result<usize> {
    let sql = "INSERT INTO waits (request, session, address, cause, since, resumed) VALUES (?1, ?2, ?3, ?4, ?5, 0)
               ON CONFLICT (request) DO UPDATE SET cause = ?4, resumed = 0";
    db.run(
        sql,
        values![
            wait.request,
            wait.session.as_str(),
            wait.address.to_string(),
            wait.cause,
            wait.since
        ],
    )?;
    let sql = "UPDATE events SET verdict = ?, steps = steps || ? WHERE id = ? AND verdict IS NULL AND stopped = 0";
    db.run(sql, values![json(&Wait::verdict())?, steps, wait.request])
}

/// Returns how many jobs were resumed, which is none if the job is not suspended.
pub(super) fn resume(db: &dyn Db, request: Id) -> Result<usize> {
    let resumed =
        db.run("UPDATE waits SET resumed = 1 WHERE request = ? AND resumed = 0", values![request])?;
    if resumed > 0 {
        let sql = "UPDATE events SET verdict = NULL WHERE id = ? AND verdict = ?";
        db.run(sql, values![request, json(&Wait::verdict())?])?;
    }
    Ok(resumed)
}

/// Returns how many jobs were opened again, which is none if the job has not failed.
pub(super) fn retry(db: &dyn Db, request: Id, steps: &str) -> Result<usize> {
    db.run("DELETE FROM waits WHERE request = ?", values![request])?;
    let sql = "UPDATE events SET verdict = NULL, outcome = NULL, crashes = 0, steps = steps || ?
               WHERE id = ? AND outcome = ?";
    db.run(sql, values![steps, request, Outcome::Failed.as_str()])
}

/// Deletes the rows of the jobs that have been resumed and have ended.
pub(super) fn prune(db: &dyn Db) -> Result<()> {
    let sql = "DELETE FROM waits WHERE resumed = 1
               AND NOT EXISTS (SELECT 1 FROM events WHERE id = waits.request AND verdict IS NULL)";
    db.run(sql, &[]).map(drop)
}

pub(super) async fn list(db: &dyn Reader, filter: &WaitFilter, limit: u32) -> Result<Vec<Wait>> {
    match filter {
        WaitFilter::Cause(cause) => {
            let sql = waits!("WHERE resumed = 0 AND cause = ? ORDER BY request LIMIT ?");
            db.all(sql, values![cause, limit], to_wait).await
        }
        WaitFilter::Overdue(cause, before) => {
            let sql =
                waits!("WHERE resumed = 0 AND cause = ? AND since < ? ORDER BY request LIMIT ?");
            db.all(sql, values![cause, before, limit], to_wait).await
        }
        WaitFilter::Address(address) => {
            let sql = waits!("WHERE resumed = 0 AND address = ? ORDER BY request LIMIT ?");
            db.all(sql, values![address.to_string(), limit], to_wait).await
        }
        WaitFilter::Chat(chat) => {
            let whole = whole_chat(chat);
            let threads = format!("{whole}#");
            let sql = waits!(
                "WHERE resumed = 0 AND (address = ? OR address > ? AND address < ?) ORDER BY request LIMIT ?"
            );
            db.all(sql, values![whole, threads, end_of(&threads), limit], to_wait).await
        }
    }
}

pub(super) async fn ahead(db: &dyn Reader, wait: &Wait) -> Result<Option<Wait>> {
    // Every turn asks this, so it is one statement. The row that is taken is the last.
    let sql = concat!(
        "SELECT * FROM (",
        waits!(
            "WHERE resumed = 1 AND address = ?1 AND session = ?2 AND request < ?3
             AND EXISTS (SELECT 1 FROM events WHERE id = waits.request AND verdict IS NULL) LIMIT 1"
        ),
        ") AS in_session UNION ALL SELECT * FROM (",
        waits!("WHERE resumed = 0 AND cause = ?4 AND request < ?3 LIMIT 1"),
        ") AS with_cause ORDER BY resumed DESC"
    );
    db.one(
        sql,
        values![wait.address.to_string(), wait.session.as_str(), wait.request, wait.cause],
        to_wait,
    )
    .await
}

pub(super) async fn counts(db: &dyn Reader) -> Result<Vec<(String, u64)>> {
    let sql = "SELECT cause, count(*) FROM waits WHERE resumed = 0 GROUP BY cause ORDER BY cause";
    db.all(sql, &[], |row| Ok((row.name(0)?, row.number(1)?))).await
}

fn to_wait(row: &dyn Row) -> Result<Wait> {
    Ok(Wait {
        request: row.id(0)?,
        session: row.name(1)?,
        address: row.text(2)?.parse()?,
        cause: row.name(3)?,
        since: row.time(4)?,
        is_resumed: row.flag(5)?,
    })
}
