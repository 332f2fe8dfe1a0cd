//! `claw doctor`.

use std::{pin::pin, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::builder::styling::AnsiColor;
use claw_gateway::doctor::{self, Finding};
use futures::StreamExt as _;

use super::check::warn_of_models;
use crate::{Context, Program, open_files, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long each model, account and MCP server may take to answer, and the store to be checked
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let config = program.config()?;
    let Context { source, platforms, .. } = &program.context;
    super::check::warn_of_config(&config);
    warn_of_models(&config);
    let state =
        if source.path().exists() { "is valid" } else { "does not exist, so the defaults apply" };
    print_ok(format_args!("config: {} {state}", source.path().display()))?;

    if let Some(warning) = open_files::raise_limit() {
        output::print_marked("warn", AnsiColor::Yellow, format_args!("system: {warning}"))?;
    }

    let time_limit = Duration::from_secs(args.timeout);
    let mut findings = pin!(doctor::examine(&config, source, platforms, time_limit).await);
    let mut code = ExitCode::SUCCESS;
    while let Some(Finding { subject, detail, remedy, is_warning, .. }) = findings.next().await {
        if is_warning {
            output::print_marked("warn", AnsiColor::Yellow, format_args!("{subject}: {detail}"))?;
            continue;
        }
        let Some(remedy) = remedy else {
            print_ok(format_args!("{subject}: {detail}"))?;
            continue;
        };
        output::print_marked("FAIL", AnsiColor::Red, format_args!("{subject}: {detail}"))?;
        output::print(format_args!("     To mend it, {remedy}."))?;
        code = ExitCode::FAILURE;
    }
    Ok(code)
}

fn print_ok(text: impl std::fmt::Display) -> std::io::Result<()> {
    output::print_marked("ok  ", AnsiColor::Green, text)
}
