//! `claw memory import`.

use std::{
    fs::File,
    io::Read as _,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, Result, ensure};

use claw_memory::{Archive as _, Isolation, Merged, Recall};

use super::{Target, embed_all, records};
use crate::output;

/// The largest file. An import is one transaction, and a running gateway's commits wait for it.
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// One JSON object a line, with `id` and `text`, and optionally `speaker`, `time` and `conversation`
    #[arg(value_name = "FILE.jsonl")]
    file: PathBuf,
}

pub(super) async fn run(Args { file }: Args, target: &Target) -> Result<()> {
    let agent = &target.agent;
    let scope = target.write_scope();
    ensure!(
        target.chat.is_some() || agent.settings.memory.isolation != Isolation::Chat,
        "`{}` has `isolation: chat`, so no chat would recall these; name one with --chat",
        agent.id
    );
    let records = read(&file)
        .and_then(|bytes| records::parse(&bytes, &target.zone))
        .with_context(|| format!("nothing was imported from {}", file.display()))?;
    for (key, line) in &records.unknown_keys {
        let key = output::one_line(key);
        output::warn(format_args!("warning: the key `{key}`, first on line {line}, is ignored"));
    }

    let store = Arc::new(target.folder.create_store().await?);
    let total = records.memories.len();
    let Merged { added, deleted } = store.merge_memories(&scope, None, records.memories).await?;
    let new = added.saturating_sub(deleted);
    let unchanged = total - added;
    output::print(format_args!("{scope}: {new} new, {deleted} replaced, {unchanged} unchanged"))?;

    let recall = Recall::new(store.clone());
    recall.prepare(&scope).await?;
    if let Some(embedder) = &target.embedder
        && let Err(error) = embed_all(&*store, &recall, &scope, &**embedder).await
    {
        output::warn(format_args!(
            "warning: {error}\nThe memories can be found by their words. Import again to embed the rest."
        ));
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is over {} MiB; split it",
        MAX_FILE_BYTES >> 20
    );
    Ok(bytes)
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn an_endless_file_is_refused() {
        assert!(super::read("/dev/zero".as_ref()).unwrap_err().to_string().contains("over 64 MiB"));
    }
}
