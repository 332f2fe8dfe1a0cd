//! `claw cron`.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context as _, Result, ensure};
use claw_agent::cron::{self, CronJob, When};
use claw_gateway::{config::Config, terminal};
use claw_protocol::{Address, Sender};
use claw_store::Id;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Context, Program,
    context::{self, Presence},
    output,
    times::duration,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a job, whose prompt becomes a turn in a chat when it is due
    Add(Box<Add>),
    /// List the jobs in the order in which they are due
    List {
        /// List only this agent's jobs
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Remove a job
    Remove {
        /// The id that `list` shows
        id: Id,
    },
}

#[derive(clap::Args)]
struct Add {
    /// The chat, such as onebot:default:group:300001
    #[arg(long, value_name = "ADDRESS")]
    to: Address,
    /// The user whose rights the job has [default: in a private chat, that person; in a group, an ordinary member]
    #[arg(long = "as", value_name = "USER", allow_negative_numbers = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    creator: Option<String>,
    /// The agent that runs the job [default: the agent that routing picks]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    #[command(flatten)]
    due: Due,
    /// The IANA time zone of --at and --expr [default: the agent's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Print the job as a JSON object
    #[arg(long)]
    json: bool,
    /// Post PROMPT as it is, without a model
    #[arg(long)]
    text: bool,
    /// What the agent is told
    prompt: String,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Due {
    /// Once, after this long, such as 90s, 1h30m or 2d
    #[arg(long = "in", value_name = "DURATION", value_parser = duration)]
    delay: Option<Duration>,
    /// Once, at a time such as 2027-01-04T08:30
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Whenever five cron fields match, such as "30 8 * * *"
    #[arg(long)]
    expr: Option<String>,
    /// Again and again at this interval, such as 30m or 1d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    every: Option<Duration>,
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    match args.command {
        Command::Add(args) => add(*args, &program.config()?).await?,
        Command::List { agent, json } => list(agent, json, &program.context).await?,
        Command::Remove { id } => {
            let existed = cron::remove(&program.context.store().await?, id).await?;
            ensure!(existed, "there is no job {id}; `claw cron list` shows those there are");
            output::print(format_args!("removed {id}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(args: Add, config: &Config) -> Result<()> {
    let Add { to, due: Due { delay, at, expr, every }, .. } = args;
    let accounts = config.accounts.iter().map(|account| account.settings.id().clone());
    let accounts: Vec<_> = accounts.chain(terminal::accounts()).collect();
    ensure!(
        accounts.contains(&to.account),
        "`{}` is not an enabled account; the accounts are: {}",
        to.account,
        output::list(accounts.iter())
    );
    let named_creator = args.creator.as_deref().map(|user| Sender::new(user, ""));
    let creator = named_creator.unwrap_or_else(|| CronJob::default_creator(&to));
    let routed = config.routes.route(&to, &creator.id).agent;
    let agent = context::agent(config, args.agent.as_deref().or(Some(routed.as_str())))?;
    let zone = args.timezone.as_ref().unwrap_or(&agent.settings.timezone);
    let when = delay.map(When::In).or(at.map(When::At)).or(expr.map(When::Expr));
    let when = when.or(every.map(When::Every)).context("give --in, --at, --expr or --every")?;
    let job =
        CronJob::new(agent.id.clone(), to, creator, &args.prompt, &when, zone, Timestamp::now())?
            .with_is_text(args.text);

    let folder = config.data_dir();
    cron::add(&folder.create_store().await?, job.clone()).await?;
    if args.json {
        output::print_json(&to_json(&job))?;
    } else {
        output::print(describe(&job))?;
    }
    let gateway = Presence::of(&folder).await?;
    if gateway != Presence::Gateway {
        output::warn(format_args!("{gateway}; a job that is missed fires when one starts"));
    }
    Ok(())
}

async fn list(agent: Option<String>, json: bool, context: &Context) -> Result<()> {
    let folder = context.data_dir()?;
    let mut jobs = match folder.store().await? {
        Some(store) => cron::list(&store).await?,
        None => Vec::new(),
    };
    jobs.retain(|job| agent.as_ref().is_none_or(|id| id == job.agent.as_str()));
    if json {
        return Ok(output::print_json(&jobs.iter().map(to_json).collect())?);
    }
    if jobs.is_empty() {
        let whose = agent.map(|id| format!(" of `{id}`")).unwrap_or_default();
        output::warn(format_args!("there are no jobs{whose} in {}", folder.path().display()));
    }
    Ok(jobs.iter().try_for_each(|job| output::print(describe(job)))?)
}

fn describe(job: &CronJob) -> String {
    let chat = &job.origin.address;
    let creator = &job.origin.sender.id;
    let place = output::one_line(format_args!("{} in {chat}, as {creator}", job.agent));
    format!("{}\n  {place}", output::one_line(job.summary()))
}

fn to_json(job: &CronJob) -> Value {
    json!({
        "id": job.id, "agent": job.agent, "to": job.origin.address, "as": job.origin.sender.id,
        "next": job.next, "expr": job.expr, "timezone": job.timezone, "prompt": job.prompt,
        "every_s": job.every_s, "is_text": job.is_text,
    })
}
