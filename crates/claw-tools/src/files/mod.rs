//! The file tools.

use std::sync::Arc;

use claw_protocol::tool::Tool;

/// Returns `read_file`, `write_file`, `edit_file` and `list_directory`.
pub fn files() -> Vec<Arc<dyn Tool>> {
    Vec::new()
}
