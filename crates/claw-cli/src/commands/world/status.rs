//! `claw world status`.

use anyhow::Result;
use claw_world::{Activity, Status};
use jiff::Timestamp;
use serde_json::json;

use super::Target;
use crate::{context::Presence, output};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args, target: &Target<'_>) -> Result<()> {
    let Target { folder, agent, settings, .. } = target;
    let status =
        claw_world::status(&target.store().await?, agent, settings, Timestamp::now()).await?;
    let gateway = Presence::of(folder).await?;
    let zone = &agent.settings.timezone;
    if args.json {
        let mut answer = json!(status);
        answer["agent"] = json!(agent.id);
        answer["timezone"] = json!(zone);
        answer["windows"] = json!(settings.windows);
        answer["gateway_running"] = (gateway == Presence::Gateway).into();
        return Ok(output::print_json(&answer)?);
    }
    let Status { lived_s, calls_today, calls_left, entities, .. } = status;
    let hours = lived_s / 3600;
    let minutes = lived_s / 60 % 60;
    let seconds = lived_s % 60;
    let wait = status.waiting_until.map(|until| format!("until {}", target.local(until)));
    for (name, value) in [
        ("agent", agent.id.to_string()),
        ("windows", format!("{} ({zone})", output::list(settings.windows.iter()))),
        ("state", describe(&status.activity, target)),
        ("gateway", gateway.to_string()),
        ("clock", format!("{hours}h {minutes:02}m {seconds:02}s lived")),
        ("budget", format!("{calls_left} calls left today, {calls_today} used")),
        ("wait", wait.unwrap_or_else(|| "none".into())),
        ("entities", entities.to_string()),
    ] {
        output::print(format_args!("{name:<9} {}", output::one_line(value)))?;
    }
    Ok(output::print(format_args!("\n{}", status.summary.trim_end()))?)
}

/// Describes what a world is doing. It says "open" rather than "running", since beats also need a gateway.
pub(super) fn describe(activity: &Activity, target: &Target<'_>) -> String {
    match activity {
        Activity::Running { until } => format!("open until {}", target.local(*until)),
        Activity::Closed { until: Some(until) } => format!("closed until {}", target.local(*until)),
        Activity::Closed { until: None } => "closed".into(),
        Activity::Halted { until, reason } => {
            format!("halted until {}: {reason}", target.local(*until))
        }
        Activity::Unwritten { reason } => format!("not started: {reason}"),
        Activity::Paused => "paused until `claw world resume`".into(),
        Activity::Disabled => "off, since world.enabled is not set".into(),
        other => format!("{other:?}"),
    }
}
