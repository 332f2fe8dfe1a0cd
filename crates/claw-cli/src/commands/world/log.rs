//! `claw world log`.

use anyhow::Result;
use claw_world::Beat;
use serde_json::json;

use super::Target;
use crate::output;

#[derive(clap::Args)]
pub(super) struct Args {
    /// How many lines to show. Consecutive beats that cost nothing and have the same outcome share a line
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    lines: u32,
    /// Print a JSON list, oldest first
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args, target: &Target<'_>) -> Result<()> {
    let beats = claw_world::log(&target.store().await?, &target.agent.id, args.lines).await?;
    if args.json {
        return Ok(output::print_json(&json!(beats))?);
    }
    if beats.is_empty() {
        let id = &target.agent.id;
        output::warn(format_args!("`{id}` has had no beat; `claw world status` says why"));
        return Ok(());
    }
    let zone = &target.agent.settings.timezone;
    output::print(format_args!(
        "{zone:<19}  outcome          beats  calls  tokens  request         detail"
    ))?;
    for Beat { at, outcome, count, calls, tokens, request, detail, .. } in beats {
        let at = target.local(at);
        let outcome = outcome.as_str();
        let request = request.map_or_else(|| "-".into(), |id| id.to_string());
        let line = format!(
            "{at}  {outcome:<15}  {count:>5}  {calls:>5}  {tokens:>6}  {request:<14}  {detail}"
        );
        output::print(output::one_line(line.trim_end()))?;
    }
    Ok(())
}
