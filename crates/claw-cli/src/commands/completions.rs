//! `claw completions`.

use std::{
    io::{self, Write as _},
    process::ExitCode,
};

use anyhow::Result;
use clap_complete::Shell;

use crate::{Context, claw};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that is to read the script
    shell: Shell,
}

pub(super) fn run(args: &Args, context: &Context) -> Result<ExitCode> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    let mut command_line = claw::command_line(&context.platforms);
    clap_complete::generate(args.shell, &mut command_line, claw::name(), &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
