//! `claw memory status`.

use std::{fs, io::ErrorKind, path::Path};

use anyhow::{Context as _, Result};
use claw_memory::Archive as _;

use super::Target;
use crate::output;

pub(super) async fn run(target: &Target) -> Result<()> {
    let id = &target.agent.id;
    let tallies = target.store().await?.scopes(id.as_str()).await?;
    let mut scopes = target.read_scopes();
    if target.chat.is_none() {
        let prefix = format!("{id}:");
        let chats = tallies.iter().filter(|tally| tally.scope.as_str().starts_with(&prefix));
        scopes.extend(chats.map(|tally| tally.scope.clone()));
    }
    let model = target.embedder.as_ref().map(|embedder| embedder.name());
    output::print(format_args!("agent       {id}\nembeddings  {}\n", model.unwrap_or("none")))?;
    output::print("memories  vectors  MEMORY.md  HISTORY.md  scope")?;
    for scope in scopes {
        let position = tallies.binary_search_by(|tally| tally.scope.cmp(&scope));
        let tally = position.ok().map(|index| &tallies[index]);
        let (memories, vectors) = tally.map_or((0, 0), |tally| (tally.memories, tally.vectors));
        let other =
            tally.and_then(|tally| tally.model.as_deref()).filter(|name| Some(*name) != model);
        let note =
            other.map_or_else(String::new, |other| format!("  (vectors by {other}, unused)"));
        let folder = target.agent.workspace.join(scope.folder());
        let notes = size(&folder.join("MEMORY.md"))?;
        let history = size(&folder.join("HISTORY.md"))?;
        output::print(output::one_line(format_args!(
            "{memories:>8}  {vectors:>7}  {notes:>9}  {history:>10}  {scope}{note}"
        )))?;
    }
    Ok(())
}

fn size(path: &Path) -> Result<String> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok("-".into()),
        file => Ok(format!("{} B", file.with_context(|| path.display().to_string())?.len())),
    }
}
