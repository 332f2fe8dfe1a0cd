//! `claw pause` and `claw resume`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use claw_agent::pauses::{self, Pause};
use claw_protocol::Address;
use claw_store::{Filter, Store as _};
use jiff::Timestamp;

use crate::{Context, output};

#[derive(clap::Args)]
pub(crate) struct PauseArgs {
    /// The chat, such as onebot:default:group:300001. Without it, the paused chats are listed
    address: Option<Address>,
}

#[derive(clap::Args)]
pub(crate) struct ResumeArgs {
    /// The chat, as `claw pause` lists it
    address: Address,
}

pub(super) async fn pause(args: PauseArgs, context: &Context) -> Result<ExitCode> {
    let store = context.store().await?;
    let Some(address) = args.address else { return list(&pauses::list(&store).await?) };
    pauses::pause(&store, &address, "claw pause", Timestamp::now()).await?;
    output::print(output::one_line(format_args!("paused {address}")))?;

    let mut filter = Filter::default();
    filter.chat = Some(address);
    if store.journal(&filter, 1).await?.records.is_empty() {
        output::warn(
            "no recent message is from that chat; check its address against `claw messages`",
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn resume(
    ResumeArgs { address }: ResumeArgs,
    context: &Context,
) -> Result<ExitCode> {
    let was_paused = pauses::resume(&context.store().await?, &address).await?;
    ensure!(was_paused, "{address} is not paused; `claw pause` lists the chats that are");
    output::print(output::one_line(format_args!("resumed {address}")))?;
    Ok(ExitCode::SUCCESS)
}

fn list(pauses: &[Pause]) -> Result<ExitCode> {
    if pauses.is_empty() {
        output::warn("no chat is paused");
    }
    let row = |pause: &Pause| {
        [
            pause.address.to_string(),
            format!("since {}", output::time(pause.since)),
            format!("by {}", pause.by),
        ]
    };
    output::print_table(&pauses.iter().map(row).collect::<Vec<_>>())?;
    Ok(ExitCode::SUCCESS)
}
