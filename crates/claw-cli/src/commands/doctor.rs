//! `claw doctor`.

use std::{pin::pin, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::builder::styling::AnsiColor;
use claw_gateway::doctor::{self, Finding};
use futures::StreamExt as _;

use super::check::{warn_of_config, warn_of_models};
use crate::{Context, Program, open_files, output};

/// The word that a line starts with, and its colour.
type Mark = (&'static str, AnsiColor);

const OK: Mark = ("ok  ", AnsiColor::Green);
const WARNING: Mark = ("warn", AnsiColor::Yellow);
const FAILURE: Mark = ("FAIL", AnsiColor::Red);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long each model, account and MCP server may take to answer, and the store to be checked
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let config = program.config()?;
    let context = &program.context;
    let Context { source, platforms, .. } = context;
    warn_of_config(&config, context);
    warn_of_models(&config, context);
    let print = |(mark, colour): Mark, subject: &str, detail: &str| {
        output::print_marked(mark, colour, context.translate(format_args!("{subject}: {detail}")))
    };
    let path = source.path().display();
    let state = match source.path().exists() {
        true => format!("{path} is valid"),
        false => format!("{path} does not exist, so the defaults apply"),
    };
    print(OK, "config", &state)?;
    if let Some(warning) = open_files::raise_limit() {
        print(WARNING, "system", &warning.to_string())?;
    }

    let time_limit = Duration::from_secs(args.timeout);
    let mut findings = pin!(doctor::examine(&config, source, platforms, time_limit).await);
    let mut code = ExitCode::SUCCESS;
    while let Some(Finding { subject, detail, remedy, is_warning, .. }) = findings.next().await {
        match remedy {
            _ if is_warning => print(WARNING, &subject, &detail)?,
            None => print(OK, &subject, &detail)?,
            Some(remedy) => {
                print(FAILURE, &subject, &detail)?;
                let advice = context.translate(format_args!("To mend it, {remedy}."));
                output::print(format_args!("     {advice}"))?;
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}
