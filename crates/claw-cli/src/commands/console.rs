//! `claw console`.

use std::process::ExitCode;

use anyhow::{Context as _, Result};

use crate::{Context, output};

pub(super) fn run(context: &Context) -> Result<ExitCode> {
    let endpoint = context.data_dir()?.endpoint()?.filter(|running| !running.terminal_only);
    let endpoint = endpoint.context("no gateway is running; start one with `claw gateway`")?;
    output::print(endpoint.console_link())?;
    Ok(ExitCode::SUCCESS)
}
