//! `claw memory export`.

use anyhow::{Result, ensure};
use claw_memory::Archive as _;

use super::Target;
use crate::output::print_json_line;

const PAGE: u32 = 1000;

pub(super) async fn run(target: &Target) -> Result<()> {
    let store = target.store().await?;
    let scope = target.write_scope();
    let mut page = store.memories(&scope, 0, PAGE).await?;
    while let Some(&(last, _)) = page.memories.last() {
        for (_, memory) in &page.memories {
            print_json_line(&serde_json::to_value(memory)?)?;
        }
        let next = store.memories(&scope, last, PAGE).await?;
        ensure!(next.revision == page.revision, "memories were deleted meanwhile; export again");
        page = next;
    }
    Ok(())
}
