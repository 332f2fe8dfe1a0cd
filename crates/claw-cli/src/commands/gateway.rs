//! `claw gateway`.

use std::{
    io::{self, IsTerminal as _},
    process::ExitCode,
};

use anyhow::Result;
use claw_gateway::logging::{self, LogFormat, LogLevel};

use crate::{
    Context, output,
    signals::{INTERRUPTED, Signals},
};

pub(super) async fn run(context: &Context) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let log = logging::init(LogLevel::default(), LogFormat::default());
    let gateway = context.gateway(log).start().await?;
    // Standard output may be a service's log, which is no place for a way in that lasts beyond this process.
    let endpoint = gateway.endpoint();
    let way = match gateway.has_made_up_token() || io::stdout().is_terminal() {
        true => endpoint.console_link(),
        false => {
            format!("http://{}/ (`claw console` prints a link that logs in)", endpoint.address)
        }
    };
    // The gateway is of use even if nobody reads this.
    _ = output::print(format_args!("Open the console: {way}"));
    signals.next().await;
    tokio::select! {
        () = gateway.shutdown() => Ok(ExitCode::SUCCESS),
        () = signals.next() => Ok(INTERRUPTED.into()),
    }
}
