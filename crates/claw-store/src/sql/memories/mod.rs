//! Memories, their vectors and their index.

mod read;

use std::collections::HashMap;

use async_trait::async_trait;
use claw_memory::{Archive, IndexBlock, Memory, MemoryError, Merged, Page, Scope, Tally};

use self::read::to_memory;
use super::{
    SqlStore,
    db::{Access, Db, Result, values},
    reader::run_read,
};

/// An expression for the greatest number that the scope `?1` has ever used, including those of deleted memories.
///
/// That is the number of the newest memory, unless a deletion has recorded a greater one.
macro_rules! last_number {
    () => {
        "coalesce(
            (SELECT max(number) FROM memories WHERE scope = ?1
             AND number > coalesce((SELECT last FROM memory_erasures WHERE scope = ?1), 0)),
            (SELECT last FROM memory_erasures WHERE scope = ?1),
            0)"
    };
}

#[async_trait]
impl Archive for SqlStore {
    async fn memories(&self, scope: &Scope, after: u64, limit: u32) -> Result<Page, MemoryError> {
        let scope = scope.to_string();
        Ok(run_read!(self, |db| read::page(db, &scope, after, limit))?)
    }

    async fn memories_at(
        &self,
        scope: &Scope,
        numbers: Vec<u64>,
    ) -> Result<Vec<Option<Memory>>, MemoryError> {
        let scope = scope.to_string();
        Ok(run_read!(self, |db| read::memories_at(db, &scope, &numbers))?)
    }

    async fn merge_memories(
        &self,
        scope: &Scope,
        conversation: Option<&str>,
        memories: Vec<Memory>,
    ) -> Result<Merged, MemoryError> {
        let conversation = conversation.map(str::to_owned);
        self.write_scope(scope, move |db, scope| {
            merge(db, scope, conversation.as_deref(), &memories)
        })
        .await
    }

    async fn unembedded(
        &self,
        scope: &Scope,
        model: &str,
        limit: u32,
    ) -> Result<Vec<(u64, Memory)>, MemoryError> {
        let scope = scope.to_string();
        let model = model.to_owned();
        Ok(run_read!(self, |db| read::unembedded(db, &scope, &model, limit))?)
    }

    async fn put_vectors(
        &self,
        scope: &Scope,
        model: &str,
        vectors: Vec<(u64, Vec<i8>)>,
    ) -> Result<(), MemoryError> {
        let model = model.to_owned();
        self.write_scope(scope, move |db, scope| put_vectors(db, scope, &model, vectors)).await
    }

    async fn vectors(
        &self,
        scope: &Scope,
        model: &str,
        after: u64,
        limit: u32,
    ) -> Result<Vec<(u64, Vec<i8>)>, MemoryError> {
        let scope = scope.to_string();
        let model = model.to_owned();
        Ok(run_read!(self, |db| read::vectors(db, &scope, &model, after, limit))?)
    }

    async fn scopes(&self, prefix: &str) -> Result<Vec<Tally>, MemoryError> {
        let prefix = prefix.to_owned();
        Ok(run_read!(self, |db| read::scopes(db, &prefix))?)
    }

    async fn index_block(
        &self,
        scope: &Scope,
        number: u64,
    ) -> Result<Option<IndexBlock>, MemoryError> {
        let scope = scope.to_string();
        Ok(run_read!(self, |db| read::index_block(db, &scope, number))?)
    }

    async fn put_index_block(&self, scope: &Scope, block: IndexBlock) -> Result<(), MemoryError> {
        self.write_scope(scope, move |db, scope| put_index_block(db, scope, &block)).await
    }
}

impl SqlStore {
    /// Runs `write` with the scope's name, in a transaction that holds the scope's lock.
    async fn write_scope<T: Send + 'static>(
        &self,
        scope: &Scope,
        write: impl FnOnce(&dyn Db, &str) -> Result<T> + Send + 'static,
    ) -> Result<T, MemoryError> {
        let scope = scope.to_string();
        let call =
            move |db: &dyn Db| db.transaction(Access::Write(&[&scope]), || write(db, &scope));
        Ok(self.call(call).await?)
    }
}

/// Adds `memory` under the scope's next number.
pub(super) fn remember(db: &dyn Db, scope: &str, memory: &Memory) -> Result<()> {
    let Memory { id, text, speaker, time, conversation, .. } = memory;
    let time = time.map(|time| time.to_string());
    let sql = concat!(
        "INSERT INTO memories (scope, number, id, conversation, speaker, time, text) VALUES (?1, 1 + ",
        last_number!(),
        ", ?2, ?3, ?4, ?5, ?6)"
    );
    db.write(sql, values![scope, id, conversation, speaker, time, text])
}

pub(super) fn forget(db: &dyn Db, scope: &Scope, conversation: Option<&str>) -> Result<()> {
    let sql = "SELECT number FROM memories WHERE scope = ?1 AND (?2 IS NULL OR conversation = ?2)";
    let numbers = db.all(sql, values![scope.as_str(), conversation], |row| row.integer(0))?;
    delete(db, scope.as_str(), &numbers, true)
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
    delete(db, scope, &[number], false)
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
    delete(db, scope, &outdated, true)?;
    for memory in memories.iter().filter(|memory| missing.contains_key(&*memory.id)) {
        remember(db, scope, memory)?;
    }
    Ok(Merged { added: missing.len(), deleted: outdated.len() })
}

/// Deletes memories with their vectors. A trigger deletes the blocks of the index that were made of them.
fn delete(db: &dyn Db, scope: &str, numbers: &[i64], raises_revision: bool) -> Result<()> {
    if numbers.is_empty() {
        return Ok(());
    }
    let sql = concat!(
        "INSERT INTO memory_erasures (scope, revision, last) VALUES (?1, ?2, ",
        last_number!(),
        ") ON CONFLICT (scope) DO UPDATE SET revision = memory_erasures.revision + ?2, last = excluded.last"
    );
    db.write(sql, values![scope, raises_revision])?;
    let sql = "SELECT model FROM memory_vectors WHERE scope = ? LIMIT 1";
    let model: Option<String> = db.one(sql, values![scope], |row| row.name(0))?;
    for number in numbers {
        db.write("DELETE FROM memories WHERE scope = ? AND number = ?", values![scope, number])?;
        if let Some(model) = &model {
            let sql = "DELETE FROM memory_vectors WHERE scope = ? AND model = ? AND number = ?";
            db.write(sql, values![scope, model, number])?;
        }
    }
    Ok(())
}

fn put_vectors(db: &dyn Db, scope: &str, model: &str, vectors: Vec<(u64, Vec<i8>)>) -> Result<()> {
    // Other models' vectors are deleted as two ranges of the key, because `<>` would scan every vector.
    db.write("DELETE FROM memory_vectors WHERE scope = ? AND model < ?", values![scope, model])?;
    db.write("DELETE FROM memory_vectors WHERE scope = ? AND model > ?", values![scope, model])?;
    for (number, vector) in vectors {
        let bytes: Vec<u8> = vector.into_iter().map(i8::cast_unsigned).collect();
        let sql = "INSERT INTO memory_vectors (scope, model, number, vector)
                   SELECT scope, ?2, number, ?4 FROM memories WHERE scope = ?1 AND number = ?3
                   ON CONFLICT (scope, model, number) DO UPDATE SET vector = ?4";
        db.write(sql, values![scope, model, number, bytes])?;
    }
    Ok(())
}

fn put_index_block(db: &dyn Db, scope: &str, block: &IndexBlock) -> Result<()> {
    // No number is used twice and no memory changes, so the same count means the same memories.
    let sql = "INSERT INTO memory_index (scope, block, memories, bytes) SELECT ?1, ?2, ?3, ?4
               WHERE ?3 = (SELECT count(*) FROM memories WHERE scope = ?1 AND number BETWEEN ?5 AND ?6)
               ON CONFLICT (scope, block) DO UPDATE SET memories = ?3, bytes = ?4";
    let (first, last) = IndexBlock::range(block.number).into_inner();
    db.write(sql, values![scope, block.number, block.memories, block.bytes, first, last])
}
