//! Memories.

use claw_memory::{Memory, Scope};
use rusqlite::{Connection, params};

use super::write::run;
use crate::StoreError;

pub(super) fn remember(db: &Connection, scope: &Scope, memory: &Memory) -> Result<(), StoreError> {
    let values = params![scope.as_str(), memory.conversation, serde_json::to_string(memory)?];
    run(db, "INSERT INTO memories (scope, conversation, body) VALUES (?, ?, ?)", values).map(drop)
}

pub(super) fn forget(
    db: &Connection,
    scope: &Scope,
    conversation: Option<&str>,
) -> Result<(), StoreError> {
    let sql = "DELETE FROM memories WHERE scope = ?1 AND (?2 IS NULL OR conversation = ?2)";
    run(db, sql, params![scope.as_str(), conversation]).map(drop)
}
