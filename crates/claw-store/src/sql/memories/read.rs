//! The queries that read memories. Each is documented by the method of [`Archive`](claw_memory::Archive) that calls it.

use claw_memory::{IndexBlock, Memory, Page, Tally};

use crate::sql::{
    columns::end_of,
    db::{Result, Row, unreadable, values},
    reader::Reader,
};

pub(super) async fn page(db: &dyn Reader, scope: &str, after: u64, limit: u32) -> Result<Page> {
    // The revision is read first. If another process deletes memories between the two reads, the page is labelled with
    // an older revision than it has, which is harmless.
    let sql = "SELECT revision FROM memory_erasures WHERE scope = ?";
    let revision = db.one(sql, values![scope], |row| row.number(0)).await?.unwrap_or(0);
    Ok(Page { revision, memories: memories_after(db, scope, after, limit).await? })
}

pub(super) async fn memories_at(
    db: &dyn Reader,
    scope: &str,
    numbers: &[u64],
) -> Result<Vec<Option<Memory>>> {
    let sql =
        "SELECT id, text, speaker, time, conversation FROM memories WHERE scope = ? AND number = ?";
    let mut memories = Vec::new();
    for number in numbers {
        memories.push(db.one(sql, values![scope, number], to_memory).await?);
    }
    Ok(memories)
}

pub(super) async fn unembedded(
    db: &dyn Reader,
    scope: &str,
    model: &str,
    limit: u32,
) -> Result<Vec<(u64, Memory)>> {
    let sql = "SELECT number FROM memory_vectors WHERE scope = ? AND model = ? ORDER BY number DESC LIMIT 1";
    let last = db.one(sql, values![scope, model], |row| row.number(0)).await?;
    memories_after(db, scope, last.unwrap_or(0), limit).await
}

pub(super) async fn vectors(
    db: &dyn Reader,
    scope: &str,
    model: &str,
    after: u64,
    limit: u32,
) -> Result<Vec<(u64, Vec<i8>)>> {
    let sql =
        "SELECT number, vector FROM memory_vectors WHERE scope = ? AND model = ? AND number > ?
               ORDER BY number LIMIT ?";
    db.all(sql, values![scope, model, after, limit], |row| {
        Ok((row.number(0)?, row.bytes(1)?.iter().copied().map(u8::cast_signed).collect()))
    })
    .await
}

pub(super) async fn scopes(db: &dyn Reader, prefix: &str) -> Result<Vec<Tally>> {
    let sql = "SELECT scope, count(*),
                   (SELECT count(*) FROM memory_vectors WHERE scope = m.scope),
                   (SELECT min(model) FROM memory_vectors WHERE scope = m.scope)
               FROM memories m WHERE scope >= ?1 AND scope < ?2 GROUP BY scope ORDER BY scope";
    db.all(sql, values![prefix, end_of(prefix)], |row| {
        Ok(Tally {
            scope: row.name(0)?,
            memories: row.number(1)?,
            vectors: row.number(2)?,
            model: row.optional_name(3)?,
        })
    })
    .await
}

pub(super) async fn index_block(
    db: &dyn Reader,
    scope: &str,
    number: u64,
) -> Result<Option<IndexBlock>> {
    let sql = "SELECT memories, bytes FROM memory_index WHERE scope = ? AND block = ?";
    db.one(sql, values![scope, number], |row| {
        Ok(IndexBlock::new(number, row.number(0)?, row.bytes(1)?.into_owned()))
    })
    .await
}

/// Returns the first `limit` memories whose numbers are greater than `after`.
async fn memories_after(
    db: &dyn Reader,
    scope: &str,
    after: u64,
    limit: u32,
) -> Result<Vec<(u64, Memory)>> {
    let sql = "SELECT id, text, speaker, time, conversation, number FROM memories
               WHERE scope = ? AND number > ? ORDER BY number LIMIT ?";
    db.all(sql, values![scope, after, limit], |row| Ok((row.number(5)?, to_memory(row)?))).await
}

pub(super) fn to_memory(row: &dyn Row) -> Result<Memory> {
    let time = row.optional_text(3)?.map(|time| time.parse()).transpose();
    let mut memory = Memory::new(row.text(0)?, row.text(1)?);
    memory.speaker = row.optional_name(2)?;
    memory.time = time.map_err(|error: jiff::Error| unreadable(error))?;
    memory.conversation = row.optional_name(4)?;
    Ok(memory)
}
