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
    #[arg(conflicts_with = "user")]
    code: Option<String>,
    /// End the pairing of the person with this id, or reject their request. They get no new code
    #[arg(long, value_name = "USER", allow_negative_numbers = true, group = "user")]
    revoke: Option<String>,
    /// Let a person whose pairing was revoked ask again
    #[arg(long, value_name = "USER", allow_negative_numbers = true, group = "user")]
    unblock: Option<String>,
    /// The account, if that person is known on several
    #[arg(long, value_name = "CHANNEL:NAME", requires = "user", conflicts_with = "code")]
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
        let known =
            [pairing::paired(&store).await?, pairing::requests(&store, Timestamp::now()).await?]
                .concat();
        let one = choose(known, &user, args.account, "paired")?;
        pairing::block(&store, &one.account, &one.user).await?;
        output::print(format_args!("revoked {}", person(&one)))?;
    } else if let Some(user) = args.unblock {
        let one = choose(pairing::blocked(&store).await?, &user, args.account, "blocked")?;
        pairing::unblock(&store, &one.account, &one.user).await?;
        output::print(format_args!("unblocked {}", person(&one)))?;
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
    for (state, people) in
        [("paired", pairing::paired(store).await?), ("blocked", pairing::blocked(store).await?)]
    {
        output::print(format_args!("{state}: {}", people.len()))?;
        for request in &people {
            output::print(format_args!("  {}", person(request)))?;
        }
    }
    Ok(())
}

/// Returns the one of `people` that is meant. `state` says what they all are.
fn choose(
    mut people: Vec<Request>,
    user: &str,
    account: Option<AccountId>,
    state: &str,
) -> Result<Request> {
    people.retain(|pairing| pairing.user.as_str() == user);
    people.retain(|pairing| account.as_ref().is_none_or(|wanted| *wanted == pairing.account));
    if people.len() > 1 {
        let accounts = output::list(people.iter().map(|request| &request.account));
        bail!("`{user}` is {state} with {accounts}; choose one with --account");
    }
    people.pop().with_context(|| format!("`{user}` is not {state}; `claw pair` lists who is"))
}

/// Describes a person. A stranger chose the name, so it comes last and cannot break the line.
fn person(Request { account, user, name, .. }: &Request) -> String {
    output::one_line(format_args!("{user} on {account} ({name})"))
}
