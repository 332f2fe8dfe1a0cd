//! Memories and their vectors.

use std::collections::HashMap;

use async_trait::async_trait;
use claw_memory::{Archive, Memory, MemoryError, Merged, Page, Scope, Tally};

use super::{
    SqlStore,
    columns::end_of,
    db::{Access, Db, Result, Row, Value, unreadable, values},
};

#[async_trait]
impl Archive for SqlStore {
    async fn memories(&self, scope: &Scope, after: u64, limit: u32) -> Result<Page, MemoryError> {
        self.in_scope(scope, move |db, scope| {
            // The revision is read first. If another process deletes memories between the two reads, the page is
            // labelled with an older revision than it has, which is harmless.
            let sql = "SELECT revision FROM memory_erasures WHERE scope = ?";
            let revision = db.one(sql, values![scope], |row| row.number(0))?.unwrap_or(0);
            Ok(Page { revision, memories: memories_after(db, scope, after, limit)? })
        })
        .await
    }

    async fn memories_at(
        &self,
        scope: &Scope,
        numbers: Vec<u64>,
    ) -> Result<Vec<Option<Memory>>, MemoryError> {
        let sql = "SELECT id, text, speaker, time, conversation FROM memories WHERE scope = ? AND number = ?";
        self.in_scope(scope, move |db, scope| {
            numbers.iter().map(|number| db.one(sql, values![scope, number], to_memory)).collect()
        })
        .await
    }

    async fn merge_memories(
        &self,
        scope: &Scope,
        conversation: Option<&str>,
        memories: Vec<Memory>,
    ) -> Result<Merged, MemoryError> {
        let conversation = conversation.map(str::to_owned);
        self.in_scope(scope, move |db, scope| {
            db.transaction(Access::Write(&[scope]), || {
                merge(db, scope, conversation.as_deref(), &memories)
            })
        })
        .await
    }

    async fn unembedded(
        &self,
        scope: &Scope,
        model: &str,
        limit: u32,
    ) -> Result<Vec<(u64, Memory)>, MemoryError> {
        let model = model.to_owned();
        self.in_scope(scope, move |db, scope| {
            let sql = "SELECT number FROM memory_vectors WHERE scope = ? AND model = ? ORDER BY number DESC LIMIT 1";
            let last = db.one(sql, values![scope, &model], |row| row.number(0))?;
            memories_after(db, scope, last.unwrap_or(0), limit)
        })
        .await
    }

    async fn put_vectors(
        &self,
        scope: &Scope,
        model: &str,
        vectors: Vec<(u64, Vec<i8>)>,
    ) -> Result<(), MemoryError> {
        let model = model.to_owned();
        self.in_scope(scope, move |db, scope| {
            db.transaction(Access::Write(&[scope]), || put_vectors(db, scope, &model, vectors))
        })
        .await
    }

    async fn vectors(
        &self,
        scope: &Scope,
        model: &str,
        after: u64,
        limit: u32,
    ) -> Result<Vec<(u64, Vec<i8>)>, MemoryError> {
        let sql =
            "SELECT number, vector FROM memory_vectors WHERE scope = ? AND model = ? AND number > ?
                   ORDER BY number LIMIT ?";
        let model = model.to_owned();
        self.in_scope(scope, move |db, scope| {
            db.all(sql, values![scope, model, after, limit], |row| {
                let Value::Bytes(bytes) = row.get(1)? else {
                    return Err(unreadable("a vector is no bytes"));
                };
                Ok((row.number(0)?, bytes.iter().copied().map(u8::cast_signed).collect()))
            })
        })
        .await
    }

    async fn scopes(&self, prefix: &str) -> Result<Vec<Tally>, MemoryError> {
        let sql = "SELECT scope, count(*),
                       (SELECT count(*) FROM memory_vectors WHERE scope = m.scope),
                       (SELECT min(model) FROM memory_vectors WHERE scope = m.scope)
                   FROM memories m WHERE scope >= ?1 AND scope < ?2 GROUP BY scope ORDER BY scope";
        self.in_scope(&prefix.into(), move |db, prefix| {
            db.all(sql, values![prefix, end_of(prefix)], |row| {
                Ok(Tally {
                    scope: row.name(0)?,
                    memories: row.number(1)?,
                    vectors: row.number(2)?,
                    model: row.optional_name(3)?,
                })
            })
        })
        .await
    }
}

impl SqlStore {
    /// Runs `call` on the database with the scope's name, and converts its error.
    async fn in_scope<T: Send + 'static>(
        &self,
        scope: &Scope,
        call: impl FnOnce(&dyn Db, &str) -> Result<T> + Send + 'static,
    ) -> Result<T, MemoryError> {
        let scope = scope.clone();
        Ok(self.call(move |db| call(db, scope.as_str())).await?)
    }
}

pub(super) fn remember(db: &dyn Db, scope: &Scope, memory: &Memory) -> Result<()> {
    insert(db, scope.as_str(), last_number(db, scope.as_str())? + 1, memory)
}

pub(super) fn forget(db: &dyn Db, scope: &Scope, conversation: Option<&str>) -> Result<()> {
    let sql = "SELECT number FROM memories WHERE scope = ?1 AND (?2 IS NULL OR conversation = ?2)";
    let numbers = db.all(sql, values![scope.as_str(), conversation], |row| row.integer(0))?;
    delete(db, scope.as_str(), &numbers)
}

/// Deletes one memory, and leaves the scope's revision as it is.
///
/// Ids have no index. The memory is nearly always among the newest, so the scan begins there.
pub(super) fn unremember(db: &dyn Db, scope: &Scope, id: &str) -> Result<()> {
    let scope = scope.as_str();
    let sql = "SELECT number FROM memories WHERE scope = ? AND id = ? ORDER BY number DESC LIMIT 1";
    let Some(number) = db.one(sql, values![scope, id], |row| row.integer(0))? else {
        return Ok(());
    };
    let sql = "INSERT INTO memory_erasures (scope, revision, last) VALUES (?1, 0, ?2)
               ON CONFLICT (scope) DO UPDATE SET last = ?2";
    db.run(sql, values![scope, last_number(db, scope)?])?;
    delete_rows(db, scope, &[number])
}

/// Implements [`Archive::merge_memories`] inside a transaction.
fn merge(
    db: &dyn Db,
    scope: &str,
    conversation: Option<&str>,
    memories: &[Memory],
) -> Result<Merged> {
    // The given memories that are not yet stored in the same form.
    let mut missing: HashMap<&str, &Memory> =
        memories.iter().map(|memory| (&*memory.id, memory)).collect();
    let mut outdated = Vec::new();
    let sql = "SELECT id, text, speaker, time, conversation, number FROM memories
               WHERE scope = ?1 AND (?2 IS NULL OR conversation = ?2)";
    db.each(sql, values![scope, conversation], &mut |row| {
        let id = &*row.text(0)?;
        match missing.get(id) {
            Some(given) if **given == to_memory(row)? => _ = missing.remove(id),
            None if conversation.is_none() => {}
            _ => outdated.push(row.integer(5)?),
        }
        Ok(())
    })?;
    delete(db, scope, &outdated)?;
    let added = memories.iter().filter(|memory| missing.contains_key(&*memory.id));
    for (number, memory) in (last_number(db, scope)? + 1..).zip(added) {
        insert(db, scope, number, memory)?;
    }
    Ok(Merged { added: missing.len(), deleted: outdated.len() })
}

/// Returns the greatest number that the scope has ever used, including those of deleted memories.
fn last_number(db: &dyn Db, scope: &str) -> Result<i64> {
    let sql = "SELECT coalesce((SELECT max(number) FROM memories WHERE scope = ?1), 0),
                      coalesce((SELECT last FROM memory_erasures WHERE scope = ?1), 0)";
    Ok(db.one(sql, values![scope], |row| Ok(row.integer(0)?.max(row.integer(1)?)))?.unwrap_or(0))
}

fn insert(db: &dyn Db, scope: &str, number: i64, memory: &Memory) -> Result<()> {
    let Memory { id, text, speaker, time, conversation, .. } = memory;
    let time = time.map(|time| time.to_string());
    let values = values![scope, number, id, conversation, speaker, time, text];
    let sql = "INSERT INTO memories (scope, number, id, conversation, speaker, time, text)
               VALUES (?, ?, ?, ?, ?, ?, ?)";
    db.run(sql, values).map(drop)
}

/// Deletes memories with their vectors, and raises the scope's revision.
fn delete(db: &dyn Db, scope: &str, numbers: &[i64]) -> Result<()> {
    if numbers.is_empty() {
        return Ok(());
    }
    let sql = "INSERT INTO memory_erasures (scope, revision, last) VALUES (?1, 1, ?2)
               ON CONFLICT (scope) DO UPDATE SET revision = memory_erasures.revision + 1, last = ?2";
    db.run(sql, values![scope, last_number(db, scope)?])?;
    delete_rows(db, scope, numbers)
}

fn delete_rows(db: &dyn Db, scope: &str, numbers: &[i64]) -> Result<()> {
    let sql = "SELECT model FROM memory_vectors WHERE scope = ? LIMIT 1";
    let model: Option<String> = db.one(sql, values![scope], |row| row.name(0))?;
    for number in numbers {
        db.run("DELETE FROM memories WHERE scope = ? AND number = ?", values![scope, number])?;
        if let Some(model) = &model {
            let sql = "DELETE FROM memory_vectors WHERE scope = ? AND model = ? AND number = ?";
            db.run(sql, values![scope, model, number])?;
        }
    }
    Ok(())
}

fn put_vectors(db: &dyn Db, scope: &str, model: &str, vectors: Vec<(u64, Vec<i8>)>) -> Result<()> {
    // Other models' vectors are deleted as two ranges of the key, because `<>` would scan every vector.
    db.run("DELETE FROM memory_vectors WHERE scope = ? AND model < ?", values![scope, model])?;
    db.run("DELETE FROM memory_vectors WHERE scope = ? AND model > ?", values![scope, model])?;
    for (number, vector) in vectors {
        let bytes: Vec<u8> = vector.into_iter().map(i8::cast_unsigned).collect();
        let sql = "INSERT INTO memory_vectors (scope, model, number, vector)
                   SELECT scope, ?2, number, ?4 FROM memories WHERE scope = ?1 AND number = ?3
                   ON CONFLICT (scope, model, number) DO UPDATE SET vector = ?4";
        db.run(sql, values![scope, model, number, bytes])?;
    }
    Ok(())
}

/// Returns the first `limit` memories whose numbers are greater than `after`.
fn memories_after(db: &dyn Db, scope: &str, after: u64, limit: u32) -> Result<Vec<(u64, Memory)>> {
    let sql = "SELECT id, text, speaker, time, conversation, number FROM memories
               WHERE scope = ? AND number > ? ORDER BY number LIMIT ?";
    db.all(sql, values![scope, after, limit], |row| Ok((row.number(5)?, to_memory(row)?)))
}

fn to_memory(row: &dyn Row) -> Result<Memory> {
    let time = row.optional_text(3)?.map(|time| time.parse()).transpose();
    let mut memory = Memory::new(row.text(0)?, row.text(1)?);
    memory.speaker = row.optional_name(2)?;
    memory.time = time.map_err(|error: jiff::Error| unreadable(error))?;
    memory.conversation = row.optional_name(4)?;
    Ok(memory)
}
