//! `claw gateway`.

use std::process::ExitCode;

use anyhow::Result;
use claw_gateway::logging::{self, LogFormat, LogLevel};

use crate::{
    Context,
    signals::{INTERRUPTED, Signals},
};

pub(super) async fn run(context: &Context) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let log = logging::init(LogLevel::default(), LogFormat::default());
    let gateway = context.gateway(log).start().await?;
    signals.next().await;
    tokio::select! {
        () = gateway.shutdown() => Ok(ExitCode::SUCCESS),
        () = signals.next() => Ok(INTERRUPTED.into()),
    }
}
