//! `claw status`.

use std::{collections::BTreeMap, process::ExitCode, time::Duration};

use anyhow::{Context as _, Result};
use serde_json::Value;

use crate::{Context, output};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the answer of /api/overview
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let endpoint = context.data_dir()?.endpoint()?.filter(|running| !running.terminal_only);
    let endpoint = endpoint.context("no gateway is running; start one with `claw gateway`")?;
    let overview = endpoint.overview(TIMEOUT).await.context("the gateway cannot be asked")?;
    if args.json {
        output::print_json(&overview)?;
    } else {
        let lines = problems(&overview).into_iter().chain(figures(&overview));
        output::print(format_args!("status: {}", text(&overview["status"])))?;
        lines.map(output::one_line).try_for_each(output::print)?;
    }
    Ok(if overview["status"] == "ok" { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns a line for each thing that is wrong.
fn problems(overview: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for (label, key) in [("the store", "store_error"), ("the config", "reload_error")] {
        lines.extend(overview[key].as_str().map(|error| format!("problem: {label}: {error}")));
    }
    for (part, error) in entries(&overview["memory_errors"]) {
        lines.push(format!("problem: memory {part}: {}", text(error)));
    }
    lines.extend(items(&overview["problems"]).map(|problem| format!("problem: {}", text(problem))));
    lines
}

/// Returns a line for each account, MCP server, model and agent, and for what waits and what has been done.
fn figures(overview: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for account in items(&overview["accounts"]) {
        lines.push(format!("account {}: {}", text(&account["id"]), state(account)));
    }
    for (name, server) in entries(&overview["mcp_servers"]) {
        lines.push(format!("mcp server {name}: {}", state(server)));
    }
    for (name, model) in entries(&overview["models"]) {
        lines.push(format!("model {name}: {}", state(model)));
    }
    for agent in items(&overview["agents"]) {
        let of =
            |limit: &Value| if limit.is_null() { String::new() } else { format!(" of {limit}") };
        lines.push(format!(
            "agent {}: {}; today {}{} tokens, cost {:.4}{}",
            text(&agent["id"]),
            agent["model"].as_str().unwrap_or("no model"),
            agent["tokens_today"],
            of(&agent["tokens_per_day"]),
            agent["cost_today"].as_f64().unwrap_or(0.0),
            of(&agent["cost_per_day"]),
        ));
    }
    let waiting = &overview["waiting"];
    lines.push(format!(
        "waiting: {} in work, {} questions, {} pairing requests, {} drafts, {} for a model, {} paused chats",
        overview["pending"], waiting["questions"], waiting["pairings"], waiting["drafts"], overview["waiting_for_model"], waiting["paused_chats"]
    ));
    let mut outcomes = BTreeMap::<_, u64>::new();
    for (outcome, count) in items(&overview["hours"]).flat_map(|hour| entries(&hour["outcomes"])) {
        *outcomes.entry(outcome).or_default() += count.as_u64().unwrap_or(0);
    }
    let counts = outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}"));
    lines.push(format!("last 24 hours: {}", output::list(counts)));
    lines
}

/// Returns the state of an account, a server or a model, with its cause if it has one.
fn state(link: &Value) -> String {
    let cause = link["detail"].as_str().or(link["reason"].as_str()).or(link["error"].as_str());
    text(&link["state"]).to_owned() + &cause.map(|cause| format!(" ({cause})")).unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}
