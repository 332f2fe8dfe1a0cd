//! `claw route`.

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use claw_agent::{Route, Routes, Tier};
use claw_gateway::config::{AccountConfig, Config};
use claw_protocol::{Address, Chat, UserId};
use claw_store::SessionKey;
use serde_json::json;

use crate::{Program, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The channel, such as onebot
    #[arg(long)]
    channel: String,
    /// The account that hears the message [default: the channel's default account]
    #[arg(long)]
    account: Option<String>,
    /// group:ID or private:ID. A bare ID is a group, unless it is the sender's
    #[arg(long, allow_negative_numbers = true)]
    chat: String,
    /// The id of the sender
    #[arg(long, allow_negative_numbers = true)]
    sender: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let config = program.config()?;
    let account = account(&args, &config)?;
    let address = Address { account: account.settings.id().clone(), chat: chat(&args)? };
    let sender = UserId::from(args.sender);

    let route = config.routes.route(&address, &sender);
    let agent = config.agents.iter().find(|agent| agent.id == route.agent);
    let scenes = &agent.context("the rule names no agent")?.settings.scenes;
    let policy = account.chats.get(&address).unwrap_or(&account.policy);
    let preset = scenes.preset(&address.chat, policy.admins.contains(&sender));
    let session = SessionKey::new(&route.agent, &address);
    // A rule matches if it would win alone.
    let lost = config.rules.iter().enumerate().filter_map(|(index, rule)| {
        let mut alone = Routes::new(vec![rule.clone()], "").route(&address, &sender);
        alone.rule = alone.rule.and(Some(index));
        (alone.rule.is_some() && alone.rule != route.rule).then_some(alone)
    });

    if args.json {
        let entry = |route: &Route| json!({ "agent": route.agent, "rule": route.rule, "tier": tier(route.tier) });
        let mut answer = entry(&route);
        answer["session"] = session.to_string().into();
        answer["preset"] = preset.into();
        answer["lost"] = lost.map(|route| entry(&route)).collect();
        output::print_json(&answer)?;
        return Ok(ExitCode::SUCCESS);
    }
    output::print(format_args!(
        "agent    {}\nrule     {route}\nsession  {session}\npreset   {preset}",
        route.agent
    ))?;
    for loser in lost {
        let why = if loser.tier == route.tier { "comes later" } else { "is less specific" };
        output::print(format_args!("lost     {loser}, for {}: it {why}", loser.agent))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn account<'a>(args: &Args, config: &'a Config) -> Result<&'a AccountConfig> {
    let found = config.accounts.iter().find(|account| {
        let id = account.settings.id();
        id.channel() == args.channel
            && args.account.as_ref().map_or(account.is_default, |name| name == id.name())
    });
    found.with_context(|| {
        let all = output::list(config.accounts.iter().map(|account| account.settings.id()));
        format!("no enabled account fits; the accounts are: {all}")
    })
}

fn chat(Args { chat, sender, .. }: &Args) -> Result<Chat> {
    Ok(match chat.as_str() {
        id if id == sender => Chat::private(id),
        text if text.contains(':') || text.is_empty() => text.parse()?,
        id => Chat::group(id),
    })
}

fn tier(tier: Tier) -> String {
    format!("{tier:?}").to_lowercase()
}
