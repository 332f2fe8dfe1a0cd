//! `claw gateway`.

use std::{
    io::{self, IsTerminal as _},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use claw_gateway::{
    Gateway, StartError,
    logging::{self, LogFormat, LogHandle, LogLevel},
};
use claw_store::StoreError;

use crate::{
    Program, open_files, output,
    signals::{INTERRUPTED, Signals},
};

const REJOIN_INTERVAL: Duration = Duration::from_millis(500);

pub(super) async fn run(program: &Program) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let log = logging::init(LogLevel::default(), LogFormat::default());
    let low_limit = open_files::raise_limit();
    let mut gateway = program.gateway(log.clone()).start().await?;
    // This is logged only after the start, which applies the configured format.
    if let Some(warning) = low_limit {
        tracing::warn!("{warning}");
    }
    loop {
        print_console_link(&gateway);
        tokio::select! {
            () = signals.next() => break,
            () = gateway.evicted() => {}
        }
        tokio::select! {
            () = signals.next() => return Ok(ExitCode::SUCCESS),
            next = rejoin(gateway, program, &log) => gateway = next?,
        }
    }
    tokio::select! {
        () = gateway.shutdown() => Ok(ExitCode::SUCCESS),
        () = signals.next() => Ok(INTERRUPTED.into()),
    }
}

/// Replaces an evicted gateway with a new one. The outage may not be over, so this waits for the database.
async fn rejoin(evicted: Gateway, program: &Program, log: &LogHandle) -> Result<Gateway> {
    evicted.shutdown_within(Duration::ZERO).await;
    let mut last_logged = None;
    loop {
        tokio::time::sleep(REJOIN_INTERVAL).await;
        match program.gateway(log.clone()).start().await {
            Err(StartError::Database(error @ StoreError::Unavailable(_))) => {
                if last_logged.as_ref() != Some(&error) {
                    tracing::error!("cannot join the other nodes yet: {error}");
                    last_logged = Some(error);
                }
            }
            started => return Ok(started?),
        }
    }
}

/// Prints the console's address. Standard output may be a service's log, so a link that logs in goes there only if its
/// token ends with this process.
fn print_console_link(gateway: &Gateway) {
    let endpoint = gateway.endpoint();
    let link = match gateway.has_made_up_token() || io::stdout().is_terminal() {
        true => endpoint.console_link(),
        false => {
            format!("http://{}/ (`claw console` prints a link that logs in)", endpoint.address)
        }
    };
    // The gateway is of use even if nobody reads this.
    _ = output::print(format_args!("Open the console: {link}"));
}
