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
    Context, open_files, output,
    signals::{INTERRUPTED, Signals},
};

const RETRY: Duration = Duration::from_millis(500);

pub(super) async fn run(context: &Context) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let log = logging::init(LogLevel::default(), LogFormat::default());
    let low_limit = open_files::raise_limit();
    let mut gateway = context.gateway(log.clone()).start().await?;
    // This is logged only after the start, which applies the configured format.
    if let Some(warning) = low_limit {
        tracing::warn!("{warning}");
    }
    loop {
        show_the_way_in(&gateway);
        tokio::select! {
            () = signals.next() => break,
            () = gateway.evicted() => {}
        }
        tokio::select! {
            () = signals.next() => return Ok(ExitCode::SUCCESS),
            next = rejoin(gateway, context, &log) => gateway = next?,
        }
    }
    tokio::select! {
        () = gateway.shutdown() => Ok(ExitCode::SUCCESS),
        () = signals.next() => Ok(INTERRUPTED.into()),
    }
}

/// What cut the node off may not be over, so this waits for the database.
async fn rejoin(evicted: Gateway, context: &Context, log: &LogHandle) -> Result<Gateway> {
    evicted.shutdown_within(Duration::ZERO).await;
    let mut told = None;
    loop {
        tokio::time::sleep(RETRY).await;
        match context.gateway(log.clone()).start().await {
            Err(StartError::Database(error @ StoreError::Unavailable(_))) => {
                if told.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::error!("cannot join the other nodes yet: {error}");
                }
            }
            started => return Ok(started?),
        }
    }
}

/// Standard output may be a service's log, which is no place for a way in that lasts beyond this process.
fn show_the_way_in(gateway: &Gateway) {
    let endpoint = gateway.endpoint();
    let way = match gateway.has_made_up_token() || io::stdout().is_terminal() {
        true => endpoint.console_link(),
        false => {
            format!("http://{}/ (`claw console` prints a link that logs in)", endpoint.address)
        }
    };
    // The gateway is of use even if nobody reads this.
    _ = output::print(format_args!("Open the console: {way}"));
}
