//! `claw schema`.

use std::process::ExitCode;

use anyhow::Result;

use crate::{Context, output};

pub(super) fn run(context: &Context) -> Result<ExitCode> {
    output::print_json(&claw_gateway::config::schema(&context.platforms))?;
    Ok(ExitCode::SUCCESS)
}
