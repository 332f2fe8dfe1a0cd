//! `claw resend`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::{
    Context,
    context::{Presence, list_records},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id of the message that was answered, or its request id
    #[arg(allow_negative_numbers = true)]
    id: String,
}

pub(super) async fn run(Args { id }: Args, context: &Context) -> Result<ExitCode> {
    let (store, records) = context.find(&id).await?;
    let lost: Vec<_> = records
        .iter()
        .filter(|record| record.parts.iter().any(|part| part.fate.is_lost()))
        .collect();
    let record = match lost[..] {
        [record] => record,
        [] => bail!("no part of a reply to `{id}` is lost:{}", list_records(&records)),
        _ => bail!("`{id}` names several messages; give one's request id:{}", list_records(lost)),
    };
    let count = claw_agent::resend(&store, record, Timestamp::now()).await?;
    let parts = if count == 1 { "part" } else { "parts" };
    let next = match Presence::of(&context.data_dir()?).await? {
        Presence::Chat => "only `claw chat` is running, which sends to no other channel",
        Presence::Gateway => "a gateway is running, and sends as soon as the account is connected",
        Presence::Nothing => "no gateway is running; start one within gateway.max_age_s",
    };
    output::print(format_args!("queued {count} {parts} of request {}; {next}", record.job.id))?;
    Ok(ExitCode::SUCCESS)
}
