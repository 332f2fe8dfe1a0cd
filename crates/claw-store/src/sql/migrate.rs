//! The store's formats, and the scripts that migrate from one to the next.

use super::db::Result;
use crate::StoreError;

/// The script at index `n` turns format `n` into format `n + 1`. A released script never changes.
///
/// Nodes of the previous release keep running after a migration, so a script may only add to the schema.
const MIGRATIONS: &[&str] =
    &[include_str!("schema-1.sql"), include_str!("schema-2.sql"), include_str!("schema-3.sql")];
pub(super) const FORMAT: u32 = MIGRATIONS.len() as u32;

/// Returns the scripts that a store of the format `found` still needs.
pub(super) fn pending(found: u32) -> Result<&'static [&'static str]> {
    MIGRATIONS.get(found as usize..).ok_or(StoreError::TooNew { found, supported: FORMAT })
}

/// Returns the name of every table that holds stored state.
pub(super) fn tables() -> impl Iterator<Item = &'static str> {
    tables_of(FORMAT)
}

/// Returns the names of those tables that a store of an earlier `format` has.
pub(super) fn tables_of(format: u32) -> impl Iterator<Item = &'static str> {
    let lines = MIGRATIONS.iter().take(format as usize).flat_map(|script| script.lines());
    lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next())
}

/// Returns the names of the columns of `table` that this release knows.
pub(super) fn columns(table: &str) -> Vec<&'static str> {
    let heading = format!("CREATE TABLE {table} (");
    let lines = MIGRATIONS.iter().flat_map(|script| script.lines());
    let body = lines.skip_while(|line| *line != heading).skip(1);
    body.take_while(|line| !line.starts_with(')'))
        .filter_map(|line| line.split_whitespace().next())
        // Constraints begin with a keyword in capitals.
        .filter(|word| word.starts_with(|c: char| c.is_ascii_lowercase()))
        .collect()
}
