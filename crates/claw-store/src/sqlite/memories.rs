//! Memories and their vectors.

use std::collections::HashMap;

use async_trait::async_trait;
use claw_memory::{Archive, Memory, MemoryError, Merged, Page, Scope, Tally};
use rusqlite::{Connection, Row, params};

use super::{
    SqliteStore, columns,
    read::{all, one},
    write::{run, transaction},
};
use crate::StoreError;

#[async_trait]
impl Archive for SqliteStore {
    async fn memories(&self, scope: &Scope, after: u64, limit: u32) -> Result<Page, MemoryError> {
        self.in_scope(scope, move |db, scope| {
            // Read first: if another process deletes in between, the page is only thought older than it is.
            let sql = "SELECT revision FROM memory_erasures WHERE scope = ?";
            let revision = one(db, sql, [scope], |row| columns::count(row, 0))?.unwrap_or(0);
            Ok(Page { revision, memories: following(db, scope, after, limit)? })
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
            numbers.iter().map(|n| one(db, sql, params![scope, n.cast_signed()], memory)).collect()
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
            transaction(db, || merge(db, scope, conversation.as_deref(), &memories))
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
            let last = one(db, sql, [scope, &model], |row| columns::count(row, 0))?;
            following(db, scope, last.unwrap_or(0), limit)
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
            transaction(db, || put_vectors(db, scope, &model, vectors))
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
            all(db, sql, params![scope, model, after.cast_signed(), limit], |row| {
                let bytes: Vec<u8> = row.get(1)?;
                Ok((columns::count(row, 0)?, bytes.into_iter().map(u8::cast_signed).collect()))
            })
        })
        .await
    }

    async fn scopes(&self, prefix: &str) -> Result<Vec<Tally>, MemoryError> {
        let sql = "SELECT scope, count(*),
                       (SELECT count(*) FROM memory_vectors WHERE scope = m.scope),
                       (SELECT min(model) FROM memory_vectors WHERE scope = m.scope)
                   FROM memories m WHERE scope >= ?1 AND scope < ?1 || char(0x10FFFF) GROUP BY scope ORDER BY scope";
        self.in_scope(&prefix.into(), move |db, prefix| {
            all(db, sql, [prefix], |row| {
                Ok(Tally {
                    scope: columns::text(row, 0)?.into(),
                    memories: columns::count(row, 1)?,
                    vectors: columns::count(row, 2)?,
                    model: row.get(3)?,
                })
            })
        })
        .await
    }
}

impl SqliteStore {
    async fn in_scope<T: Send + 'static>(
        &self,
        scope: &Scope,
        call: impl FnOnce(&Connection, &str) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, MemoryError> {
        let scope = scope.clone();
        Ok(self.worker.call(move |db| call(db, scope.as_str())).await?)
    }
}

pub(super) fn remember(db: &Connection, scope: &Scope, memory: &Memory) -> Result<(), StoreError> {
    insert(db, scope.as_str(), last_number(db, scope.as_str())? + 1, memory)
}

pub(super) fn forget(
    db: &Connection,
    scope: &Scope,
    conversation: Option<&str>,
) -> Result<(), StoreError> {
    let sql = "SELECT number FROM memories WHERE scope = ?1 AND (?2 IS NULL OR conversation = ?2)";
    let numbers = all(db, sql, params![scope.as_str(), conversation], |row| Ok(row.get(0)?))?;
    delete(db, scope.as_str(), &numbers)
}

fn merge(
    db: &Connection,
    scope: &str,
    conversation: Option<&str>,
    memories: &[Memory],
) -> Result<Merged, StoreError> {
    let mut missing: HashMap<&str, &Memory> = memories.iter().map(|m| (&*m.id, m)).collect();
    let mut outdated = Vec::new();
    let sql = "SELECT id, text, speaker, time, conversation, number FROM memories
               WHERE scope = ?1 AND (?2 IS NULL OR conversation = ?2)";
    let mut statement = db.prepare_cached(sql)?;
    let mut rows = statement.query(params![scope, conversation])?;
    while let Some(row) = rows.next()? {
        let id = columns::text(row, 0)?;
        match missing.get(id) {
            Some(given) if **given == memory(row)? => _ = missing.remove(id),
            None if conversation.is_none() => {}
            _ => outdated.push(row.get(5)?),
        }
    }
    delete(db, scope, &outdated)?;
    let added = memories.iter().filter(|memory| missing.contains_key(&*memory.id));
    for (number, memory) in (last_number(db, scope)? + 1..).zip(added) {
        insert(db, scope, number, memory)?;
    }
    Ok(Merged { added: missing.len(), deleted: outdated.len() })
}

/// The greatest number that the scope has ever used.
fn last_number(db: &Connection, scope: &str) -> Result<i64, StoreError> {
    let sql = "SELECT max(coalesce((SELECT max(number) FROM memories WHERE scope = ?1), 0),
                          coalesce((SELECT last FROM memory_erasures WHERE scope = ?1), 0))";
    Ok(one(db, sql, [scope], |row| Ok(row.get(0)?))?.unwrap_or(0))
}

fn insert(db: &Connection, scope: &str, number: i64, memory: &Memory) -> Result<(), StoreError> {
    let Memory { id, text, speaker, time, conversation, .. } = memory;
    let values =
        params![scope, number, id, conversation, speaker, time.map(|t| t.to_string()), text];
    run(db, "INSERT INTO memories VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
}

fn delete(db: &Connection, scope: &str, numbers: &[i64]) -> Result<(), StoreError> {
    if numbers.is_empty() {
        return Ok(());
    }
    let sql = "INSERT INTO memory_erasures VALUES (?1, 1, ?2)
               ON CONFLICT DO UPDATE SET revision = revision + 1, last = ?2";
    run(db, sql, params![scope, last_number(db, scope)?])?;
    let sql = "SELECT model FROM memory_vectors WHERE scope = ? LIMIT 1";
    let model: Option<String> = one(db, sql, [scope], |row| Ok(row.get(0)?))?;
    for number in numbers {
        run(db, "DELETE FROM memories WHERE scope = ? AND number = ?", params![scope, number])?;
        if let Some(model) = &model {
            let sql = "DELETE FROM memory_vectors WHERE scope = ? AND model = ? AND number = ?";
            run(db, sql, params![scope, model, number])?;
        }
    }
    Ok(())
}

fn put_vectors(
    db: &Connection,
    scope: &str,
    model: &str,
    vectors: Vec<(u64, Vec<i8>)>,
) -> Result<(), StoreError> {
    // Two ranges of the key, where `<>` would read every vector.
    run(db, "DELETE FROM memory_vectors WHERE scope = ? AND model < ?", [scope, model])?;
    run(db, "DELETE FROM memory_vectors WHERE scope = ? AND model > ?", [scope, model])?;
    for (number, vector) in vectors {
        let bytes: Vec<u8> = vector.into_iter().map(i8::cast_unsigned).collect();
        let sql = "INSERT OR REPLACE INTO memory_vectors
                   SELECT scope, ?2, number, ?4 FROM memories WHERE scope = ?1 AND number = ?3";
        run(db, sql, params![scope, model, number.cast_signed(), bytes])?;
    }
    Ok(())
}

fn following(
    db: &Connection,
    scope: &str,
    after: u64,
    limit: u32,
) -> Result<Vec<(u64, Memory)>, StoreError> {
    let sql = "SELECT id, text, speaker, time, conversation, number FROM memories
               WHERE scope = ? AND number > ? ORDER BY number LIMIT ?";
    all(db, sql, params![scope, after.cast_signed(), limit], |row| {
        Ok((columns::count(row, 5)?, memory(row)?))
    })
}

fn memory(row: &Row<'_>) -> Result<Memory, StoreError> {
    let time = columns::optional_text(row, 3)?.map(str::parse).transpose();
    let mut memory = Memory::new(columns::text(row, 0)?, columns::text(row, 1)?);
    memory.speaker = row.get(2)?;
    memory.time = time.map_err(|error: jiff::Error| StoreError::Unreadable(error.to_string()))?;
    memory.conversation = row.get(4)?;
    Ok(memory)
}
