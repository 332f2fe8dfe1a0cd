//! `claw pair`.

use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use claw_agent::pairing::{self, Request};
use claw_protocol::AccountId;
use claw_store::SqlStore;
use jiff::{Timestamp, tz::TimeZone};

use crate::{Context, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The code that the bot gave someone. Without it, requests and paired people are listed
    #[arg(conflicts_with = "revoke")]
    code: Option<String>,
    /// End the pairing of the person with this id
    #[arg(long, value_name = "USER", allow_negative_numbers = true)]
    revoke: Option<String>,
    /// The account to revoke on, if that person is paired with several
    #[arg(long, value_name = "CHANNEL:NAME", requires = "revoke", conflicts_with = "code")]
    account: Option<AccountId>,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let store = context.store().await?;
    if let Some(code) = args.code {
        let request = pairing::approve(&store, &code, Timestamp::now()).await?;
        let request = request.with_context(|| {
            format!("no request has the code `{code}`, or it has expired; `claw pair` lists them")
        })?;
        output::print(format_args!("paired {}", person(&request)))?;
    } else if let Some(user) = args.revoke {
        revoke(&store, &user, args.account).await?;
    } else {
        list(&store).await?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(store: &SqlStore) -> Result<()> {
    let zone = TimeZone::system();
    let requests = pairing::requests(store, Timestamp::now()).await?;
    output::print(format_args!("waiting: {}", requests.len()))?;
    for request in &requests {
        let at = request.asked_at.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M");
        output::print(format_args!("  {}  {at}  {}", request.code, person(request)))?;
    }
    let paired = pairing::paired(store).await?;
    output::print(format_args!("paired: {}", paired.len()))?;
    for request in &paired {
        output::print(format_args!("  {}", person(request)))?;
    }
    Ok(())
}

async fn revoke(store: &SqlStore, user: &str, account: Option<AccountId>) -> Result<()> {
    let mut paired = pairing::paired(store).await?;
    paired.retain(|pairing| pairing.user.as_str() == user);
    paired.retain(|pairing| account.as_ref().is_none_or(|wanted| *wanted == pairing.account));
    match &paired[..] {
        [one] if pairing::revoke(store, &one.account, &one.user).await? => {
            Ok(output::print(format_args!("revoked {}", person(one)))?)
        }
        [] | [_] => bail!("`{user}` is not paired; `claw pair` lists who is"),
        several => {
            let accounts = output::list(several.iter().map(|request| &request.account));
            bail!("`{user}` is paired with {accounts}; choose one with --account")
        }
    }
}

/// Describes a person. A stranger chose the name, so it comes last and cannot break the line.
fn person(Request { account, user, name, .. }: &Request) -> String {
    output::one_line(format_args!("{user} on {account} ({name})"))
}
